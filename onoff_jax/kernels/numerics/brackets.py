"""Searches that keep a bracket, for functions too varied for a fixed few steps from a guess."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.numerics.special import exp

_HALVINGS = 12
_NEAREST, _FURTHEST = 1e-14, 700.0
_MOST_STEPS, _PATIENCE = 96, 9


def extent(fall: Callable[[Array], Array], depth: float, like: Array) -> Array:
    """A distance at most 1% beyond that at which an increasing function reaches `depth`."""
    span = math.log(_FURTHEST / _NEAREST)

    def halve(turn: Array, far: Array) -> Array:
        nearer = far * exp(-span * 0.5 ** (turn + 1.0))
        return jnp.where(lax.stop_gradient(fall(nearer)) < depth, far, nearer)

    far: Array = lax.fori_loop(0, _HALVINGS, halve, jnp.full_like(like, _FURTHEST))
    return far


def extents(fall: Callable[[Array], Array], depth: float, like: Array) -> Array:
    """The same below and above 0, for a function that is least there."""
    sign = jnp.stack([-jnp.ones_like(like), jnp.ones_like(like)])
    return extent(lambda x: fall(sign * x), depth, sign)


class Trial(NamedTuple):
    """A function that rises through its root, at some x."""

    value: Array
    slope: Array
    close: Array
    """Whether one more step of Newton's method is enough."""
    error: Array
    """An estimate of the function's own error, which is handed back with the root."""
    follower: Array | None = None
    """Another unknown that was found on the way."""
    follower_slope: Array | None = None


class Root(NamedTuple):
    """Where a search has got to."""

    x: Array
    follower: Array
    error: Array
    """Infinite until the search has ended."""


def root(
    attempt: Callable[[Array, Array], Trial],
    start: Array,
    low: Array,
    high: Array,
    resolution: Array,
    *,
    follower: Array | None = None,
    wanted: Array | bool = True,
) -> Root:
    """Newton's method for x > 0, which halves the bracket in ln x where a step would leave it.

    `attempt` takes x and a guess of the follower. A bracket as narrow as `resolution` is enough.
    Only the last step is differentiated, which gives the implicit derivative.
    """
    State = tuple[Array, Root, Array, Array, Array]

    def step(state: State) -> State:
        turn, found, low, high, done = state
        x, guess = lax.stop_gradient((found.x, found.follower))
        trial = attempt(x, guess)
        low, high = jnp.where(trial.value < 0, x, low), jnp.where(trial.value < 0, high, x)
        move = -trial.value / lax.stop_gradient(trial.slope * x)
        newton = x * jnp.where(move > -0.7, 1 + move, 0.3 * exp(move + 0.7))
        # A halving now and then ends any slow approach.
        inside = (newton > low) & (newton < high) & ((turn < _PATIENCE) | (turn % 2 == 0))
        moved = jnp.where(inside | trial.close, newton, jnp.sqrt(low * high))
        if trial.follower is not None and trial.follower_slope is not None:
            guess = trial.follower + lax.stop_gradient(trial.follower_slope) * (moved - x)
        ended = trial.close | (high - low < resolution)
        error = jnp.where(ended & ~jnp.isnan(trial.value), trial.error, jnp.inf)
        # A row stays as it ended, so that it does not depend on its neighbours.
        fresh = Root(moved, guess, lax.stop_gradient(error))
        kept = jax.tree.map(lambda old, new: jnp.where(done, old, new), found, fresh)
        return turn + 1, kept, low, high, done | ended | jnp.isnan(x)

    start, low, high = jnp.broadcast_arrays(*lax.stop_gradient((start, low, high)))
    done = jnp.broadcast_to(jnp.logical_not(wanted), start.shape)
    inside = jnp.where((start > low) & (start < high), start, jnp.sqrt(low * high))
    first = Root(inside, inside if follower is None else follower, jnp.where(done, 0.0, jnp.inf))
    last: State = lax.while_loop(
        lambda state: (state[0] < _MOST_STEPS) & ~jnp.all(state[-1]),
        step,
        (jnp.asarray(0), first, low, high, done),
    )
    return last[1]
