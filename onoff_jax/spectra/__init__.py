"""Spectral models compared by their Bayesian evidence, for whole samples. See docs/spectra.md."""

from onoff_jax.io.ogip.spectrum import Response
from onoff_jax.io.ogip.table_model import ModelTable, read_table_model, write_table_model
from onoff_jax.spectra.calibration import Calibration, calibrate
from onoff_jax.spectra.checking import Check, check_fit
from onoff_jax.spectra.comparison import Comparison
from onoff_jax.spectra.components import (
    absorption,
    black_body,
    cutoff_power_law,
    function_model,
    gaussian_line,
    log_parabola,
    power_law,
    scattered,
)
from onoff_jax.spectra.config import read_config
from onoff_jax.spectra.fitting import fit
from onoff_jax.spectra.fluxes import AssumedModel
from onoff_jax.spectra.models import Model, constant, redshift
from onoff_jax.spectra.observations import Observation, Source, read_source
from onoff_jax.spectra.priors import LogUniform, Normal, Prior, Tabulated, Uniform
from onoff_jax.spectra.results import Fit, SampleFit, read_fits
from onoff_jax.spectra.simulation import mock_source, simulate
from onoff_jax.spectra.tables import table_model, tabulate

__all__ = [
    "AssumedModel",
    "Calibration",
    "Check",
    "Comparison",
    "Fit",
    "LogUniform",
    "Model",
    "ModelTable",
    "Normal",
    "Observation",
    "Prior",
    "Response",
    "SampleFit",
    "Source",
    "Tabulated",
    "Uniform",
    "absorption",
    "black_body",
    "calibrate",
    "check_fit",
    "constant",
    "cutoff_power_law",
    "fit",
    "function_model",
    "gaussian_line",
    "log_parabola",
    "mock_source",
    "power_law",
    "read_config",
    "read_fits",
    "read_source",
    "read_table_model",
    "redshift",
    "scattered",
    "simulate",
    "table_model",
    "tabulate",
    "write_table_model",
]
