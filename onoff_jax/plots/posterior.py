"""One measurement's posterior."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from onoff_jax.engine.bayes import analyze, posterior_logpdf
from onoff_jax.errors import BadRowsWarning, InputError, ignoring
from onoff_jax.io.results.reader import Results
from onoff_jax.io.results.text import as_text
from onoff_jax.kernels.measurements import COLUMNS, measurement
from onoff_jax.plots.axes import BLUE, ORANGE, given_or_new, literal
from onoff_jax.plots.rows import opened, prior_remark
from onoff_jax.status import Status

_SETTINGS = ("hpd", "upper_limit", "prior", "alpha_sigma")
_COUNTS = {
    "n_on": "n_on = {:.11g}",
    "n_off": "n_off = {:.11g}",
    "alpha": "α = {:.4g}",
    "background": "background = {:.6g}",
}
_SHARES = {"containment": "containment = {:.4g}", "leakage": "leakage = {:.4g}"}
_POINTS = 600
_SHOWN_MASS = 0.999


def plot_posterior(
    n_on: float,
    n_off: float | None = None,
    alpha: float | None = None,
    *,
    background: float | None = None,
    containment: float | None = None,
    leakage: float | None = None,
    hpd: float = 0.68,
    upper_limit: float = 0.99,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    name: str = "",
    ax: Axes | None = None,
) -> Axes:
    """The density of the signal, with its mode, its shaded HPD interval and its upper limit."""
    row: dict[str, Any] = measurement(n_on, n_off, alpha, background, containment, leakage)
    if any(np.size(value) != 1 for value in row.values()):
        raise InputError("give one measurement; plot_signals draws many")
    with ignoring(BadRowsWarning):
        found, bulk = (
            analyze(**row, hpd=mass, upper_limit=upper_limit, prior=prior, alpha_sigma=alpha_sigma)
            for mass in (hpd, _SHOWN_MASS)
        )
    value = {key: column.item() for key, column in found.columns().items()}
    if value["status"]:
        raise InputError(f"there is no posterior, because {Status(value['status']).message}")
    mode, low, high, limit = (value[key] for key in ("mode", "hpd_low", "hpd_high", "upper_limit"))

    left, right = min(bulk.hpd_low.item(), low), max(bulk.hpd_high.item(), high, limit)
    margin = 0.1 * (right - left)
    left, right = left - margin if left > 5 * margin else 0.0, right + margin
    signal = np.union1d(np.linspace(left, right, _POINTS), [mode, low, high])
    density = np.exp(posterior_logpdf(signal, **row, prior=prior, alpha_sigma=alpha_sigma).ravel())
    # With no counts the density at 0 is infinite.
    density = np.minimum(density, density[np.isfinite(density)].max())

    ax = given_or_new(ax)
    inside = (signal >= low) & (signal <= high)
    ax.plot(signal, density, color=BLUE)
    ax.plot([mode] * 2, [0, density.max()], color=BLUE, linestyle=":", label=f"mode {mode:.2f}")
    label = f"{100 * hpd:.10g}% HPD {low:.2f} to {high:.2f}"
    ax.fill_between(signal[inside], density[inside], color=BLUE, alpha=0.25, lw=0, label=label)
    label = f"{100 * upper_limit:.10g}% upper limit {limit:.2f}"
    ax.axvline(limit, ymax=0.6, color=ORANGE, linestyle="--", label=label)

    error = f" ± {100 * alpha_sigma:.10g}%" if alpha_sigma else ""
    counts, shares = (
        ", ".join(text.format(value[key]) for key, text in labels.items() if key in row)
        for labels in (_COUNTS, _SHARES)
    )
    verdict = "ln B01 = {log_b01:.2f}, bayes_z = {bayes_z:.2f}".format(**value)
    lines = literal(name), counts + error, shares, verdict, prior_remark(prior)
    ax.set_title("\n".join(filter(None, lines)), fontsize="medium")
    ax.set(xlim=(left, right), ylim=(0, 1.35 * density.max()))
    unit = "the source's whole counts" if shares else "counts in the on region"
    ax.set(xlabel=f"signal ({unit})", ylabel="posterior density")
    ax.legend(loc="upper right", frameon=False, fontsize="small")
    return ax


def plot_row(
    results: Results | str | Path, row: int | str, *, ax: Axes | None = None, **settings: Any
) -> Axes:
    """The posterior of a result file's row, given by its number from 0 or by its name.

    The levels, the prior and `alpha_sigma` are the file's, unless they are among `settings`.
    """
    file = opened(results)
    if not isinstance(file, Results):
        raise InputError("give a result file; plot_posterior draws a measurement in memory")
    if isinstance(row, str):
        row = _named(file, row)
    if not 0 <= row < len(file):
        raise InputError(f"there is no row {row}; give one from 0 to {len(file) - 1}")
    record = file.read(slice(row, row + 1))
    name = as_text(record["name"]).item() if "name" in file else ""
    stored = {key: value for key, value in file.settings.items() if key in _SETTINGS}
    if "alpha_sigma" in file:
        stored["alpha_sigma"] = record["alpha_sigma"].item()
    stored |= {key: record[key].item() for key in COLUMNS if key in file}
    return plot_posterior(**stored | settings, name=name or f"row {row}", ax=ax)


def _named(file: Results, name: str) -> int:
    if "name" not in file:
        raise InputError(f"the rows of {file.path} have no names; give a row's number")
    rows = np.flatnonzero(np.concatenate([part["name"] == name.encode() for part in file.blocks()]))
    if not len(rows):
        raise InputError(f"no row is named {name!r}; check the spelling")
    if len(rows) > 1:
        raise InputError(f"{len(rows):,} rows are named {name!r}; give a number, such as {rows[0]}")
    return int(rows[0])
