"""What the studies of true rates share: their way through the engine, and searches over counts."""

import math
from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.engine import devices
from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats, Rows, row_status, status_of, warn_of_bad_rows
from onoff_jax.engine.runner import empty, evaluate, in_blocks
from onoff_jax.errors import InputError, check_count
from onoff_jax.kernels.declaration import Input, Statistic
from onoff_jax.kernels.posterior.shape import KNOWN
from onoff_jax.kernels.statistics import poisson
from onoff_jax.kernels.statistics.inputs import MEASUREMENT
from onoff_jax.status import MAX_COUNT, Status

Flags = NDArray[np.bool_]
Index = NDArray[np.intp]


def for_good_rows(
    function: Callable[..., Sequence[Floats]],
    rows: Rows,
    outputs: int,
    device: str,
    largest_mean: Callable[..., Floats] = lambda signal, background, *_: background,
    most_rows: int = 2**10,
    checked: Sequence[Input] = MEASUREMENT,
) -> list[Floats]:
    """`function(device, *columns)` of the valid rows of signal, background, alpha and any more.

    A row is bad if `largest_mean(*columns)` is past the domain, or if an output is NaN. The
    function gets `most_rows` at a time. The first three columns have the domains of `checked`.
    """
    targets = devices.find(device)
    results, codes = empty((outputs, rows.size)), np.empty(rows.size, np.uint8)
    # A row is a whole sum or search, so even a few are worth sharing among the cores.
    block = min(max(math.ceil(rows.size / 4), 16), most_rows)

    @np.errstate(all="ignore")
    def work(span: slice) -> None:
        columns, found = rows[span], results[:, span]
        status = status_of(checked, columns[:3])
        status[(status == 0) & np.isnan(np.stack(columns)).any(axis=0)] = Status.MISSING
        status[(status == 0) & (largest_mean(*columns) > MAX_COUNT)] = Status.COUNT_TOO_LARGE
        if (good := status == 0).any():
            target = targets[span.start // block % len(targets)]
            found[:, good] = function(target, *(column[good] for column in columns))
            status[good & np.isnan(found).any(axis=0)] = Status.NOT_CONVERGED
        found[:, status != 0], codes[span] = np.nan, status

    in_blocks(work, rows.size, block, devices.threads(targets))
    warn_of_bad_rows(codes.reshape(rows.shape))
    return [result.reshape(rows.shape) for result in results]


def good_rows(rows: Rows) -> tuple[Flags, list[Floats]]:
    """Which rows are valid, and their columns, with a warning. A fourth column is an exposure."""
    columns = rows[:]
    status = row_status(*columns[:3])
    for exposure in columns[3:]:
        status[(status == 0) & np.isnan(exposure)] = Status.MISSING
        status[(status == 0) & ((exposure <= 0) | np.isinf(exposure))] = Status.BAD_ARGUMENT
    good = status == 0
    if not good.any():
        cause = f"; in the first, {Status(status[0]).message}" if rows.size else ""
        raise InputError(f"give at least one good row{cause}")
    warn_of_bad_rows(status.reshape(rows.shape))
    return good, [column[good] for column in columns]


def solve(device: Device, statistic: Statistic, **inputs: ArrayLike) -> list[Floats]:
    """A statistic's outputs on one device: NaN for a bad row, without a warning."""
    return list(evaluate([statistic], Rows(**inputs), [device], in_thread=True).values())[:-1]


def tails(
    device: Device, count: ArrayLike, mean: ArrayLike, shape: ArrayLike = KNOWN
) -> list[Floats]:
    """P(n ≤ count) and P(n > count). With a `shape`, the mean follows a gamma law."""
    return solve(device, poisson.TAILS, count=count, mean=mean, shape=shape)


def probability(device: Device, count: ArrayLike, mean: ArrayLike) -> Floats:
    """The Poisson probability of a count."""
    return solve(device, poisson.PROBABILITY, count=count, mean=mean)[0]


def first_true(
    holds: Callable[[Index, Floats], Flags],
    guess: Floats,
    *,
    step: ArrayLike = 1.0,
    least: ArrayLike = 0.0,
    most: ArrayLike = 4 * MAX_COUNT,
) -> Floats:
    """For each guess, the whole number from which on `holds(rows, numbers)`; `most` + 1 if none.

    The search strides away from the guess, doubling its step, and then bisects. So a good guess
    costs two evaluations.
    """
    low, high, stride = (
        np.array(np.broadcast_to(x, guess.shape), np.float64)
        for x in (np.asarray(least) - 1, np.asarray(most) + 1, np.ceil(np.asarray(step)))
    )
    trial = np.clip(np.ceil(guess), low + 1, high - 1)
    rows = np.flatnonzero(high - low > 1)
    while len(rows):
        at = trial[rows]
        true = holds(rows, at)
        below, above = np.where(true, low[rows], at), np.where(true, at, high[rows])
        middle = np.floor((below + above) / 2)
        trial[rows] = np.where(
            true, np.maximum(at - stride[rows], middle), np.minimum(at + stride[rows], middle)
        )
        low[rows], high[rows] = below, above
        stride[rows] *= 2
        rows = rows[above - below > 1]
    return high


def count_range(mean: Floats, depth: float | Floats) -> tuple[Floats, Floats]:
    """Counts beyond each of which a Poisson law has less than exp(−depth), by Bernstein's bound."""
    low = mean - np.sqrt(2 * depth * mean)
    high = mean + depth / 3 + np.sqrt(depth**2 / 9 + 2 * depth * mean)
    return np.maximum(np.floor(low), 0.0), np.ceil(high)


def check_probability(name: str, value: float) -> float:
    """A probability that is neither 0 nor 1."""
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"give {name} as a probability between 0 and 1, not {value!r}")
    return float(value)


def check_probabilities(name: str, values: Floats) -> None:
    """The same for every row. NaN is left to make a bad row."""
    if np.any(outside := (values <= 0) | (values >= 1)):
        check_probability(name, float(values[outside][0]))


def entropy_of(seed: int | None) -> int:
    """A seed that was checked, or a fresh one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**53))
    return check_count("seed", seed, 0, 2**128)
