"""The posterior's interface to the root finders, and its rough outline in closed form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.special import log

# NumPy arrays on the host, where the engine sorts rows, or JAX arrays inside a kernel.
Values = Any


class Point(NamedTuple):
    """The posterior at a signal s."""

    survival: Array
    """The probability of a signal above s."""
    density: Array
    slope: Array
    """d ln p/ds."""
    curvature: Array
    """d² ln p/ds²."""
    error: Array
    """An estimate of the absolute error of `survival`."""
    slope_error: Array | float
    """Likewise for `slope`."""


class Grid(NamedTuple):
    """Signals that span a posterior, and ln p there.

    Each is its first value and, on a new axis, weights: together, times one of the method's
    `grid_bases`, they give the points. Without bases the weights are the other points.
    """

    first_signal: Array
    signals: Array
    first_logpdf: Array
    logpdfs: Array
    resolved: Array
    """Whether they are enough."""


class Posterior(NamedTuple):
    """The law of s = X − αY cut to s ≥ 0, for X ~ Gamma(a) and Y ~ Gamma(b), ready to evaluate."""

    row: tuple[Array, Array, Array]
    """a, b and α."""
    sums: Callable[[Array], tuple[Array, ...]]
    """The costly part of evaluating it at a signal from `low` to `high`."""
    point: Callable[[Array, tuple[Array, ...]], Point]
    """The rest, from that signal and its sums."""
    low: Array
    high: Array
    at_zero: Array
    """The density at 0, or a lower bound on it."""
    grid: Callable[[int], Grid]
    """Given the number of points, which only a method without `grid_bases` needs."""
    sound: Array
    """Whether the method's own checks passed."""


class Tilt(NamedTuple):
    """X and Y reweighted by exp(t (X − αY)) so that the mean of X − αY is a given s."""

    rate: Array
    """t, which is about −d ln p/ds."""
    on_scale: Array
    """1/(1 − t), the scale of X."""
    off_scale: Array
    """1/(1 + αt), the scale of Y."""

    def variance(self, a: Array, b: Array, alpha: Array) -> Array:
        """The variance of X − αY."""
        return a * self.on_scale**2 + b * (alpha * self.off_scale) ** 2


def tilt(s: Array, a: Array, b: Array, alpha: Array) -> Tilt:
    """The saddle point at s ≥ 0."""
    linear = alpha * (a + b) - (1 + alpha) * s
    root = jnp.sqrt(linear**2 + 4 * alpha * (1 + alpha) * b * s) + jnp.abs(linear)
    y = jnp.where(linear > 0, root / (2 * alpha * (1 + alpha)), 2 * b * s / root)
    x = s + alpha * y
    return Tilt(1 - a / x, x / a, y / b)


def reach(depth: Array | float, a: Array, b: Array, alpha: Array) -> Array:
    """Roughly the signal above the peak at which the density has fallen by exp(−depth).

    Past the peak the logarithm falls by t d + h, where d ≈ √(2Vh) + θh is a gamma tail.
    """
    peak = jnp.maximum(a - alpha * b, 0.0)
    saddle = tilt(peak, a, b, alpha)
    linear, quadratic = jnp.sqrt(2 * saddle.variance(a, b, alpha)), 0.8 * saddle.on_scale
    half = saddle.rate * linear / 2
    root = depth / (half + jnp.sqrt(half**2 + depth * (1 + saddle.rate * quadratic)))
    # Without Y the posterior would reach further, which bounds it where α is large.
    return jnp.minimum(peak + root * (linear + quadratic * root), gamma_reach(depth, a))


def gamma_reach(depth: Array | float, a: Array) -> Array:
    """A signal beyond which X alone has a probability of at most exp(−depth)."""
    return a + jnp.sqrt(2 * depth * a) + depth


def log_outline(s: Array, a: Array, b: Array, alpha: Array) -> tuple[Array, Tilt]:
    """The saddle-point exponent of p(s), which is 0 at the mean, and its saddle point."""
    saddle = tilt(s, a, b, alpha)
    x, y = saddle.on_scale, saddle.off_scale
    return a * (log(x) - (x - 1)) + b * (log(y) - (y - 1)), saddle


def width(a: Array, b: Array, alpha: Array) -> Array:
    """Roughly the posterior's standard deviation."""
    saddle = tilt(jnp.maximum(a - alpha * b, 0.0), a, b, alpha)
    return 1 / jnp.sqrt(1 / saddle.variance(a, b, alpha) + saddle.rate**2)


def tolerance(a: Array, b: Array, level: Array | float = 0.0) -> Array:
    """The promised accuracy, in units of the 68% interval's width or of probability."""
    return jnp.where((jnp.maximum(a, b) > 1e8 + 1) | (level > 0.999), 1e-6, 1e-8)
