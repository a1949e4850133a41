"""The log density on a grid of signals that follows each row's own range.

ln p is found at a few dozen Chebyshev nodes, and constant matrices take it to the grid's points.
Moving a grid, at 4 kB a row, costs more than making it. So most rows give only the weights of two
`bases` that all share. The others give every point, and the last resorts evaluate each.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.chebyshev import chebvander

from onoff_jax.kernels.declaration import Regime, Solved
from onoff_jax.kernels.numerics.nodes import (
    Table,
    chebyshev_fit,
    chebyshev_nodes,
    column,
    stored,
    stored_pair,
    total,
    weighted_sum,
)
from onoff_jax.kernels.posterior import gamma
from onoff_jax.kernels.posterior import regimes as methods
from onoff_jax.kernels.posterior.axes import Axis, FromZero, Polynomial, Quartic, Sinh
from onoff_jax.kernels.posterior.shape import LEAST_BACKGROUND, Law, Method, tolerance

_SHARED_AXIS, _SHARED_TERMS = FromZero(0.02), 48
"""Its x is quadratic in its nodes' variable, so it holds any series in x of half as many terms."""


def _nodes(axis: Axis, terms: int) -> Table:
    return axis.nodes((chebyshev_nodes(terms) + 1) / 2)


def _interpolation(axis: Axis, terms: int, x: Table) -> Table:
    """The matrix from values at an axis's nodes to those at x."""
    series = chebvander(2 * axis.inverse_nodes(x) - 1, terms - 1)
    return np.asarray(series @ chebyshev_fit(terms)).T


def bases(points: int) -> tuple[Table, Table]:
    """From weights to signals, and to ln p. The first weight of each is the first point's value.

    The others are a quartic's coefficients, and ln p at the shared nodes.
    """
    x = np.linspace(0, 1, points)
    others = np.vander(x, 5, increasing=True).T, _interpolation(_SHARED_AXIS, _SHARED_TERMS, x)
    signal, logpdf = (np.ascontiguousarray(np.vstack([x == 0, y * (x > 0)])) for y in others)
    return signal, logpdf


@dataclass(frozen=True)
class Gridder:
    """A method, the axis that it is evaluated on, and the rows that it suits."""

    method: Method
    axis: Axis
    suits: Callable[[Law], Array]
    terms: int = 0
    """Of the Chebyshev series; with 0 there is none."""
    tile: int = 8

    def solve(self, points: int, law: Law) -> Solved:
        """ln p at the nodes; ln p(0) if the grid is to start there; and the axis's parameters."""
        posterior, parameters = self.method(law), stored(self.axis.fit(law))
        x = _nodes(self.axis, self.terms) if self.terms else np.linspace(0, 1, points)
        signal = stored(self.axis.signal(column(x, law.a), *parameters))
        point = posterior.at(signal)
        values, errors = stored_pair(point.log_density, point.density_error)

        # A method's error changes slowly along the axis, and is largest at an end.
        some = [*range(0, len(x) - 1, len(x) // 8), len(x) - 1]
        error = reduce(jnp.maximum, (errors[k] / jnp.maximum(jnp.abs(values[k]), 1) for k in some))
        if self.terms:
            error += total(jnp.abs(weighted_sum(row, values)) for row in chebyshev_fit(len(x))[-2:])
        start, second = (
            self.axis.signal(np.array([k / (points - 1)]), *parameters) for k in (0, 1)
        )
        converged = (error < tolerance(law.a, law.b) / 4) & (start >= posterior.low)

        # A first point just above 0 moves there, unless a singularity would swell its trapezoid.
        near, first = start < self.axis.near_zero * signal[-1], jnp.exp(values[0])
        at_zero = law.log_density_at_zero
        to_zero = near & (second * jnp.abs(jnp.exp(at_zero) - first) < 4e-4)
        # A background that was raised has another density at 0.
        to_zero &= law.alpha * law.b > 2 * LEAST_BACKGROUND
        converged &= ~near | to_zero | (start * first < 2e-4)
        return Solved((values, jnp.where(to_zero, at_zero, jnp.nan), *parameters), converged)

    def weights(self, values: Array, at_zero: Array, *parameters: Array) -> tuple[Array, ...]:
        """The weights of the `bases`, on a last axis."""
        assert isinstance(self.axis, Polynomial)
        powers = self.axis.powers(*parameters)
        x = np.append(0, _nodes(_SHARED_AXIS, _SHARED_TERMS))
        signal = jnp.stack([powers[0], *powers], axis=-1)
        return _from_zero(at_zero, signal, values.T @ _interpolation(self.axis, self.terms, x))

    def points(
        self, points: int, values: Array, at_zero: Array, *parameters: Array
    ) -> tuple[Array, ...]:
        """The signals and ln p, on a last axis."""
        x = np.linspace(0, 1, points)
        logpdf = values.T @ _interpolation(self.axis, self.terms, x) if self.terms else values.T
        signal = self.axis.signal(x, *(parameter[:, None] for parameter in parameters))
        return _from_zero(at_zero, signal, logpdf)


def _from_zero(at_zero: Array, signal: Array, logpdf: Array) -> tuple[Array, ...]:
    """The same, with the first of each row at s = 0 where `at_zero` is a number."""
    moved = ~jnp.isnan(at_zero)[:, None]
    pairs = (signal, 0.0), (logpdf, at_zero[:, None])
    return tuple(jnp.where(moved & (np.arange(x.shape[1]) == 0), first, x) for x, first in pairs)


def _expands(law: Law) -> Array:
    """A grid reaches further into the left tail than an interval does."""
    a, b, alpha, _ = law
    return (a > 9) & ((b > 14) | (a / (1 + alpha) - alpha * b > 5 * jnp.sqrt(a) + 8 * alpha))


def _smooth(covers: Callable[[Law], Array]) -> Callable[[Law], Array]:
    """Enough counts all but hide the singularity at 0."""
    return lambda law: covers(law) & (law.a + law.b > 13)


_FEWEST, _FEW = (replace(methods.FEW_COUNTS, max_on=k, octaves=9, first=0.05) for k in (12, 32))
_FEWEST_NEAR_ZERO, _FEW_NEAR_ZERO = (replace(x, octaves=11, runs=3) for x in (_FEWEST, _FEW))

_BY_WEIGHTS = (
    Gridder(methods.EXPANSION, Quartic(), _expands, terms=20, tile=64),
    Gridder(_FEWEST, Quartic(), _smooth(_FEWEST.covers), terms=24, tile=32),
    Gridder(_FEWEST_NEAR_ZERO, _SHARED_AXIS, _FEWEST.covers, terms=_SHARED_TERMS, tile=16),
)
_BY_POINTS = (
    Gridder(_FEW, Quartic(), _smooth(_FEW.covers), terms=40),
    Gridder(_FEW_NEAR_ZERO, _SHARED_AXIS, _FEW.covers, terms=96),
    Gridder(methods.CONTOUR, Sinh(), methods.many_on, terms=56),
    Gridder(methods.FINE_FEW_COUNTS, FromZero(4e-4), _FEW.covers),
    Gridder(methods.FINE_CONTOUR, Sinh(), methods.many_on),
)

_SINGULAR_AXIS = FromZero(3e-3)
"""Without a background the density goes as 1/√s, and an earlier start would swell a trapezoid."""
KNOWN_BY_WEIGHTS = (
    Gridder(gamma.closed_form, Quartic(), gamma.covers, terms=24, tile=64),
    Gridder(gamma.closed_form, _SHARED_AXIS, gamma.covers, terms=_SHARED_TERMS, tile=32),
)
KNOWN_BY_POINTS = (
    Gridder(gamma.closed_form, _SINGULAR_AXIS, lambda law: gamma.covers(law) & (law.mean < 20)),
    Gridder(gamma.closed_form, Quartic(), gamma.covers),
)
FAINT_BY_POINTS = Gridder(
    methods.FINE_FEW_COUNTS, _SINGULAR_AXIS, lambda law: (law.a < 1) & (law.alpha * law.b < 1e-9)
)
"""For a background with an error, below any that off counts can give."""


def by_weights(points: int, gridders: tuple[Gridder, ...] = _BY_WEIGHTS) -> tuple[Regime, ...]:
    """The regimes that give weights, in the order to try them."""
    return tuple(Regime(partial(x.solve, points), x.suits, x.tile, x.weights) for x in gridders)


def by_points(points: int, gridders: tuple[Gridder, ...] = _BY_POINTS) -> tuple[Regime, ...]:
    """The regimes for all other rows."""
    tile = min(max(2**11 // points, 1), 8)
    return tuple(
        Regime(partial(x.solve, points), x.suits, tile, partial(x.points, points)) for x in gridders
    )
