"""How intervals and limits behave in repeated measurements: coverage, and the expected limit.

Arguments are as for `detection_rate`. `method` is "bayes", "rolke" or "profile"; the last two give
a central interval at the level `hpd`, and all give a one-sided limit at the level `upper_limit`.
"""

import math
from dataclasses import dataclass
from functools import reduce
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine import classical
from onoff_jax.engine.devices import Device
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.errors import InputError
from onoff_jax.status import MAX_COUNT
from onoff_jax.studies.counts import count_range, probability
from onoff_jax.studies.designs import Design, designed
from onoff_jax.studies.sums import Statistic

METHODS = ("bayes", "rolke", "profile")

_BANDS = [NormalDist().cdf(z) for z in (-2, -1, 0, 1, 2)]
_DEPTH = 18.0
_MOST_COUNTS = 384


class Coverage(NamedTuple):
    """The chances that the interval holds the true signal, and that the limit is not below it."""

    interval: Floats
    upper_limit: Floats


class ExpectedLimit(NamedTuple):
    """The median of the upper limit, and its quantiles at 1 and 2 sigma on either side."""

    minus_2: Floats
    minus_1: Floats
    median: Floats
    plus_1: Floats
    plus_2: Floats


@dataclass(frozen=True)
class _Bounds:
    """A method's bounds, as statistics."""

    method: str
    analysis: Analysis
    design: Design

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(
                f"there is no method {self.method!r}: choose from {', '.join(METHODS)}"
            )
        if self.method != "bayes":
            Analysis(upper_limit=self.analysis.upper_limit, methods=(self.method,))

    def __getitem__(self, name: str) -> Statistic:
        def bound(_: Device, *measurement: Floats) -> Floats:
            # A search may stride past the domain; that far out its answer has no weight.
            return self._compute(name, self.design.named(*np.minimum(measurement, MAX_COUNT)))

        return bound

    def _compute(self, name: str, row: dict[str, Any]) -> Floats:
        analysis = self.analysis
        if self.method == "bayes":
            return analysis(**row)[name]
        level = 2 * analysis.upper_limit - 1 if name == "upper_limit" else analysis.hpd
        if self.method == "rolke":
            ends = classical.rolke_interval(**row, level=level, device=analysis.device)
            return ends[name != "hpd_low"]
        z = NormalDist().inv_cdf((1 + level) / 2)
        errors = classical.profile_likelihood(**row, n_sigma=z, device=analysis.device)
        excess = self.design.excess(*row.values())
        return excess + (-errors.errn if name == "hpd_low" else errors.errp)


def coverage(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    hpd: float = 0.68,
    upper_limit: float = 0.99,
    prior: str = "jeffreys",
    method: str = "bayes",
    device: str = "auto",
) -> Coverage:
    """The exact frequentist coverage of the interval and of the upper limit."""
    design, truth = designed(mu_sig, mu_bkg, alpha, background)
    bounds = _Bounds(method, Analysis(hpd, upper_limit, prior, device=device), design)

    def find(device: Device, signal: Floats, *others: Floats) -> list[Floats]:
        def chance(name: str, threshold: Floats) -> Floats:
            return design.chance(device, bounds[name], threshold, signal, *others, rare=False)

        too_high = chance("hpd_low", np.nextafter(signal, np.inf))
        return [chance("hpd_high", signal) - too_high, chance("upper_limit", signal)]

    return Coverage(*design.for_good_rows(find, Rows(**truth), 2, device, 2 * _DEPTH))


def expected_limit(
    mu_bkg: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    mu_sig: ArrayLike = 0.0,
    upper_limit: float = 0.99,
    prior: str = "jeffreys",
    method: str = "bayes",
    device: str = "auto",
) -> ExpectedLimit:
    """The upper limit to expect, from all pairs of counts and their probabilities.

    A count whose mean is above 1,000 is taken in steps, which moves a quantile by at most 0.02 of
    the spread of the excess.
    """
    design, truth = designed(mu_sig, mu_bkg, alpha, background)
    bounds = _Bounds(method, Analysis(0.68, upper_limit, prior, device=device), design)

    def quantiles(device: Device, *typical: float) -> Floats:
        *means, third = typical
        axes = list(map(_likely_counts, means))
        chances = (probability(device, *pair) for pair in zip(axes, means, strict=True))
        weights = reduce(np.multiply.outer, chances)
        likely = weights > weights.max() * np.exp(-_DEPTH)
        counts = [x[likely] for x in np.meshgrid(*axes, indexing="ij")]
        limits = bounds["upper_limit"](device, *counts, np.full(len(counts[0]), third))
        return np.quantile(limits, _BANDS, weights=weights[likely], method="inverted_cdf")

    def find(device: Device, *columns: Floats) -> list[Floats]:
        means = zip(*design.typical(*columns), strict=True)
        return list(np.transpose([quantiles(device, *row) for row in means]))

    return ExpectedLimit(
        *design.for_good_rows(find, Rows(**truth), len(_BANDS), device, 2 * _DEPTH)
    )


def _likely_counts(mean: float) -> Floats:
    low, high = map(float, count_range(np.asarray(mean), _DEPTH))
    return np.arange(low, high + 1, math.ceil((high - low + 1) / _MOST_COUNTS), dtype=np.float64)
