"""Exact probabilities that a statistic of the two counts reaches a threshold.

A statistic that grows with n_on reaches it from a critical count on, so the double sum is

    Σₘ P(n_off = m) P(n_on ≥ critical(m)).

If it also falls with n_off, the two counts can change places, and the sum runs over the narrower.
"""

from collections.abc import Callable, Iterator

import numpy as np

from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats
from onoff_jax.studies.counts import Flags, Index, count_range, first_true, probability, tails

Statistic = Callable[..., Floats]
"""From the device, n_on, n_off, alpha, and any further conditions of a row."""

_TERMS_AT_ONCE = 2**19
_FIRST_DEPTH, _SPARE_DEPTH, _UNDERFLOW = 42.0, 24.0, 740.0
_COARSE = 32


def chance_of_reaching(
    device: Device,
    statistic: Statistic,
    threshold: Floats,
    mu_on: Floats,
    mu_off: Floats,
    alpha: Floats,
    *others: Floats,
    falls_with_off: Flags | bool = False,
    rare: bool = True,
) -> Floats:
    """P(statistic ≥ threshold) for each row.

    What is left out is below 1e-18, and with `rare` also below 1e-10 of the result.
    """
    chance = np.empty(len(alpha))
    over_on, test = falls_with_off & (mu_on < mu_off), (threshold, alpha, *others)
    for swapped in (False, True):
        rows = np.flatnonzero(over_on == swapped)
        columns = [x[rows] for x in (*(mu_off, mu_on)[:: -1 if swapped else 1], *test)]
        found = _sum(device, statistic, swapped, np.full(len(rows), _FIRST_DEPTH), *columns)
        # A rare outcome lies further out in the tails.
        depth = np.minimum(_SPARE_DEPTH - np.log(found), _UNDERFLOW)
        far = rare & (depth > _FIRST_DEPTH)
        found[far] = _sum(device, statistic, swapped, depth[far], *(x[far] for x in columns))
        chance[rows] = found
    return np.minimum(chance, 1.0)


def chance_over_known(
    device: Device, statistic: Statistic, threshold: Floats, mu_on: Floats, *conditions: Floats
) -> Floats:
    """The same without an off count. The statistic takes n_on, the background, and any more."""
    failed = np.zeros(len(mu_on), bool)

    def holds(at: Index, n_on: Floats) -> Flags:
        value = statistic(device, n_on, *(x[at] for x in conditions))
        failed[at] |= np.isnan(value)
        return np.asarray(value >= threshold[at])

    critical = first_true(holds, conditions[0], step=2 * np.sqrt(conditions[0] + 1))
    return np.where(failed, np.nan, tails(device, critical - 1, mu_on)[1])


def _sum(
    device: Device,
    statistic: Statistic,
    swapped: bool,
    depth: Floats,
    outer_mean: Floats,
    inner_mean: Floats,
    *conditions: Floats,
) -> Floats:
    """The sum over n_off, or over n_on if `swapped`."""
    total = np.zeros(len(depth))
    # Rows with the same test share their critical counts.
    tests, test = np.unique(np.stack(conditions), axis=1, return_inverse=True)
    for rows, count in _terms(*count_range(outer_mean, depth)):
        keys, where = np.unique(test.ravel()[rows] << 40 | count.astype(int), return_inverse=True)
        outer = (keys & (2**40 - 1)).astype(np.float64)
        critical = _critical(device, statistic, swapped, outer, *tests[:, keys >> 40])
        tail = tails(device, critical[where] - 1, inner_mean[rows])[0 if swapped else 1]
        total += np.bincount(rows, probability(device, count, outer_mean[rows]) * tail, len(total))
    return total


def _terms(low: Floats, high: Floats) -> Iterator[tuple[Index, Floats]]:
    """Every row's counts from `low` to `high`, beside the row's number, in bounded batches."""
    ends = np.cumsum(high - low + 1).astype(int)
    for start in range(0, ends.max(initial=0), _TERMS_AT_ONCE):
        position = np.arange(start, min(start + _TERMS_AT_ONCE, ends[-1]))
        rows = np.searchsorted(ends, position, side="right")
        yield rows, high[rows] - (ends[rows] - 1 - position)


def _critical(
    device: Device,
    statistic: Statistic,
    swapped: bool,
    outer: Floats,
    threshold: Floats,
    alpha: Floats,
    *others: Floats,
) -> Floats:
    """The least n_on that reaches the threshold, or if `swapped` the least n_off that does not."""
    failed = np.zeros(len(outer), bool)

    def search(terms: Index, guess: Floats, step: Floats | float) -> Floats:
        def holds(rows: Index, inner: Floats) -> Flags:
            at = terms[rows]
            counts = (outer[at], inner) if swapped else (inner, outer[at])
            value = statistic(device, *counts, *(x[at] for x in (alpha, *others)))
            failed[at] |= np.isnan(value)
            return np.asarray((value >= threshold[at]) != swapped)

        return first_true(holds, guess, step=step)

    # The critical count is smooth in the other one, so a few searches give guesses for the rest.
    breaks = (np.diff(outer) != 1) | (np.diff([threshold, alpha, *others]) != 0).any(axis=0)
    every = np.arange(len(outer))
    ends = np.append(True, breaks) | np.append(breaks, True)
    coarse = np.flatnonzero(ends | (every % _COARSE == 0))
    ratio = 1 / alpha[coarse] if swapped else alpha[coarse]
    even = ratio * outer[coarse]
    known = search(coarse, even, 2 * np.sqrt((even + ratio) * (1 + ratio)))
    critical = search(every, np.interp(every, coarse, known), 1.0)
    return np.where(failed, np.nan, critical)
