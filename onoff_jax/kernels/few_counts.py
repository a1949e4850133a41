"""The posterior at small counts, as a sum of exponentials.

Write a = ν + k with ½ ≤ ν < 3/2 and k whole, and β = α/(1 + α). Collapsing the inverse Laplace
transform onto its cut gives the density and the survival function for the shape ν,

    p_ν(s) = (1 + α)^−b (sin πν)/π ∫ τ^−ν (1 + βτ)^−b exp(−(1 + τ) s) dτ,

the latter with a further 1/(1 + τ). For ν ≥ 1 the integral is its analytic continuation. The
recurrences below then raise ν to a; both are stable upward.

    (1 + α) a p_{a+1} = (α (a + b − 1) + (1 + α) s) p_a − α s p_{a−1}
    survival_{a+1} = survival_a + p_{a+1}
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.chebyshev import chebvander

from onoff_jax.kernels.beta import beta_tail
from onoff_jax.kernels.density import log_density_at_zero
from onoff_jax.kernels.nodes import Table, apply, chebyshev_fit, chebyshev_nodes, column, once
from onoff_jax.kernels.quick_beta import quick_tail
from onoff_jax.kernels.shape import Grid, Point, Posterior, Values, reach
from onoff_jax.kernels.special import exp, expm1, log, log1p

_UNROLLED_STEPS = 12
"""Longer loops compile slowly if they are unrolled; for a whole grid twice as many still pay."""


class _Ladder(NamedTuple):
    """Weights that pick a row's results from its rungs q_{−1}, q_0, q_1, …"""

    lower: Array
    """For p_{a−1}."""
    density: Array
    """For p_a."""
    added: Array
    """For p_{ν+1} + … + p_a."""

    @classmethod
    def up_to(cls, steps: Array, nu: Array, most: int) -> "_Ladder":
        rung = np.arange(-1.0, most + 1)

        def divide(norm: Array, j: Array) -> tuple[Array, Array]:
            return norm / jnp.where(j < 0, 1.0, nu + j), norm

        norm, j = lax.scan(divide, jnp.ones_like(nu), jnp.asarray(rung))[1], column(rung, nu)
        return cls(norm * (j == steps - 1), norm * (j == steps), norm * ((j > 0) & (j <= steps)))


@dataclass(frozen=True)
class FewCounts:
    """The method at one resolution."""

    max_on: int
    """The largest k."""
    max_background: float
    """The largest βb."""
    step: float
    """The trapezoid rule's step in ln τ."""
    nodes: int
    first: float
    """The first node, in units of 1/(the row's range of s)."""
    head: int
    """How many nodes stand in for the rule's endless run of smaller ones."""
    beta_nodes: int
    """Nodes of the quadrature for the normalisation, or 0 for its quick form."""
    error: float
    """The relative error of the survival function that these choices give."""
    grid_power: int
    """Grids crowd toward 0 as this power."""
    grid_terms: int
    """A grid is interpolated from so many Chebyshev nodes. With 0 it has no `grid_bases`."""

    @cached_property
    def _nodes(self) -> Table:
        head = (chebyshev_nodes(self.head) + 1) / 2 * math.exp(-self.step)
        return np.asarray(self.first * np.append(head, np.exp(self.step * np.arange(self.nodes))))

    @cached_property
    def _chebyshev_powers(self) -> Table:
        """The Chebyshev polynomials on the head's range, by power of τ/first."""
        matrix = np.zeros((self.head, self.head))
        for k in range(self.head):
            basis = Chebyshev.basis(k, domain=[0, math.exp(-self.step)])
            matrix[k, : k + 1] = basis.convert(kind=Polynomial).coef
        return matrix

    @property
    def _smallest(self) -> float:
        """The smallest signal, as a fraction of the row's range, that the last node cuts off."""
        return float(22 / self._nodes[-1])

    def _fractions(self, x: Table, power: int) -> Table:
        """Signals over the row's range, from the smallest to 1 as x goes from −1 to 1."""
        first = self._smallest ** (1 / power)
        return np.asarray((first + (1 - first) * (x + 1) / 2) ** power)

    def _grid_fractions(self, points: int) -> Table:
        return self._fractions(np.linspace(-1, 1, points), self.grid_power)

    def grid_bases(self, points: int) -> tuple[Table, Table] | None:
        """The matrices from a `Grid` to its points: its weights are the range, and a series."""
        if not self.grid_terms:
            return None
        fractions = self._grid_fractions(points)
        # The nodes crowd toward 0 at twice the grid's power, where the series converges sooner.
        root = fractions ** (0.5 / self.grid_power)
        x = 2 * (root - root[0]) / (1 - root[0]) - 1
        series, first = chebvander(x, self.grid_terms - 1).T, np.arange(points) == 0
        logpdf = np.ascontiguousarray(np.vstack([first, series * ~first]))
        return np.vstack([first, fractions * ~first]), logpdf

    def _weights(self, nu: Array, b: Array, beta: Array, scale: Array) -> Array:
        """Weights of exp(−τs) in the survival function, at τ = nodes/scale, less a constant."""
        tau = (1 / scale) * column(self._nodes, scale)
        # Σ over the nodes below the first of τ^(1−ν) τ^k is a geometric series for each power k.
        # The head's weights reproduce those sums. All are times 1 − ν, which cancels a pole.
        rest = 1 - nu
        exponent = self.step * (column(np.arange(float(self.head)), nu) + rest)
        pole = exponent == 0
        sums = jnp.where(pole, 1 / self.step, rest / expm1(jnp.where(pole, 1.0, exponent)))
        # Going through Chebyshev moments keeps the rounding errors out of the low orders.
        fit = np.pad(chebyshev_fit(self.head).T, ((0, self.nodes), (0, 0)))
        head = apply(fit, apply(self._chebyshev_powers, sums))
        body = column(np.arange(-self.head, self.nodes) >= 0, nu)
        log_tau = column(np.log(np.maximum(self._nodes / self.first, 1.0)), nu)
        integrand = exp(rest * log_tau - b * log1p(beta * tau)) / (1 + tau)
        return (head + rest * body) * integrand

    def __call__(self, a: Array, b: Array, alpha: Array) -> Posterior:
        """The posterior of each row."""
        tail = (
            beta_tail(a, b, alpha, self.beta_nodes) if self.beta_nodes else quick_tail(a, b, alpha)
        )
        steps = jnp.floor(a - 0.5)
        nu, beta = a - steps, alpha / (1 + alpha)
        scale = reach(12.0, a, b, alpha)
        weights = self._weights(nu, b, beta, scale)
        log_constant = once(
            log(self.step * jnp.sinc(1 - nu))
            + (1 - nu) * log(self.first / scale)
            - b * log1p(alpha)
            - tail.log_mass
        )
        ladder = _Ladder.up_to(steps, nu, self.max_on)
        powers = np.vander(self._nodes, 4, increasing=True).T
        log_at_zero = log_density_at_zero(a, b, alpha, tail)
        at_zero = jnp.exp(log_at_zero)
        low, high = scale * self._smallest, scale * 3

        def climb(picks: Sequence[Array], s: Array, lower: Array, density: Array) -> list[Array]:
            """Each Σ pick_j q_j from p_{ν−1} and p_ν, where q_j = ν … (ν + j − 1) p_{ν+j}."""
            gain = beta * s

            def step(j: Array, state: tuple[Any, ...]) -> tuple[Any, ...]:
                totals, q, pull, rise, drag = state
                higher = rise * q - pull
                totals = [t + pick[j + 2] * higher for t, pick in zip(totals, picks, strict=True)]
                return totals, higher, drag * q, rise + beta, drag + gain

            totals = [pick[0] * lower + pick[1] * density for pick in picks]
            start = totals, density, gain * lower, beta * (nu + b - 1) + s, gain * nu
            unroll = True if self.max_on <= _UNROLLED_STEPS * s.ndim else 4
            return list(lax.fori_loop(0, self.max_on, step, start, unroll=unroll)[0])

        def sums(s: Array) -> tuple[Array, ...]:
            terms = weights * exp((s / scale) * column(-self._nodes, s))
            # Lowering a by one applies 1 + d/ds, which is a factor −τ under the integral.
            m0, m1, m2, m3 = (m * (1 / scale) ** k for k, m in enumerate(apply(powers, terms)))
            lower, density, added = climb(ladder, s, -(m1 + m2), m0 + m1)
            return m2 + m3, lower, density, m0 + added

        def point(s: Array, sums: tuple[Array, ...]) -> Point:
            lowest, lower, density, survival = sums
            factor, ratio = jnp.exp(log_constant - s), lower / density
            # Above the first rung, p_{a−2}/p_a comes from the recurrence run backward.
            backward = ((beta * (a + b - 2) + s) * ratio - (a - 1)) / (beta * s)
            return Point(
                survival=factor * survival,
                density=factor * density,
                slope=ratio - 1,
                curvature=jnp.where(steps == 0, lowest / density, backward) - ratio**2,
                error=self.error * factor * survival,
                slope_error=0.0,
            )

        def log_density(fractions: Table) -> Array:
            # Signals are fixed fractions of the scale, so the exponentials are a constant matrix.
            decay = np.exp(-np.outer(fractions, self._nodes))
            tau = column(self._nodes, scale) * (1 / scale)
            base = apply(decay, weights * (1 + tau))
            lower = apply(decay, -weights * (1 + tau) * tau)
            s = scale * column(fractions, scale)
            return log(once(climb([ladder.density], s, lower, base)[0])) + (log_constant - s)

        def grid(points: int) -> Grid:
            if not self.grid_terms:
                fractions = self._grid_fractions(points)
                values = log_density(fractions)
                signals, logpdfs = scale * column(fractions[1:], scale), values[1:]
                log_at_low, resolved = values[0], jnp.isfinite(values[-1])
            else:
                nodes = self._fractions(chebyshev_nodes(self.grid_terms), 2 * self.grid_power)
                signals, logpdfs = scale, apply(chebyshev_fit(len(nodes)), log_density(nodes))
                log_at_low = apply(chebvander(-1.0, len(nodes) - 1)[0], logpdfs)
                resolved = jnp.abs(logpdfs[-3:]).sum(axis=0) < 1e-9
            # The first trapezoid spans the signals that this resolution cannot reach.
            resolved &= low * jnp.abs(jnp.exp(log_at_low) - jnp.minimum(at_zero, 1e6)) < 6e-4
            from_zero = log_at_zero < jnp.inf
            first = jnp.where(from_zero, log_at_zero, log_at_low)
            return Grid(jnp.where(from_zero, 0.0, low), signals, first, logpdfs, resolved)

        return Posterior(
            (a, b, alpha), sums, point, low, high, at_zero, grid, self.covers(a, b, alpha)
        )

    def covers(self, a: Values, b: Values, alpha: Values) -> Values:
        """Whether the counts are few enough."""
        return (a < self.max_on + 1.5) & (alpha * b <= self.max_background * (1 + alpha))
