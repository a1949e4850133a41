"""An error in alpha that all rows share. A shift is the logarithm of the factor on alpha."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import logsumexp

from onoff_jax.engine.rows import Floats
from onoff_jax.studies.population_sums import Catalog

Evidence = Callable[[float], float]
"""ln B10 at a shift. It falls as the shift grows."""

_LARGEST_SHIFT = math.log(1e3)
_DEPTH, _TOLERANCE = 10.0, 0.05
_QUANTILES = (np.arange(5) + 0.5) / 5


def _excess_shift(catalog: Catalog) -> tuple[float, float]:
    """The shift at which the summed excess vanishes, and about its error without any source."""
    on, background = catalog.n_on, catalog.alpha * catalog.n_off
    weight = catalog.repeats / (1 + catalog.alpha)
    information = weight @ ((on + catalog.n_off) * catalog.alpha / (1 + catalog.alpha))
    shift = math.log((weight @ on + 0.5) / (weight @ background + 0.5))
    return shift, 1 / math.sqrt(information + 1)


def explaining_bias(catalog: Catalog, log_b10: Evidence) -> float:
    """The least relative rise of alpha that leaves no evidence, to 2%; inf if above 1,000."""
    if log_b10(0.0) <= 0:
        return 0.0
    low, high = 0.0, min(max(_excess_shift(catalog)), _LARGEST_SHIFT)
    while log_b10(high) > 0:
        if high == _LARGEST_SHIFT:
            return math.inf
        low, high = high, min(4 * high, _LARGEST_SHIFT)

    def sigmas(shift: float) -> float:
        value = log_b10(shift)
        return math.sqrt(value + 4) - 2 if value > 0 else value / (4 - value)

    return math.expm1(brentq(sigmas, low, high, xtol=1e-12, rtol=0.02 / (1 + high)))


def average_over_bias(catalog: Catalog, log_b10: Evidence, sigma: float) -> tuple[float, Floats]:
    """ln B10 if the shift is normal under both hypotheses, and quantiles of it given sources."""
    if not sigma:
        return log_b10(0.0), np.zeros(1)
    total, on_share = catalog.n_on + catalog.n_off, catalog.alpha / (1 + catalog.alpha)

    def no_source(shift: float) -> float:
        rows = catalog.n_on * shift - total * np.log1p(on_share * math.expm1(shift))
        return float(catalog.repeats @ rows - (shift / sigma) ** 2 / 2)

    excess, error = _excess_shift(catalog)
    centre, width = excess / (1 + (error / sigma) ** 2), 1 / math.hypot(1 / error, 1 / sigma)
    _, log_none = _integrate(no_source, centre + width * np.linspace(-6, 6, 5), width)
    span = np.linspace(min(-5 * sigma, centre - 5 * width), max(5 * sigma, centre + 5 * width), 7)
    shifts, log_some = _integrate(lambda shift: no_source(shift) + log_b10(shift), span, width)
    cumulative = np.cumsum(np.exp(log_some - logsumexp(log_some)))
    log_ratio = float(logsumexp(log_some) - logsumexp(log_none))
    return log_ratio, shifts[np.searchsorted(cumulative, _QUANTILES)]


def _integrate(
    log_function: Callable[[float], float], nodes: Floats, width: float
) -> tuple[Floats, Floats]:
    """Points and log weights of a costly function's integral. No peak is narrower than `width`.

    Intervals that matter are halved until a spline through the values foretells their middles.
    """
    values = {float(node): log_function(float(node)) for node in nodes}
    settled: set[tuple[float, float]] = set()
    while True:
        known = sorted(values)
        spline = CubicSpline(known, [values[node] for node in known])
        points = np.linspace(known[:-1], known[1:], 65, axis=1)
        floor = max(values.values()) - _DEPTH
        heights = spline(points).max(axis=1)
        doubtful = [
            (height, span)
            for height, span in zip(heights, pairwise(known), strict=True)
            if height > floor and span not in settled and span[1] - span[0] > width / 2
        ]
        if ends := [node for node in (known[0], known[-1]) if values[node] > floor]:
            further = ends[0] + (ends[0] - (known[0] + known[-1]) / 2) / 2
            values[further] = log_function(further)
        elif doubtful:
            low, high = max(doubtful)[1]
            middle = (low + high) / 2
            values[middle] = value = log_function(middle)
            gentle = abs(value - (values[low] + values[high]) / 2) < _DEPTH
            if gentle and abs(value - spline(middle)) < _TOLERANCE:
                settled |= {(low, middle), (middle, high)}
        else:
            middles = points[:, 1::2]
            return middles.ravel(), (spline(middles) + np.log(np.diff(known) / 32)[:, None]).ravel()
