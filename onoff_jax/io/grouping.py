"""Summing the observations of each source."""

from collections.abc import Iterable

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.block import Block, Column, concatenate
from onoff_jax.io.sums import sum_measurements

MAX_GROUPS = 2_000_000
"""The sums are held in memory."""

OBSERVATIONS = "observations"


def sum_by_name(blocks: Iterable[Block]) -> Block:
    """One row for each name, in order of first appearance, with its number of observations."""
    sums: list[Block] = []
    for block in blocks:
        ones = {OBSERVATIONS: Column(np.ones(len(block), np.int64))}
        sums.append(_sum(Block(**block.columns(), extra=ones)))
        # Merging only when the new sums outnumber the old keeps the total work linear.
        if sum(map(len, sums[1:])) >= len(sums[0]):
            sums = [_sum(concatenate(sums))]
    return _sum(concatenate(sums))


def _sum(block: Block) -> Block:
    assert block.name is not None
    names, first, group = np.unique(block.name, return_index=True, return_inverse=True)
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"--group-by finds more than {MAX_GROUPS:,} groups, which is its limit; "
            "split the catalog by source."
        )
    order = np.argsort(first)
    group = np.argsort(order)[group]
    weight = block.extra[OBSERVATIONS].values
    # Rows without a name belong to no one source, so their sum means nothing.
    n_on = np.where(block.name == b"", np.nan, block.n_on)
    exposure = block.exposure
    if exposure is not None:
        exposure = np.bincount(group, np.where(exposure >= 0, exposure, np.nan)).astype(float)
    return Block(
        *sum_measurements(group, n_on, block.n_off, block.alpha, weight),
        name=names[order],
        exposure=exposure,
        extra={OBSERVATIONS: Column(np.bincount(group, weight).astype(np.int64))},
    )
