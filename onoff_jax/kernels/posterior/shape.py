"""The posterior's interface to the root finders, and its rough outline in closed form."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.numerics.beta import beta_remainder, peak_height, split_deviance
from onoff_jax.kernels.numerics.quick_beta import quick_tail
from onoff_jax.kernels.numerics.special import log, rsqrt

KNOWN = 2.0**100
"""The shape b of a background that is known. As a power of two, it leaves αb exact."""
LEAST_BACKGROUND = 1e-30
"""A smaller αb is raised to this, which moves a probability by 1e-15 at most."""


class Law(NamedTuple):
    """s = X − αY, cut to s ≥ 0, for X ~ Gamma(a) and Y ~ Gamma(b)."""

    a: Array
    b: Array
    alpha: Array
    log_mass: Array
    """ln P(X > αY) + `depth`. In a deficit both terms are huge, and their sum keeps its digits."""

    @classmethod
    def of(cls, a: Array, b: Array, alpha: Array) -> "Law":
        tail = quick_tail(a, b, alpha)
        lifted = log(tail.height * tail.width) - tail.remainder
        deficit = jnp.where(tail.deficit, lifted, tail.log_mass + tail.deviance)
        return cls(a, b, alpha, jnp.where(a < alpha * b, deficit, tail.log_mass))

    @property
    def mean(self) -> Array:
        """That of X − αY before the cut."""
        return self.a - self.alpha * self.b

    @property
    def depth(self) -> Array:
        """How far the exponent of the density has fallen where the cut begins, past the mean."""
        return jnp.where(self.mean < 0, split_deviance(self.a, self.b, self.alpha), 0.0)

    @property
    def has_peak(self) -> Array:
        """Whether the mode is above 0."""
        return (self.a > 1) & (self.a - 1 > self.alpha * (self.b - 1))

    @property
    def log_density_at_zero(self) -> Array:
        """ln p(0), which is infinite with no counts.

        p(0) = f (1 + α) / (Z α (a + b − 1)), with Z = P(X > αY) and f as in `beta.py`.
        """
        a, b, alpha, log_mass = self
        counts = a + b - 1
        factor = peak_height(a, b) * (1 + alpha) / (alpha * jnp.where(counts > 0, counts, 1.0))
        fall = jnp.where(self.mean < 0, 0.0, split_deviance(a, b, alpha))
        return jnp.where(counts > 0, log(factor) - fall - beta_remainder(a, b) - log_mass, jnp.inf)


class Point(NamedTuple):
    """The posterior at a signal s."""

    survival: Array
    """The probability of a signal above s."""
    density: Array
    log_density: Array
    slope: Array
    """d ln p/ds."""
    curvature: Array
    """d² ln p/ds²."""
    error: Array
    """An estimate of the absolute error of `survival`."""
    density_error: Array
    """Likewise for `log_density`."""
    slope_error: Array
    """Likewise for `slope`."""
    third: Array | None = None
    """d³ ln p/ds³, from a method whose steps are costly enough to want it."""


class Posterior(NamedTuple):
    """A law, and a method that is ready to evaluate it."""

    law: Law
    at: Callable[[Array], Point]
    """For signals from `low` to `high`."""
    low: Array
    high: Array
    """Beyond it lies no probability that matters."""


Method = Callable[[Law], Posterior]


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
    return rsqrt(1 / saddle.variance(a, b, alpha) + saddle.rate**2)


def tolerance(a: Array, b: Array, level: Array | float = 0.0) -> Array:
    """The promised accuracy, in units of the 68% interval's width or of probability."""
    most = jnp.maximum(a, jnp.where(b < KNOWN, b, 0.0))
    return jnp.where((most > 1e8 + 1) | (level > 0.999), 1e-6, 1e-8)
