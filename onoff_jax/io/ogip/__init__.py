"""The files of OGIP's standards: spectra, responses and table models."""

from onoff_jax.io.ogip.reader import read_spectrum

__all__ = ["read_spectrum"]
