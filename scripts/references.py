"""The engine's errors on reference tables, as fractions of the promised accuracy."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

import onoff_jax as oj
from onoff_jax.engine import chunks, devices
from onoff_jax.engine.rows import Rows
from onoff_jax.engine.runner import evaluate
from onoff_jax.kernels.statistics.posterior import SUMMARY
from onoff_jax.verification.tolerance import tolerance

FOLDER = Path(__file__).parents[1] / "tests" / "data"
TABLES = sorted(FOLDER.glob("*.csv"))


def other_tables(kind):
    """Those that `make_measurements.py` made of a kind."""
    return sorted(FOLDER.glob(f"measurements/{kind}_*_*.csv"))


def read(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8", ndmin=1)


def errors(path):
    """Each quantity's errors, row by row: above 1, or NaN, is a failure.

    A few rows run other code than a catalog does, and this is the worse of the two.
    """
    table, prior = read(path), prior_of(path)
    few = errors_of(table, prior)
    with as_catalog():
        return {
            name: np.maximum(few[name], error) for name, error in errors_of(table, prior).items()
        }


def as_catalog():
    """A context in which any number of rows runs the code that a large catalog does."""
    return patch.object(chunks, "SMALL_CHUNKS", 0)


@contextmanager
def as_gpu():
    """A context in which a CPU takes a GPU's path through the engine, and its shapes."""
    with patch.object(devices, "is_cpu", lambda device: False):
        yield


def prior_of(path):
    return "flat" if "flat" in path.name else "jeffreys"


def errors_of(table, prior):
    """The errors on a table's rows, by whichever code that many rows run."""
    names = table.dtype.names
    row = {name: table[name] for name in names[3 : names.index("log_b01")]}
    hpd, limit = float(table["hpd_level"][0]), float(table["limit_level"][0])
    options = {"prior": prior}
    if "background" in row and not row["alpha_sigma"].any():
        del row["alpha_sigma"]

    result = oj.analyze(**row, hpd=hpd, upper_limit=limit, **options)
    found = {name: getattr(result, name) for name in names[names.index("log_b01") :][:6]}
    found["median"] = oj.posterior_quantile(0.5, **row, **options)
    found["logpdf_at_median"] = oj.posterior_logpdf(table["median"], **row, **options)
    found["cdf"] = oj.posterior_cdf(table["median"], **row, **options)

    # The unit of errors in the signal. Tables at other levels do not hold it.
    if "width" in names:
        width = table["width"]
    elif hpd == 0.68:
        width = table["hpd_high"] - table["hpd_low"]
    else:
        usual = oj.analyze(**row, **options)
        width = usual.hpd_high - usual.hpd_low
    counts = row["n_on"], row["n_off"] if "n_off" in row else row["background"]
    levels = {"hpd_low": hpd, "hpd_high": hpd, "upper_limit": limit}
    fractions = {}
    for name, value in found.items():
        exact = 0.5 if name == "cdf" else table[name]
        level, leaks = levels.get(name, 0), "leakage" in row
        allowed = tolerance(name, exact, *counts, width=width, level=level, leaks=leaks)
        # Over a background of 0, ln B01 and its z are infinite.
        with np.errstate(invalid="ignore"):
            fractions[name] = np.where(value == exact, 0.0, np.abs(value - exact) / allowed)
    return fractions


@cache
def _only(regime):
    return replace(SUMMARY, name=f"regime {regime} alone", regimes=(SUMMARY.regimes[regime],))


def summary_by(regime, n_on, n_off, alpha, levels=(0.68, 0.99)):
    """What one regime, by its number, gives for the mode and the bounds: NaN where it passes."""
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha, hpd=levels[0], upper_limit=levels[1])
    columns = evaluate([_only(regime)], rows, devices.find("auto"))
    del columns["status"]
    return columns
