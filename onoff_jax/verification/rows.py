"""A whole row of results: its exact values, and the errors of values claimed for it."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from onoff_jax.verification import significance
from onoff_jax.verification.integrals import mp
from onoff_jax.verification.measurements import Contained, KnownPosterior, LeakingPosterior
from onoff_jax.verification.posterior import ExactPosterior, Peaked
from onoff_jax.verification.tolerance import tolerance

_LEAST_ERROR = 1e-9
"""A smaller error on a known background changes no result by a hundredth of its tolerance."""


class _Model(NamedTuple):
    """What differs from one kind of measurement to another."""

    posterior: Peaked
    log_b01: Callable[[], float]
    li_ma: float
    excess: float
    counts: tuple[float, float]
    """Those that decide the promised accuracy."""


def _on_off(n: float, m: float, alpha: float, f: float, g: float, k: float, prior: str) -> _Model:
    widening = 1 + k**2 * m
    effective = n, m / widening, alpha * widening
    angle = mp.atan(1 / mp.sqrt(alpha)) - mp.atan(mp.sqrt(mp.mpf(g) / f))
    posterior: Peaked
    if g:
        leakage = mp.mpf(g) * alpha / effective[2]
        posterior, most = LeakingPosterior(*effective, f, leakage, prior), f / leakage
    else:
        posterior, most = Contained(ExactPosterior(*effective, prior), f), mp.inf
    excess = float((n - mp.mpf(alpha) * m) / (f - mp.mpf(alpha) * g))
    log_b01 = partial(significance.log_b01, *effective, angle, most)
    return _Model(posterior, log_b01, significance.li_ma(n, m, alpha), excess, (n, m))


def _known(n: float, background: float, f: float, k: float, prior: str) -> _Model:
    """A relative error k makes a known background the measurement m = 1/k², α = k²B."""
    inside: Peaked
    if k < _LEAST_ERROR or not k**2 * background:
        inside, m = KnownPosterior(n, background, prior), 0.0
        log_b01 = partial(significance.known_log_b01, n, background)
    else:
        m, alpha = k**-2, k**2 * background
        inside = ExactPosterior(n, m, alpha, prior)
        log_b01 = partial(significance.log_b01, n, m, alpha, mp.pi / 2)
    li_ma, excess = significance.cash(n, background), (n - background) / f
    return _Model(Contained(inside, f), log_b01, li_ma, excess, (n, max(m, background)))


class ExactRow:
    """The exact results for one valid measurement. Each is computed only when it is asked for.

    `prior` changes the posterior alone: the Bayes factor is always that of Jeffreys's prior.
    `alpha_sigma`, a relative error k on alpha, makes the Bayesian values those of α(1 + k²m) and
    m/(1 + k²m), which keeps the background and adds to its variance. The Bayes factor's constant
    keeps the stated α. The leakage is scaled as the off counts are.
    """

    def __init__(
        self,
        n_on: float,
        n_off: float | None = None,
        alpha: float | None = None,
        *,
        background: float | None = None,
        containment: float = 1.0,
        leakage: float = 0.0,
        hpd: float = 0.68,
        upper_limit: float = 0.99,
        prior: str = "jeffreys",
        alpha_sigma: float = 0.0,
    ) -> None:
        self._levels = {"hpd_low": hpd, "hpd_high": hpd, "upper_limit": upper_limit, "median": 0.5}
        self._leaks = leakage > 0
        n, f, g, k = map(float, (n_on, containment, leakage, alpha_sigma))
        if background is not None:
            self._model = _known(n, float(background), f, k, prior)
        else:
            assert n_off is not None and alpha is not None
            self._model = _on_off(n, float(n_off), float(alpha), f, g, k, prior)
        self.posterior = self._model.posterior

    def __getitem__(self, column: str) -> float:
        """The exact value of a column of the results or of a reference table."""
        match column:
            case "log_b01":
                return self._model.log_b01()
            case "bayes_z":
                return significance.bayes_z(self["log_b01"])
            case "li_ma":
                return self._model.li_ma
            case "excess":
                return self._model.excess
            case "mode":
                return self.posterior.mode
            case "hpd_low" | "hpd_high":
                return self.posterior.hpd(self._levels[column])[column == "hpd_high"]
            case "upper_limit" | "median":
                return self.posterior.quantile(self._levels[column])
            case "logpdf_at_median":
                return self.posterior.logpdf(self["median"])
        raise KeyError(column)

    def errors(self, claimed: Mapping[str, float]) -> dict[str, float]:
        """Each claimed column's error as a fraction of its tolerance: above 1 is a failure."""
        return {name: self._error(name, value, self[name]) for name, value in claimed.items()}

    def logpdf_error(self, signal: float, claimed: float) -> float:
        """The error of a claimed log density, as a fraction of its tolerance."""
        return self._error("logpdf", claimed, self.posterior.logpdf(signal))

    def _error(self, quantity: str, claimed: float, exact: float) -> float:
        if not (math.isfinite(claimed) and math.isfinite(exact)):
            return 0.0 if claimed == exact else math.inf
        in_counts = quantity == "mode" or quantity in self._levels
        allowed = tolerance(
            quantity,
            exact,
            *self._model.counts,
            width=self.posterior.width if in_counts else None,
            level=self._levels.get(quantity, 0.0),
            leaks=self._leaks,
        )
        return abs(float(claimed) - exact) / float(allowed)
