"""The two integrals that define the posterior, for X ~ Gamma(a), Y ~ Gamma(b) and s = X − αY.

Their logarithms are differences of terms as large as 1e14, so mpmath evaluates them.
"""

import math
from collections.abc import Callable
from itertools import count
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

type Real = Any  # an mpmath number; mpmath has no type annotations

# A context of our own leaves the user's precision alone.
mp = mpmath.mp.clone()
mp.dps = 34

NEGLIGIBLE = -39.0  # ln of a share that no double-precision sum can feel


class QuadratureError(ArithmeticError):
    """The check did not reach its own accuracy, so it has no verdict."""


def log_positive_mass(a: Real, b: Real, alpha: Real, most: Real = mp.inf) -> Real:
    """ln Z = ln P(α < X/Y < most), over v = ln(X/Y), of density ∝ e^av / (1 + e^v)^(a+b)."""

    def log_integrand(v: Real) -> Real:
        return a * v - (a + b) * mp.ln(1 + mp.exp(v))

    cuts = mp.ln(alpha), mp.ln(most)
    peak = min(max(cuts[0], mp.ln(a / b)), cuts[1])
    share = 1 / (1 + mp.exp(-peak))
    width = 1 / (1 + abs(a - (a + b) * share) + mp.sqrt((a + b) * share * (1 - share)))
    log_area = _log_integral(log_integrand, peak, width, *cuts)
    return log_area + mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)


def log_upper_gamma(a: Real, x: Real) -> Real:
    """ln Γ(a, x), over v = ln X. mpmath's own series does not converge at large counts."""
    top = max(a, x)
    width = 1 / (1 + top - a + mp.sqrt(top))
    return _log_integral(lambda v: a * v - mp.exp(v), mp.ln(top), width, mp.ln(x), mp.inf)


def _log_integral(
    log_integrand: Callable[[Real], Real], peak: Real, width: Real, low: Real, high: Real
) -> Real:
    """ln of the integral from `low` to `high` of a function that falls away from its peak."""
    height, edges = log_integrand(peak), {peak}
    for side in (-1, 1):
        for doubling in count(1):
            edge = min(max(low, peak + side * width * 2**doubling), high)
            edges.add(edge)
            if edge in (low, high) or log_integrand(edge) - height < NEGLIGIBLE:
                break
    area, error = mp.quad(
        lambda v: mp.exp(log_integrand(v) - height),
        sorted(edges),
        method="gauss-legendre",
        maxdegree=4,
        error=True,
    )
    if error > 1e-12 * area:
        raise QuadratureError("the normalisation did not converge")
    return height + mp.ln(area)


class Convolution:
    """f(s) = ∫₀^∞ x^(a−1) e^−x y^(b−1) e^−y dy with x = s + αy, for s > 0."""

    def __init__(self, a: Real, b: Real, alpha: Real) -> None:
        self.a, self.b, self.alpha = a, b, alpha

    def log(self, s: Real) -> Real:
        """ln f(s)."""
        height, _, weights = self._nodes(s, reciprocal=False)
        return height + math.log(math.fsum(weights))

    def slope(self, s: Real) -> float:
        """f′(s) / f(s): the mean of (a − 1)/x − 1 under the integrand."""
        _, xs, weights = self._nodes(s, reciprocal=True)
        power = self.a - 1
        return float(np.average([float((power - x) / x) for x in xs], weights=weights))

    def _nodes(self, s: Real, *, reciprocal: bool) -> tuple[Real, list[Real], NDArray[np.float64]]:
        """ln of the integrand's peak, and x and the weight relative to that peak at each node.

        With `reciprocal`, the nodes reach far enough to integrate 1/x as well.
        """
        power, b, alpha = self.a - 1, self.b, self.alpha
        # Over ln y there is one peak, where (a − 1) αy/x + b = (1 + α) y: a quadratic in y.
        linear = alpha * (power + b) - (1 + alpha) * s
        root = mp.sqrt(linear**2 + 4 * alpha * (1 + alpha) * b * s)
        y = (
            (root + linear) / (2 * alpha * (1 + alpha))
            if linear > 0
            else 2 * b * s / (root - linear)
        )
        background, decay = alpha * y, (1 + alpha) * y
        top = power * mp.ln(s + background) - decay
        # Below αy ≈ s only a slow power of y is left. The map ln(y/peak) = t − knee (e^−t − 1)
        # turns that tail into a double exponential.
        knee = 0.25 * float(min(1, s / background))
        x_peak = s + background
        curvature = float(b + power * (background / x_peak) ** 2)

        def node(t: float) -> tuple[Real, float, float]:
            u = mp.mpf(t - knee * math.expm1(-t))
            ratio = mp.exp(u)
            x = s + background * ratio
            weight = math.exp(power * mp.ln(x) + b * u - decay * ratio - top)
            weight *= 1 + knee * math.exp(-t)
            return x, weight, weight * float(x_peak / x) if reciprocal else weight

        step = 1 / ((1 + knee) * math.sqrt(24 + 3.6 * max(curvature, 0)))
        xs, weights = trapezoid(node, step)
        return top + b * mp.ln(y) - s, xs, weights


def trapezoid(
    node: Callable[[float], tuple[Real, float, float]], step: float
) -> tuple[list[Real], NDArray[np.float64]]:
    """The trapezoid rule on the whole line, for a smooth integrand with a peak of about 1 at 0.

    `node` gives a label, the integrand, and a bound that says when the tail may be left out.
    """
    nodes = {0: node(0.0)}
    floor = math.exp(NEGLIGIBLE + 4)
    for _ in range(6):
        for side in (-1, 1):
            for k in count(side, side):
                if k not in nodes:
                    nodes[k] = node(k * step)
                if max(nodes[k][1:]) < floor:
                    break
        labels, values, _ = zip(*nodes.values(), strict=True)
        weights = step * np.array(values)
        # The rule's error is the integrand's Fourier transform at 2π/step. That falls at least
        # exponentially, so it is under the square of what is seen here, at less than half the way.
        if abs(weights @ np.exp(0.9j * np.pi * np.array(list(nodes)))) < 1e-7 * weights.sum():
            return list(labels), weights
        nodes = {2 * k: value for k, value in nodes.items()}
        step /= 2
    raise QuadratureError("the density did not converge")
