"""Catalogs and spectra in, result files and exports out. Nothing here uses JAX."""
