"""One flux that all rows share, each with its own exposure, alpha and unknown background.

A product of the rows' likelihoods is biased at low counts, whatever prior the backgrounds get. But
for any function w of a row's total count N, and at any background,

    E[(n_on − α n_off) w(N − 1)] = s E[w(N)].

With w the exposure over the variance that N suggests, the sum of this over the rows is the score
of their joint likelihood at high counts, and unbiased at low ones. The posterior is that of the one
on/off measurement whose two counts have the means and variances of the weighted sums.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.errors import InputError
from onoff_jax.status import MAX_ALPHA, MIN_ALPHA, Status
from onoff_jax.studies.counts import good_rows

_GRID_POINTS = 256
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class JointFlux:
    """The posterior of the flux, in counts per unit of exposure."""

    mode: float
    hpd_low: float
    hpd_high: float
    upper_limit: float
    excess: float
    """The unbiased estimate, which may be negative."""
    flux: Floats
    logpdf: Floats
    """The log density at each `flux`."""

    def __repr__(self) -> str:
        numbers = (f"{name}={value:.6g}" for name, value in list(vars(self).items())[:-2])
        return f"JointFlux({', '.join(numbers)})"


def joint_flux(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    exposure: ArrayLike = 1.0,
    hpd: float = 0.68,
    upper_limit: float = 0.99,
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> JointFlux:
    """The posterior of the flux, if every row's signal is that times its exposure.

    `alpha_sigma` is a relative error on alpha that all rows share. Bad rows take no part.
    """
    analysis = Analysis(hpd, upper_limit, "jeffreys", alpha_sigma, _GRID_POINTS, device=device)
    _, (on, off, ratio, size) = good_rows(
        Rows(n_on=n_on, n_off=n_off, alpha=alpha, exposure=exposure)
    )
    *measurement, scale = _combine(on, off, ratio, size / size.max())
    scale *= size.max()
    row = analysis(*measurement)
    if row["status"]:
        cause = Status(int(row["status"])).message
        raise InputError(f"combine fewer rows, since in their weighted sum {cause}")
    names = ("mode", "hpd_low", "hpd_high", "upper_limit", "excess")
    grid = row["grid/signal"] / scale, row["grid/logpdf"] + np.log(scale)
    return JointFlux(*(float(row[name]) / scale for name in names), *grid)  # type: ignore[call-arg]


def _combine(
    n_on: Floats, n_off: Floats, alpha: Floats, exposure: Floats
) -> tuple[float, float, float, float]:
    """n_on, n_off, alpha and the exposure of the equivalent measurement."""
    total, on_share = n_on + n_off, alpha / (1 + alpha)
    # Backgrounds shrink towards one that follows the exposure, as far as their scatter allows.
    usual = exposure * (np.sum(alpha * n_off) + alpha.mean() / 2) / exposure.sum()
    scatter = max(np.sum((alpha * n_off - usual) ** 2 - alpha**2 * n_off) / np.sum(usual**2), 0.0)

    def weight(count: Floats, signal: Floats) -> Floats:
        seen = np.maximum(count - signal, 0)
        background = usual * (1 + scatter * seen) / (1 + scatter * usual / on_share)
        return exposure / (signal + (1 + alpha) * background)

    each = whole = np.ones_like(alpha)
    for _ in range(_ROUNDS):
        signal = exposure * max(each @ (n_on - alpha * n_off) / (whole @ exposure), 0.0)
        each, whole = weight(total - 1, signal), weight(total, signal)

    # One more count, shared as expected, defines the units of a sum that has none.
    expected_on, expected_off = signal + usual, usual / alpha
    on, off = n_on + expected_on / expected_on.sum(), n_off + expected_off / expected_off.sum()
    jitter = np.sum((signal * (weight(total + 1, signal) - whole)) ** 2)
    on_unit = (each**2 @ on + jitter) / (each @ on)
    off_unit = (each * alpha) ** 2 @ off / (each * alpha @ off)
    ratio = float(np.clip(off_unit / on_unit, MIN_ALPHA, MAX_ALPHA))
    background = each * alpha @ n_off / on_unit
    return each @ n_on / on_unit, background / ratio, ratio, float(whole @ exposure / on_unit)
