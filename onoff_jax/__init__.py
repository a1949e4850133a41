"""Objective Bayesian on/off analysis for whole catalogs."""

__version__ = "0.1.0"
