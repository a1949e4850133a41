"""One flux that all rows share, each with its own exposure, alpha and unknown background.

A product of the rows' likelihoods is biased at low counts, whatever prior the backgrounds get. But
for any function w of a row's total count N, and at any background,

    E[(n_on − α n_off) w(N − 1)] = s E[w(N)].

With w the exposure over the variance that N suggests, the sum of this over the rows is the score
of their joint likelihood at high counts, and unbiased at low ones. The posterior is that of the one
on/off measurement that stands for the weighted rows, as in any sum of unlike alphas.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine.bayes import posterior_grid
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.rows import Floats, Rows, check_option
from onoff_jax.kernels.statistics.inputs import ALPHA_SIGMA
from onoff_jax.status import MAX_ALPHA, MAX_COUNT, MIN_ALPHA
from onoff_jax.studies.counts import good_rows
from onoff_jax.sums import Sums

_ROUNDS = 4
_NORMAL_COUNTS, _FAR_FROM_ZERO = 5e6, 50.0
_SUMMARY = ("mode", "hpd_low", "hpd_high", "upper_limit")


@dataclass(frozen=True, eq=False)
class JointFlux:
    """The posterior of the flux, in counts per unit of exposure."""

    mode: float
    hpd_low: float
    hpd_high: float
    upper_limit: float
    excess: float
    """The unbiased estimate, which may be negative."""
    _measurement: tuple[float, float, float] = field(repr=False)
    _line: tuple[float, float] = field(repr=False)
    """The flux at no signal in that measurement, and the flux for one count of it."""

    def grid(self, points: int = 256) -> tuple[Floats, Floats]:
        """Fluxes that span the posterior, and its log density there."""
        signal, logpdf = posterior_grid(*self._measurement, points=points)
        offset, slope = self._line
        return offset + slope * signal, logpdf - math.log(slope)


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
    analysis = Analysis(hpd, upper_limit, device=device)
    check_option(ALPHA_SIGMA, alpha_sigma)
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha, exposure=exposure)
    _, (on, off, ratio, size) = good_rows(rows)
    count, off_count, spread, scale = map(float, weighted_sum(on, off, ratio, size / size.max()))
    background = spread * off_count
    spread = min(max(spread, MIN_ALPHA), MAX_ALPHA) + alpha_sigma**2 * background
    measurement, unit, offset = _within_domain(count, background, spread)
    row, scale = analysis(*measurement), scale * size.max()
    mode, low, high, limit = (float((offset + unit * row[name]) / scale) for name in _SUMMARY)
    excess = float((count - background) / scale)
    return JointFlux(mode, low, high, limit, excess, measurement, (offset / scale, unit / scale))


def _within_domain(
    n_on: float, background: float, ratio: float
) -> tuple[tuple[float, float, float], float, float]:
    """A measurement like this one that the engine takes, and the unit and offset of its signal."""
    if max(n_on, background) < _NORMAL_COUNTS:
        # Off counts past the domain would take less than a thousandth from the variance.
        ratio = max(ratio, 1.001 * background / MAX_COUNT)
    if max(n_on, background / ratio) <= MAX_COUNT and ratio <= MAX_ALPHA:
        return (n_on, background / ratio, ratio), 1.0, 0.0
    # Here the excess is normal, as is the difference of two large counts.
    sigma, root = math.sqrt(n_on + ratio * background), math.sqrt(MAX_COUNT)
    z = (n_on - background) / sigma
    kept = min(max(z, -root), _FAR_FROM_ZERO)
    counts = (MAX_COUNT + kept * root) / 2, (MAX_COUNT - kept * root) / 2
    return (*counts, 1.0), sigma / root, sigma * max(z - kept, 0.0)


def weighted_sum(
    n_on: Floats, n_off: Floats, alpha: Floats, exposure: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """n_on, n_off, α and the exposure of the measurement that stands for the rows.

    The rows lie along the first axis. Further axes hold separate catalogs.
    """
    total, on_share = n_on + n_off, alpha / (1 + alpha)
    # Backgrounds shrink towards one that follows the exposure, as far as their scatter allows.
    usual = exposure * (_sum(alpha * n_off) + alpha.mean(axis=0) / 2) / _sum(exposure)
    scatter = np.maximum(_sum((alpha * n_off - usual) ** 2 - alpha**2 * n_off) / _sum(usual**2), 0)

    def weight(count: Floats, signal: Floats) -> Floats:
        seen = np.maximum(count - signal, 0)
        background = usual * (1 + scatter * seen) / (1 + scatter * usual / on_share)
        return np.asarray(exposure / (signal + (1 + alpha) * background))

    each = whole = np.ones_like(alpha)
    for _ in range(_ROUNDS):
        flux = _sum(each * (n_on - alpha * n_off)) / _sum(whole * exposure)
        signal = exposure * np.maximum(flux, 0)
        each, whole = weight(total - 1, signal), weight(total, signal)

    # One more count, shared as expected, defines the unit of a sum that has none.
    on = n_on + (signal + usual) / _sum(signal + usual)
    jitter = _sum((signal * (weight(total + 1, signal) - whole)) ** 2)
    unit = (_sum(each**2 * on) + jitter) / _sum(each * on)

    # A row of weight w has w n_on on counts, and an alpha of w α.
    w = each / unit
    largest = np.max(w * alpha, axis=0)
    r = w * alpha / largest
    # On counts stand in for a background that the off counts missed. With all of the signal among
    # them the intervals are too wide, and with none of it a false signal would confirm itself.
    share = w * np.maximum(on - signal / 2, 0)
    sums = Sums(
        n_on=_sum(w * n_on),
        on_variance=_sum(w * n_on) * _sum(r * share) / _sum(share),
        background=_sum(r * n_off),
        off_variance=_sum(r**2 * n_off),
        largest=largest,
    )
    return *sums.measurement(), _sum(whole * exposure) / unit


def _sum(terms: Floats) -> Floats:
    return np.asarray(terms.sum(axis=0))
