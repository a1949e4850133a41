"""A spectral fit: the Q-Q curve, the folded spectrum, and the posterior's corner plot."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from onoff_jax.errors import InputError
from onoff_jax.io.units import conversion
from onoff_jax.plots.axes import BLUE, GREY, given_or_new, literal

if TYPE_CHECKING:
    from onoff_jax.spectra import Check

_WIDE = 100
"""Positive samples are shown by their logarithm if they span this factor."""


def plot_qq(check: "Check", *, ax: Axes | None = None) -> Axes:
    """Cumulative counts against the model's, in the band that holds 95% of simulated curves."""
    ax = given_or_new(ax)
    expected, observed = np.append(0, check.expected), np.append(0, check.observed)
    gap = np.quantile(np.abs(check.gaps).max(axis=1), 0.95)
    ax.fill_between(
        expected, expected - gap, expected + gap, color=GREY, alpha=0.2, lw=0, label="95% of curves"
    )
    ax.plot(expected, expected, color=GREY, lw=0.8)
    ax.plot(expected, observed, color=BLUE, label=f"data, p = {check.p_value:.2g}")
    ax.set(xlabel="cumulative counts of model and background", ylabel="cumulative on counts")
    ax.legend(loc="upper left")
    return ax


def plot_folded(
    check: "Check",
    *,
    observation: int | None = None,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Net counts, with the folded model's median and its 68% and 95% posterior bands.

    Observations are drawn in a colour each, unless one is chosen by its index. The `unit` of
    energy is by default that of the source's band.
    """
    found = np.unique(check.observation).tolist()
    if observation is not None and observation not in found:
        raise InputError(f"give observation as an index from 0 to {found[-1]}, not {observation!r}")
    unit = str(unit or check.unit)
    ax, scale = given_or_new(ax), conversion("keV", unit, "the energies")
    for index in found if observation is None else [observation]:
        rows = check.observation == index
        low, high = check.e_min[rows] * scale, check.e_max[rows] * scale
        width, colour = high - low, f"C{index}" if len(found) > 1 else BLUE
        bands = np.quantile(check.signal[:, rows], [0.025, 0.16, 0.5, 0.84, 0.975], axis=0) / width
        steps, bands = np.ravel([low, high], order="F"), np.repeat(bands, 2, axis=1)
        for i in (0, 1):
            ax.fill_between(steps, bands[i], bands[-1 - i], color=colour, alpha=0.2, lw=0)
        ax.plot(steps, bands[2], color=colour, lw=1)
        net, error = (check.n_on - check.background)[rows], np.sqrt(check.variance[rows])
        label = f"observation {index}" if len(found) > 1 else "data"
        ax.errorbar(
            (low + high) / 2, net / width, error / width, fmt=".", c=colour, lw=0.8, label=label
        )
    ax.set(xscale="log", yscale="log", xlabel=f"energy / {unit}", ylabel=f"net counts / {unit}")
    # Far below a count in the widest group, the model would only squeeze the data.
    floor = 0.03 / (scale * np.max(check.e_max - check.e_min))
    ax.set_ylim(bottom=max(ax.get_ylim()[0], floor))
    ax.legend()
    return ax


def plot_corner(samples: Mapping[str, ArrayLike], *, figure: Figure | None = None) -> Figure:
    """corner.py's plot of the samples that vary. It returns the figure."""
    try:
        from corner import corner
    except ImportError:
        raise InputError(
            "this plot needs corner; install the package with its spectra extra"
        ) from None

    columns = {}
    for name, given in samples.items():
        values = np.asarray(given, np.float64)
        if values.min() > 0 and values.max() > _WIDE * values.min():
            columns[f"log₁₀ {literal(name)}"] = np.log10(values)
        elif np.ptp(values) > 0:
            # corner.py writes no offset, so very small and large values lose theirs here.
            power = int(np.floor(np.log10(np.abs(values).max())))
            power = power if abs(power) > 2 else 0
            columns[literal(name) + f" / 1e{power}" * bool(power)] = values / 10.0**power
    if not columns:
        raise InputError("no parameter varies; give the samples of a fit that converged")
    drawn: Figure = corner(
        np.column_stack(list(columns.values())),
        labels=list(columns),
        levels=(0.68, 0.95),
        smooth=1.0,
        color=BLUE,
        fig=figure,
        quiet=True,
    )
    return drawn
