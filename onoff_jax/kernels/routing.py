"""Rows through a statistic's regimes, inside JAX, so that none pays for a method it does not need.

`begin` checks and prepares all rows. `advance` lists those that wait for one regime, and goes
through as many tiles as they fill: gather, solve, scatter. A row that does not converge then waits
for the next regime that suits it. Inputs are flat arrays of one length, or scalars for all rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.declaration import Regime, Solved, Statistic, faults
from onoff_jax.kernels.tiling import Tiling
from onoff_jax.status import Status

WAITING = 255
"""While a row waits for regime k, its status is this less k."""
_PREPARED = 1024
"""The tile of rows that are only checked and prepared."""


class Results(NamedTuple):
    """A statistic's outputs, and each row's status."""

    values: tuple[Array, ...]
    status: Array


class Progress(NamedTuple):
    """A statistic's rows on their way."""

    arguments: tuple[Any, ...]
    """What `prepare` made of the inputs."""
    values: tuple[Array, ...]
    """NaN until a row has converged."""
    status: Array


def solve(statistic: Statistic, tiling: Tiling, *inputs: Array) -> Results:
    """The outputs and the status of every row."""
    progress = begin(statistic, tiling, inputs)
    for regime in routed(statistic):
        progress = Progress(progress.arguments, *advance(statistic, regime, tiling, *progress))
    return Results(progress.values, progress.status)


def routed(statistic: Statistic) -> range:
    """The regimes that `advance` runs. A first one that suits all rows is part of `begin`."""
    return range(0 if statistic.regimes[0].suits else 1, len(statistic.regimes))


def begin(
    statistic: Statistic, tiling: Tiling, inputs: Sequence[Array], count: Array | None = None
) -> Progress:
    """Check and prepare the rows. With a `count`, the tiles after that many rows are skipped."""
    size = max(len(x) for x in inputs if x.ndim)
    first, later = statistic.regimes[0], routed(statistic)
    tile = tiling.tile(first.tile if later.start else _PREPARED, size, cheap=True)

    @jax.jit
    def start(*given: Array) -> tuple[Any, Solved | None, Array]:
        arguments = statistic.prepare(*given)
        solved = first.solve(*arguments) if later.start else None
        status = _status(statistic, later.start, arguments, solved)
        if statistic.too_large:
            status = jnp.where(statistic.too_large(*given), int(Status.COUNT_TOO_LARGE), status)
        if statistic.inseparable:
            status = jnp.where(statistic.inseparable(*given), int(Status.BAD_SHARE), status)
        for cause, bad in faults(statistic.inputs, given):
            status = jnp.where(bad, int(cause), status)
        return arguments if later else (), solved, status.astype(jnp.uint8)

    def take(first_row: Array | int) -> list[Array]:
        return [lax.dynamic_slice_in_dim(x, first_row, tile) if x.ndim else x for x in inputs]

    def one_tile(first_row: Array | int) -> Progress:
        arguments, solved, status = tiling.fuse(start)(*take(first_row))
        return Progress(arguments, _outputs(first, solved, status) if solved else (), status)

    def fill(turn: Array, whole: Progress) -> Progress:
        # A last tile that would overhang moves back, and repeats some rows.
        def put(column: Array, part: Array) -> Array:
            if not part.ndim:
                return part
            return lax.dynamic_update_slice_in_dim(column, part, turn * tile, axis=0)

        filled: Progress = jax.tree.map(put, whole, one_tile(turn * tile))
        return filled

    if tile == size:
        progress = one_tile(0)
    else:
        shapes = jax.eval_shape(one_tile, 0)
        empty = jax.tree.map(
            lambda x: lax.full_like(x, 0, shape=(size, *x.shape[1:])[: x.ndim]), shapes
        )
        progress = lax.fori_loop(0, -(-(size if count is None else count) // tile), fill, empty)
    shapes = [(size, *output.solved_shape) for output in statistic.outputs]
    blank = tuple(lax.full_like(inputs[0], jnp.nan, shape=shape) for shape in shapes)
    return progress._replace(values=progress.values or blank)


def advance(
    statistic: Statistic,
    index: int,
    tiling: Tiling,
    arguments: tuple[Any, ...],
    values: tuple[Array, ...],
    status: Array,
) -> Results:
    """The values and the status, after one regime has taken the rows that wait for it."""
    regime, size = statistic.regimes[index], len(status)
    tile = tiling.tile(regime.tile, size)
    places, count = tiling.list_rows(status == WAITING - index)

    def attempt(*rows: Any) -> tuple[Solved, Array]:
        solved = regime.solve(*rows)
        return solved, _status(statistic, index + 1, rows, solved).astype(jnp.uint8)

    def fill(turn: Array, whole: Any) -> Any:
        # The last tile is filled up with its last row, whose further results are dropped.
        rank = turn * tile + jnp.arange(tile, dtype=jnp.int32)
        source = _gather(jnp.minimum(rank, count - 1), places)
        target = jnp.where(rank < count, source, size + rank)
        solved, fresh = tiling.fuse(attempt)(*jax.tree.map(partial(_gather, source), arguments))

        def scatter(column: Array, part: Array) -> Array:
            return column.at[target].set(
                part, mode="drop", unique_indices=True, wrap_negative_indices=False
            )

        return jax.tree.map(scatter, whole, (_outputs(regime, solved, fresh), fresh))

    return Results(*lax.fori_loop(jnp.int32(0), -(-count // tile), fill, (values, status)))


def _gather(places: Array, column: Array) -> Array:
    if not column.ndim:
        return column
    return column.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _status(statistic: Statistic, first: int, arguments: Any, solved: Solved | None) -> Array:
    """Good where converged, and otherwise waiting for the first suitable regime from `first` on."""
    status = jnp.asarray(int(Status.NOT_CONVERGED))
    for index in reversed(range(first, len(statistic.regimes))):
        suits = statistic.regimes[index].suits
        status = jnp.where(suits(*arguments) if suits else True, WAITING - index, status)
    return jnp.where(solved.converged, int(Status.GOOD), status) if solved else status


def _outputs(regime: Regime, solved: Solved, status: Array) -> tuple[Array, ...]:
    good = status == int(Status.GOOD)
    values = tuple(jnp.where(good, value, jnp.nan) for value in solved.values)
    return regime.expand(*values) if regime.expand else values
