"""Grids: a kernel gives a few weights for each row, and the host expands them into its points.

Moving a grid, at 4 kB a row, costs more than making it. This way it is made beside its place in
the result. Only the last resorts at few counts give every point themselves.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from onoff_jax.engine import ladders
from onoff_jax.engine.rows import Floats
from onoff_jax.engine.stage import Place, Results, Stage
from onoff_jax.kernels import regimes

POINTS = (16, 2**14)
"""The fewest and the most."""

_CACHED_VALUES = 2**17
# Rows are multiplied in groups so small that OpenBLAS starts no threads to compete with ours.
_PRODUCT_ROWS = 16


@lru_cache(maxsize=4)
def ladder(points: int) -> tuple[Stage, ...]:
    """The stages that fill in the signals and ln p at that many points."""

    def stage(regime: regimes.Regime) -> Stage:
        plain = ladders.stage(regimes.grid, regime)
        if bases := regime.method.grid_bases(points):
            return replace(plain, store=partial(_expand, bases))
        return replace(plain, points=points, store=_join)

    return tuple(map(stage, regimes.GRID_LADDER))


def _matrices(grid: Results, rows: Place) -> tuple[Floats, Floats]:
    """Some rows of a `Grid` as two matrices, for the signals and for ln p."""
    fields = [field[rows] for field in grid[:4]]
    return np.column_stack(fields[:2]), np.column_stack(fields[2:])


def _join(outputs: Sequence[Floats], place: Place, grid: Results) -> None:
    outputs[0][place], outputs[1][place] = _matrices(grid, slice(None))


def _expand(
    bases: Sequence[Floats], outputs: Sequence[Floats], place: Place, grid: Results
) -> None:
    places, sound, points = np.r_[place], np.flatnonzero(grid[-1]), outputs[0].shape[1]
    step = max(_CACHED_VALUES // points, _PRODUCT_ROWS)
    for start in range(0, len(sound), step):
        rows = sound[start : start + step]
        groups = math.ceil(len(rows) / _PRODUCT_ROWS)
        padded = np.resize(rows, groups * _PRODUCT_ROWS)
        for output, weights, basis in zip(outputs, _matrices(grid, padded), bases, strict=True):
            product = weights.reshape(groups, _PRODUCT_ROWS, -1) @ basis
            output[places[rows]] = product.reshape(-1, points)[: len(rows)]
