"""The posteriors over a known background and of a source that leaks, from their definitions."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from onoff_jax.verification.integrals import (
    Real,
    log_positive_mass,
    log_upper_gamma,
    mp,
    trapezoid,
)
from onoff_jax.verification.posterior import SHAPE_OFFSETS, Peaked, log_convolution_at_zero


class KnownPosterior(Peaked):
    """p(s) = (s + B)^(a−1) e^−(s+B) / Γ(a, B)."""

    def __init__(self, n_on: float, background: float, prior: str = "jeffreys") -> None:
        self._power = mp.mpf(n_on) + (SHAPE_OFFSETS[prior] - 1)
        self._background = mp.mpf(background)
        self._log_norm = log_upper_gamma(self._power + 1, self._background)
        super().__init__(self._power + 1 if self._power > 0 else 0)

    def log_density(self, signal: Real) -> Real:
        x = signal + self._background
        return (self._power * mp.ln(x) if self._power else 0) - x - self._log_norm

    def slope(self, signal: Real) -> float:
        return float(self._power / (signal + self._background) - 1)


class Contained(Peaked):
    """That of a source's whole counts, given that of the share of them in the on region."""

    def __init__(self, inside: Peaked, containment: float) -> None:
        self._inside, self._share = inside, mp.mpf(containment)
        super().__init__(inside._highest_mode / self._share)

    def log_density(self, signal: Real) -> Real:
        return self._inside.log_density(signal * self._share) + mp.ln(self._share)

    def slope(self, signal: Real) -> float:
        return self._inside.slope(signal * self._share) * float(self._share)


class LeakingPosterior(Peaked):
    """p(s) ∝ ∫₀^∞ x^(a−1) e^−x w^(b−1) e^−w dy, with x = fs + αy and w = gs + y, for g > 0."""

    def __init__(
        self, n_on: float, n_off: float, alpha: Real, f: float, g: Real, prior: str = "jeffreys"
    ) -> None:
        n, m, offset = mp.mpf(n_on), mp.mpf(n_off), SHAPE_OFFSETS[prior]
        self._row = a, b, alpha, f, g = n + offset, m + offset, *map(mp.mpf, (alpha, f, g))
        self._power = n + m + (2 * offset - 1)
        # f − αg is the Jacobian from (x, w) to (s, y).
        self._log_norm = log_positive_mass(a, b, alpha, f / g) - mp.ln(f - alpha * g)
        self._log_norm += mp.loggamma(a) + mp.loggamma(b)
        super().__init__((a + b) / (f + g))

    def log_density(self, signal: Real) -> Real:
        if signal == 0:
            a, _, alpha, *_ = self._row
            return log_convolution_at_zero(a, self._power, alpha) - self._log_norm
        height, _, weights = self._nodes(signal)
        return height + math.log(math.fsum(weights)) - self._log_norm

    def slope(self, signal: Real) -> float:
        """The mean of f ((a − 1)/x − 1) + g ((b − 1)/w − 1) under the integrand."""
        a, b, alpha, f, g = self._row
        _, ys, weights = self._nodes(signal)
        slopes = [
            float(f * (a - 1) / (f * signal + alpha * y) + g * (b - 1) / (g * signal + y) - (f + g))
            for y in ys
        ]
        return float(np.average(slopes, weights=weights))

    def _nodes(self, s: Real) -> tuple[Real, list[Real], NDArray[np.float64]]:
        """ln of the integrand's peak over ln y, and y and the relative weight at each node."""
        a, b, alpha, f, g = self._row
        on, off = f * s, g * s

        def log_integrand(y: Real) -> Real:
            x, w = on + alpha * y, off + y
            return (a - 1) * mp.ln(x) + (b - 1) * mp.ln(w) - x - w

        def rise(log_y: float) -> float:
            y = mp.exp(log_y)
            rate = (a - 1) * alpha / (on + alpha * y) + (b - 1) / (off + y) - (1 + alpha)
            return float(mp.asinh(1 + y * rate))

        least = float(mp.ln(min(off, on / alpha, 1 / (1 + alpha)))) - 5
        peak = mp.exp(brentq(rise, least, float(mp.ln(a + b + 1)), xtol=1e-12))
        top, x, w = log_integrand(peak), on + alpha * peak, off + peak
        curvature = 1 + abs(a - 1) * (alpha * peak / x) ** 2 + abs(b - 1) * (peak / w) ** 2
        # Below both of the source's terms only the factor y is left, as in `Convolution`.
        knee = 0.25 * float(min(1, off / peak, on / (alpha * peak)))

        def node(t: float) -> tuple[Real, float, float]:
            u = mp.mpf(t - knee * math.expm1(-t))
            y = peak * mp.exp(u)
            weight = math.exp(log_integrand(y) + u - top) * (1 + knee * math.exp(-t))
            return y, weight, weight * float(max(x / (on + alpha * y), w / (off + y)))

        ys, weights = trapezoid(node, 1 / ((1 + knee) * math.sqrt(24 + 3.6 * float(curvature))))
        return top + mp.ln(peak), ys, weights
