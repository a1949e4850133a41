"""One row's posterior: the law of s = X − αY, cut to s ≥ 0, with X ~ Gamma(a) and Y ~ Gamma(b)."""

import math
from abc import ABC, abstractmethod
from functools import cache, cached_property

from scipy.optimize import brentq

from onoff_jax.verification.cumulative import Cumulative
from onoff_jax.verification.integrals import Convolution, Real, log_positive_mass, mp
from onoff_jax.verification.tolerance import WIDTH_LEVEL

SHAPE_OFFSETS = {"jeffreys": 0.5, "flat": 1.0}  # a − n_on and b − n_off

_TINY = 1e-14  # a mode below this is 0; no posterior is much narrower than one count


class Peaked(ABC):
    """A posterior of the signal for valid inputs. Raises QuadratureError where it is in doubt.

    A log density takes one integral. The first call of `cdf`, `quantile` or `hpd` takes up to a
    few hundred, and later ones reuse them.
    """

    def __init__(self, highest_mode: Real) -> None:
        self._highest_mode = highest_mode
        self._intervals: dict[float, tuple[float, float]] = {}

    def logpdf(self, signal: float) -> float:
        """The log density; at 0, its limit."""
        return float(self._logpdf(signal))

    def cdf(self, signal: float) -> float:
        """The probability of a smaller signal."""
        return 0.0 if signal <= 0 else min(1.0, self._cumulative.below(float(signal)))

    def quantile(self, q: float) -> float:
        """The signal below which lies the probability q, for 0 < q < 1."""
        table = self._cumulative
        return float(table.lower_point(q) if q < 0.5 else table.upper_point(1 - q))

    @cached_property
    def mode(self) -> float:
        """The most probable signal."""

        @cache
        def rise(s: float) -> float:
            return math.asinh(self.slope(mp.mpf(s)))  # tames a pole at s = 0

        if not self._highest_mode or rise(_TINY) <= 0:
            return 0.0
        return float(brentq(rise, _TINY, float(self._highest_mode), xtol=_TINY, maxiter=200))

    def hpd(self, level: float) -> tuple[float, float]:
        """The interval of highest posterior density that holds the probability `level`."""
        if level not in self._intervals:
            self._intervals[level] = self._solve_hpd(level)
        return self._intervals[level]

    @property
    def width(self) -> float:
        """The width of the 68% HPD interval, which is the unit of errors in the signal."""
        low, high = self.hpd(WIDTH_LEVEL)
        return high - low

    def _solve_hpd(self, level: float) -> tuple[float, float]:
        table, outside = self._cumulative, 1 - level

        def ends(share: float) -> tuple[Real, Real]:
            """The interval that leaves this share of the outside probability below it."""
            return table.lower_point(share * outside), table.upper_point((1 - share) * outside)

        @cache
        def imbalance(share: float) -> float:
            low, high = ends(share)
            return float(self._logpdf(low) - self._logpdf(high))

        if self.mode == 0 or imbalance(0.0) >= 0:
            return 0.0, self.quantile(level)
        low, high = ends(brentq(imbalance, 0.0, 1.0, xtol=1e-13, maxiter=200))
        return float(low), float(high)

    @cached_property
    def _cumulative(self) -> Cumulative:
        return Cumulative(self._logpdf, self.mode)

    def _logpdf(self, signal: Real) -> Real:
        return -mp.inf if signal < 0 or signal == math.inf else self.log_density(mp.mpf(signal))

    @abstractmethod
    def log_density(self, signal: Real) -> Real:
        """ln p at a finite signal ≥ 0."""

    @abstractmethod
    def slope(self, signal: Real) -> float:
        """d ln p/ds at a signal > 0."""


class ExactPosterior(Peaked):
    """That of an on/off measurement."""

    def __init__(self, n_on: float, n_off: float, alpha: float, prior: str = "jeffreys") -> None:
        n, m, offset = mp.mpf(float(n_on)), mp.mpf(float(n_off)), SHAPE_OFFSETS[prior]
        self._a, self._b, self._alpha = n + offset, m + offset, mp.mpf(float(alpha))
        self._power = n + m + (2 * offset - 1)  # a + b − 1, without rounding tiny counts away
        self._convolution = Convolution(self._a, self._b, self._alpha)
        self._log_norm = (
            log_positive_mass(self._a, self._b, self._alpha)
            + mp.loggamma(self._a)
            + mp.loggamma(self._b)
        )
        super().__init__(self._a if self._a > 1 else 0)

    def slope(self, signal: Real) -> float:
        return self._convolution.slope(signal)

    def log_density(self, signal: Real) -> Real:
        if signal > 0:
            return self._convolution.log(signal) - self._log_norm
        return log_convolution_at_zero(self._a, self._power, self._alpha) - self._log_norm


def log_convolution_at_zero(a: Real, power: Real, alpha: Real) -> Real:
    """At s = 0 the convolution is Euler's integral. `power` is a + b − 1."""
    if power == 0:
        return mp.inf
    return (a - 1) * mp.ln(alpha) + mp.loggamma(power) - power * mp.ln(1 + alpha)
