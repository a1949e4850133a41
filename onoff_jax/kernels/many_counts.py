"""The posterior at larger counts, as Chebyshev series.

The slope r = d ln p/ds is found at a few nodes. Integrating its series gives ln p; integrating the
series of p then gives the survival function and the normalisation. The density's differential
equation has turning points at s = β (a − b ± 2i √(ab)), with β = α/(1 + α), and they limit the
convergence, so the nodes follow a sinh map that is centred on them.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial.chebyshev import chebder, chebint, chebvander

from onoff_jax.kernels.density import integrate
from onoff_jax.kernels.nodes import (
    Table,
    apply,
    chebyshev_fit,
    chebyshev_nodes,
    chebyshev_sum,
    column,
    once,
)
from onoff_jax.kernels.shape import Grid, Point, Posterior, Values, log_outline, reach, tolerance
from onoff_jax.kernels.special import exp, expm1, log, log1p

_UNROLLED_STEPS = 24


def support(depth: float, a: Array, b: Array, alpha: Array) -> tuple[Array, Array]:
    """The signals between which the density is within about exp(−depth) of its peak."""
    mean = a - alpha * b
    target = log_outline(jnp.maximum(mean, 0.0), a, b, alpha)[0] - depth

    def refine(_: int, s: Array) -> Array:
        # Newton's method in ln x, in which the left tail of a gamma law is straight.
        value, saddle = log_outline(s, a, b, alpha)
        x = a * saddle.on_scale
        return jnp.maximum(s + x * expm1((value - target) / (saddle.rate * x)), 0.0)

    left = jnp.maximum(mean - 0.8 * jnp.sqrt(2 * depth * (a + alpha**2 * b)), 0.2 * mean)
    right = reach(depth, a, b, alpha)
    start = jnp.where(column(np.array([True, False]), a), jnp.maximum(left, 0.0), right)
    low, high = lax.fori_loop(0, 2, refine, start)
    return jnp.where(mean > 1, low, 0.0), high


class SinhMap(NamedTuple):
    """s = centre + width · sinh(v₀ + span (x + 1)/2) for x from −1 to 1, measured from `low`."""

    low: Array
    centre: Array
    width: Array
    span: Array

    def _parts(self, s: Array) -> tuple[Array, Array]:
        """width · cosh v and width · exp v, the latter without cancellation."""
        offset = s - self.centre
        cosh = jnp.sqrt(offset**2 + self.width**2)
        return cosh, jnp.where(offset > 0, cosh + offset, self.width**2 / (cosh - offset))

    def angle(self, s: Array) -> Array:
        """v − v₀."""
        (cosh, exp), (cosh0, exp0) = self._parts(s), self._parts(self.low)
        return log1p((s - self.low) * (exp + exp0) / ((cosh + cosh0) * exp0))

    def signal(self, x: Table) -> tuple[Array, Array]:
        """s and ds/dx at the nodes x."""
        rising = once(self._parts(self.low)[1] / 2)
        growth = expm1(self.span * column((x + 1) / 2, self.span))
        falling = self.width**2 / (4 * rising) / (1 + growth)
        s = self.low + growth * (rising + falling)
        return s, (rising * (1 + growth) + falling) * (self.span / 2)


def fraction_slope(s: Array, a: Array, b: Array, alpha: Array, steps: int) -> Array:
    """d ln p/ds, from a continued fraction x_{k−1} = N_k/(D_k + x_k) for the shape A = a − 1.

    With z = s/β and u = s (1 + d ln p/ds), two recurrences of Tricomi's U(b, A + b, z) give one:

        by A alone:  N = −z (A − k),           D = z + b + A − k − 1,  u = −x₀
        by A and b:  N = (b + k − 1) (A − k),  D = z + b − A + 2k,     u = A − 1 − x₀

    The first forgets its start quickly below the turning point at z = A + b, and the second beyond
    it. So each begins at its fixed point, corrected for the drift in k.
    """
    shape, z, count = a - 1, s * (1 + 1 / alpha), steps - 1
    beyond = z > jnp.maximum(shape + b - min(steps / 2, 24), 0.05 * (shape + b))
    factor, growth = jnp.where(beyond, b - 1, -z), jnp.where(beyond, 1.0, 0.0)
    base, rise = z + b + jnp.where(beyond, -shape, shape - 1), 3 * growth - 1
    # The first fraction is only asymptotic: a long one must not start far below A = 0.
    long = steps > _UNROLLED_STEPS
    most = jnp.minimum(jnp.floor(a) + jnp.floor(0.6 * b) - 3, count)
    first = jnp.where(beyond, count, most) if long else count

    left, right, linear = shape - first, factor + growth * first, base + rise * first
    root = jnp.sqrt(jnp.abs(linear**2 + 4 * left * right))
    fixed, unit = (root - linear) / 2, 1 / root
    push, drag, lever = growth * left - right, rise * fixed, (linear + fixed) * unit**2
    start = fixed + (push - drag) * lever
    size = (jnp.abs(push) + jnp.abs(drag)) * lever
    # The size of the next correction, weighted since only a node or two may remember it.
    doubt = size * (size + 1) * unit * len(s)

    def step(taken: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        # x = above/below, scaled by `unit`: these operations wait less for one another.
        (above, below, memory), k = state, count - taken
        numerator = (shape - k) * (factor * unit**2 + k * (growth * unit**2))
        denominator = base * unit + k * (rise * unit)
        stepped = numerator * below, denominator * below + above, numerator * memory
        return jax.tree.map(partial(jnp.where, k > first), state, stepped) if long else stepped

    state = start * unit, jnp.ones_like(s), doubt * unit**2
    above, below, memory = lax.fori_loop(0, count, step, state, unroll=19 if long else True)
    # A last step to a, on the slope itself, lets one near 0 keep its digits.
    below *= unit
    tilt = alpha * ((growth * (shape - 1) - s) * below - above)
    top, bottom = shape - alpha * (b - 1) - s, alpha * (shape + b - 1) + s
    divisor = bottom * below - tilt
    # With alternating signs, the start's effect shows in the last Chebyshev coefficient, where it
    # is checked. As a second result it would make XLA work out the whole fraction twice.
    effect = column(np.resize([1.0, -1.0], len(s)), a) * alpha * (1 + alpha) * shape
    return jnp.divide(top * below + tilt + effect * jnp.abs(memory) / divisor, divisor)


@dataclass(frozen=True)
class ManyCounts:
    """The method at one resolution."""

    depth: float
    """The series covers the signals where the density is within exp(−depth) of its peak."""
    slope_terms: int
    survival_terms: int
    steps: int = 0
    """Steps of the continued fraction for the slope."""
    nodes: int = 0
    """Or, nodes of a quadrature for it, which is slower but never fails."""

    @cached_property
    def _log_series(self) -> Table:
        """From d ln p/dx at the nodes to the series of ln p."""
        return np.asarray(chebint(chebyshev_fit(self.slope_terms)))

    def _log_values(self, x: Table) -> Table:
        """From d ln p/dx at the nodes to ln p at x."""
        return np.asarray(chebvander(x, self.slope_terms) @ self._log_series)

    def grid_bases(self, points: int) -> tuple[Table, Table]:
        """The matrices from a `Grid` to its points: its weights are d/dx at the nodes."""
        # A posterior cut off at 0 is steepest there.
        even = np.linspace(0, 1, points)
        integral = self._log_values(even * (1 + 3 * even) / 2 - 1)
        basis = np.ascontiguousarray(np.vstack([np.ones(points), (integral - integral[0]).T]))
        return basis, basis

    def covers(self, a: Values, b: Values, alpha: Values) -> Values:
        """Whether there are enough counts to smooth out the singularity at s = 0."""
        return a + b > 12

    def __call__(self, a: Array, b: Array, alpha: Array) -> Posterior:
        """The posterior of each row."""
        low, high = support(self.depth, a, b, alpha)
        beta = alpha / (1 + alpha)
        axis = SinhMap(
            low, beta * (a - b - jnp.sqrt(a)), 2 * beta * jnp.sqrt(a * b), jnp.ones_like(a)
        )
        axis = axis._replace(span=once(axis.angle(high)))

        s, jacobian = axis.signal(chebyshev_nodes(self.slope_terms))
        if self.steps:
            slopes = fraction_slope(s, a, b, alpha, self.steps)
        else:
            slopes = lax.map(lambda s: integrate(s, a, b, alpha, self.nodes).slope, s)
        rates, fit = jacobian * slopes, chebyshev_fit(self.slope_terms)
        log_series, rate_series = apply(self._log_series, rates), apply(fit, rates)
        bend_series = apply(chebder(fit), rates)

        def density(x: Table) -> Array:
            """The density in x, up to a constant."""
            interpolate = chebvander(x, self.slope_terms - 1) @ fit
            return exp(apply(self._log_values(x), rates)) * apply(interpolate, jacobian)

        values = density(chebyshev_nodes(self.survival_terms))
        integral = -chebint(chebyshev_fit(self.survival_terms), lbnd=1)
        survival_series = apply(integral, values)

        # What lies beyond either end is p/|r| there, to a few percent.
        ends = np.array([-1.0, 1.0])
        beyond = density(ends)
        beyond /= jnp.abs(apply(chebvander(ends, self.slope_terms - 1) @ fit, rates))
        under, over = jnp.where(low > 0, beyond[0], 0.0), beyond[1]
        mass = apply(chebvander(-1.0, self.survival_terms)[0] @ integral, values) + under + over
        log_mass = log(mass)
        # Not taken from the series, which a grid then need not work out.
        unresolved = jnp.abs(apply(integral[-3:-1], values)).sum(axis=0)
        error = (0.05 * (under + over) + unresolved) / mass + 1e-15
        log_error = jnp.abs(rate_series[-1]) + 0.3 * jnp.abs(rate_series[-2])
        # A fraction's error may sit at one node, and the series shares it among all its terms.
        spread = self.slope_terms / 2 if self.steps else 2
        sound = jnp.maximum(log_error, error) < tolerance(a, b) / 10

        def sums(s: Array) -> tuple[Array, ...]:
            x = axis.angle(s) / (axis.span / 2) - 1
            series = survival_series, log_series, rate_series, bend_series
            return tuple(chebyshev_sum(coefficients, x) for coefficients in series)

        def point(s: Array, sums: tuple[Array, ...]) -> Point:
            survival, log_density, rate, bend = sums
            speed = lax.rsqrt((s - axis.centre) ** 2 + axis.width**2) * (2 / axis.span)
            slope = rate * speed
            return Point(
                survival=(survival + over) * (1 / mass),
                density=jnp.exp(log_density - log_mass),
                slope=slope,
                curvature=(bend - slope * (s - axis.centre) * (axis.span / 2) ** 2) * speed**2,
                error=error,
                slope_error=spread * log_error * speed,
            )

        def grid(_: int) -> Grid:
            first = apply(self._log_values(ends)[0], rates) - log_mass
            # The map's series falls faster than geometrically, and is then integrated.
            shift = jnp.abs(apply(fit[-1], jacobian)) * axis.span / self.slope_terms**2
            steepest = jnp.maximum(jnp.abs(slopes[0]), jnp.abs(slopes[-1]))
            resolved = shift * steepest < tolerance(a, b) / 10
            # With a tiny α the map spans many decades of s, and leaves too few points in each.
            resolved &= (axis.span < 10) | (axis.centre > 0)
            return Grid(low, jacobian, first, rates, resolved)

        return Posterior((a, b, alpha), sums, point, low, high, jnp.zeros_like(a), grid, sound)
