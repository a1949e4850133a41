"""What the studies of whole counts share: Poisson tails, and searches over counts."""

from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.engine.rows import Floats, check_count
from onoff_jax.engine.runner import Block
from onoff_jax.engine.stage import Stage
from onoff_jax.errors import InputError
from onoff_jax.kernels import poisson

Flags = NDArray[np.bool_]

_TAILS = (Stage(poisson.tails),)


def solve(block: Block, ladder: Sequence[Stage], outputs: int, *columns: ArrayLike) -> list[Floats]:
    """A ladder's outputs on the block's device, for any arrays of valid arguments."""
    arrays = np.broadcast_arrays(*(np.asarray(column, np.float64) for column in columns))
    results = [np.full(arrays[0].size, np.nan) for _ in range(outputs)]
    inner = Block(block.start, np.zeros(arrays[0].size, np.uint8), block.device)
    inner.solve(ladder, [array.ravel() for array in arrays], results)
    for result in results:
        result[inner.status != 0] = np.nan
    return [result.reshape(arrays[0].shape) for result in results]


def tails(
    block: Block, count: ArrayLike, mean: ArrayLike, shape: ArrayLike = poisson.KNOWN
) -> list[Floats]:
    """P(n ≤ count) and P(n > count). With a `shape`, the mean follows a gamma law."""
    return solve(block, _TAILS, 2, count, mean, shape)


def first_count(holds: Callable[[Floats], Flags], low: Floats, high: Floats) -> Floats:
    """The least whole number above `low` from which on `holds` is true. It must be at `high`."""
    while np.any(open_ := high - low > 1):
        middle = np.where(open_, np.floor((low + high) / 2), high)
        true = holds(middle) | ~open_
        low, high = np.where(true, low, middle), np.where(true, middle, high)
    return high


def count_range(mean: Floats, depth: float) -> tuple[Floats, Floats]:
    """Counts below and above which a Poisson law has less than exp(−depth), by Bernstein's bound."""
    low = mean - np.sqrt(2 * depth * mean)
    high = mean + depth / 3 + np.sqrt(depth**2 / 9 + 2 * depth * mean)
    return np.maximum(np.floor(low), 0.0), np.ceil(high)


def check_probability(name: str, value: float) -> float:
    """A probability that is neither 0 nor 1."""
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"give {name} as a probability between 0 and 1, not {value!r}")
    return float(value)


def entropy_of(seed: int | None) -> int:
    """A seed that was checked, or a fresh one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    return check_count("seed", seed, 0, 2**128)
