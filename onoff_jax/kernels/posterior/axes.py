"""Where a grid's points lie: maps from x, which runs evenly from 0 to 1, to each row's signals."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from onoff_jax.kernels.numerics.nodes import Table, column
from onoff_jax.kernels.numerics.special import expm1, log1p
from onoff_jax.kernels.posterior.shape import Law, log_outline, reach

_DEPTH = 12.0
"""A grid covers the signals where the density is within about exp(−depth) of its peak."""


class Axis(ABC):
    """A family of maps."""

    near_zero = 0.0
    """A first point below this part of the last one stands for 0."""

    @abstractmethod
    def fit(self, law: Law) -> tuple[Array, ...]:
        """Each row's parameters."""

    @abstractmethod
    def signal(self, x: Table, *parameters: Array) -> Array:
        """The signals at x."""

    def nodes(self, y: Table) -> Table:
        """The x of the y, also from 0 to 1, in which ln p is interpolated."""
        return y

    def inverse_nodes(self, x: Table) -> Table:
        """The y of x."""
        return x


class Polynomial(Axis):
    """A map of the fourth degree."""

    @abstractmethod
    def powers(self, *parameters: Array) -> list[Array]:
        """The factor of each power of x."""

    def signal(self, x: Table, *parameters: Array) -> Array:
        return reduce(lambda higher, factor: higher * x + factor, self.powers(*parameters)[::-1])


class Quartic(Polynomial):
    """s = low + base ((1 + gx)⁴ − 1), which is nearly even in ln(s + background)."""

    def fit(self, law: Law) -> tuple[Array, ...]:
        low, high = _support(law)
        base = jnp.minimum(low + law.alpha * law.b / (1 + law.alpha), (high - low) / 2)
        return low, base, jnp.sqrt(jnp.sqrt(1 + (high - low) / base)) - 1

    def powers(self, *parameters: Array) -> list[Array]:
        low, base, growth = parameters
        return [low, *(base * math.comb(4, k) * growth**k for k in range(1, 5))]


@dataclass(frozen=True)
class FromZero(Polynomial):
    """s = high u⁴ for u from `start` to 1. With few counts the density is singular at 0."""

    start: float
    near_zero = 1e-6

    def fit(self, law: Law) -> tuple[Array, ...]:
        return (furthest_point(law),)

    def powers(self, *parameters: Array) -> list[Array]:
        (high,), rest = parameters, 1 - self.start
        return [high * (math.comb(4, k) * self.start ** (4 - k) * rest**k) for k in range(5)]

    def nodes(self, y: Table) -> Table:
        """The series converges sooner in √u."""
        root = np.sqrt(self.start)
        return np.asarray(((root + (1 - root) * y) ** 2 - self.start) / (1 - self.start))

    def inverse_nodes(self, x: Table) -> Table:
        root = np.sqrt(self.start)
        return np.asarray((np.sqrt(self.start + (1 - self.start) * x) - root) / (1 - root))


class Sinh(Axis):
    """s = centre + width sinh(v₀ + span x), written without cancellation.

    The density's differential equation has turning points at s = β (a − b ± 2i √(ab)), with
    β = α/(1 + α). There a large α gives the posterior a sharp edge, so the points crowd to them.
    """

    def fit(self, law: Law) -> tuple[Array, ...]:
        a, b, alpha, _ = law
        low, high = _support(law)
        beta = alpha / (1 + alpha)
        centre, width = beta * (a - b - jnp.sqrt(a)), 2 * beta * jnp.sqrt(a * b)
        # A posterior that falls from 0, far below the edge, is steepest at 0.
        centre = jnp.where(centre - 4 * width > high, 0.0, centre)
        width = jnp.where(centre == 0, high / 2, width)

        def parts(s: Array) -> tuple[Array, Array]:
            """width cosh v and width exp v."""
            offset = s - centre
            cosh = jnp.sqrt(offset**2 + width**2)
            return cosh, jnp.where(offset > 0, cosh + offset, width**2 / (cosh - offset))

        (cosh_low, exp_low), (cosh_high, exp_high) = parts(low), parts(high)
        span = log1p((high - low) * (exp_high + exp_low) / ((cosh_high + cosh_low) * exp_low))
        return low, exp_low / 2, width**2 / (2 * exp_low), span

    def signal(self, x: Table, *parameters: Array) -> Array:
        low, rising, falling, span = parameters
        growth: Array = expm1(span * x)
        return low + growth * (rising + falling / (1 + growth))


def furthest_point(law: Law) -> Array:
    """About the largest signal of any grid."""
    return reach(_DEPTH, *law[:3])


def _support(law: Law) -> tuple[Array, Array]:
    """The first and the last signal of a grid."""
    a, b, alpha, _ = law
    mean = law.mean
    target = log_outline(jnp.maximum(mean, 0.0), a, b, alpha)[0] - _DEPTH

    def refine(_: int, s: Array) -> Array:
        # Newton's method in ln x, in which the left tail of a gamma law is straight.
        value, saddle = log_outline(s, a, b, alpha)
        x = a * saddle.on_scale
        return jnp.maximum(s + x * expm1((value - target) / (saddle.rate * x)), 0.0)

    left = jnp.maximum(mean - 0.8 * jnp.sqrt(2 * _DEPTH * (a + alpha**2 * b)), 0.2 * mean)
    right = furthest_point(law)
    start = jnp.where(column(np.array([True, False]), a), jnp.maximum(left, 0.0), right)
    low, high = lax.fori_loop(0, 2, refine, start)
    return jnp.where(mean > 1, low, 0.0), high
