"""The engine's errors on reference tables, as fractions of the promised accuracy."""

from pathlib import Path
from unittest.mock import patch

import numpy as np

import onoff_jax as oj
from onoff_jax.engine import ladders
from onoff_jax.engine.rows import Rows
from onoff_jax.engine.runner import evaluate
from onoff_jax.verification.tolerance import tolerance

FOLDER = Path(__file__).parents[1] / "tests" / "data"
TABLES = sorted(FOLDER.glob("*.csv"))


def read(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8", ndmin=1)


def errors(path):
    """Each quantity's errors, row by row: above 1, or NaN, is a failure.

    A CPU runs other code for a few rows than for a catalog, and this is the worse of the two.
    """
    few = _errors(path)
    with as_catalog():
        return {name: np.maximum(few[name], error) for name, error in _errors(path).items()}


def as_catalog():
    """A context in which any number of rows runs the code that a large catalog does."""
    return patch("onoff_jax.engine.stage.FEW_ROWS", 0)


def _errors(path):
    table = read(path)
    row = table["n_on"], table["n_off"], table["alpha"]
    hpd, limit = float(table["hpd_level"][0]), float(table["limit_level"][0])
    options = {"prior": "flat" if path.name.startswith("flat") else "jeffreys"}

    result = oj.analyze(*row, hpd=hpd, upper_limit=limit, **options)
    found = {name: getattr(result, name) for name in table.dtype.names[6:12]}
    found["median"] = oj.posterior_quantile(0.5, *row, **options)
    found["logpdf_at_median"] = oj.posterior_logpdf(table["median"], *row, **options)
    found["cdf"] = oj.posterior_cdf(table["median"], *row, **options)

    # The unit of errors in the signal. Tables at other levels do not hold it.
    usual = oj.analyze(*row, **options)
    width = table["hpd_high"] - table["hpd_low"] if hpd == 0.68 else usual.hpd_high - usual.hpd_low
    levels = {"hpd_low": hpd, "hpd_high": hpd, "upper_limit": limit}
    fractions = {}
    for name, value in found.items():
        exact = 0.5 if name == "cdf" else table[name]
        allowed = tolerance(name, exact, *row[:2], width=width, level=levels.get(name, 0))
        fractions[name] = np.abs(value - exact) / allowed
    return fractions


def summary_by(stage, n_on, n_off, alpha, levels=(0.68, 0.99)):
    """What one stage of the ladder gives for the mode and the bounds: NaN where it passes."""

    def work(block, columns, outputs):
        block.solve([stage], ladders.Model().shapes(block, columns), outputs, *levels)

    outputs, _ = evaluate(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [0] * 4, "auto")
    return dict(zip(("mode", "hpd_low", "hpd_high", "upper_limit"), outputs, strict=True))
