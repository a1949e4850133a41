"""Summing the observations of each source."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import FAULT, Block, Column
from onoff_jax.io.text_size import concatenate_values
from onoff_jax.sums import Floats, Sums

MAX_GROUPS = 2_000_000
"""The sums are held in memory."""

OBSERVATIONS = "observations"


class _Groups(NamedTuple):
    name: NDArray[np.bytes_]
    sums: Sums
    observations: NDArray[np.int64]
    exposure: Floats | None


def sum_by_name(blocks: Iterable[Block]) -> Block:
    """One row for each name, in order of first appearance, with its number of observations.

    A row that has a fault adds nothing.
    """
    held: list[_Groups] = []
    for block in blocks:
        held.append(_merge([_each_row(block)]))
        # Merging only when the new sums outnumber the old keeps the total work linear.
        if sum(len(groups.name) for groups in held[1:]) >= len(held[0].name):
            held = [_merge(held)]
    groups = _merge(held)
    extra, is_empty = {OBSERVATIONS: Column(groups.observations)}, groups.observations == 0
    if is_empty.any():
        extra[FAULT] = Column(
            np.where(is_empty, b"None of its spectra can be used.", b""), ~is_empty
        )
    n_on, n_off, alpha = (np.where(is_empty, np.nan, x) for x in groups.sums.measurement())
    return Block(n_on, n_off, alpha, groups.name, groups.exposure, extra)


def _each_row(block: Block) -> _Groups:
    assert block.name is not None
    # Rows without a name belong to no one source, so their sum means nothing.
    n_on = np.where(block.name == b"", np.nan, block.n_on)
    exposure = block.exposure
    if exposure is not None:
        exposure = np.where(exposure >= 0, exposure, np.nan)
    sums = Sums.of(n_on, block.n_off, block.alpha)
    counted = np.ones(len(block), bool)
    if FAULT in block.extra:
        counted = block.extra[FAULT].missing
        nothing = Sums.of(*np.array([[0], [0], [np.finfo(float).tiny]]))
        sums = Sums(*(np.where(counted, *pair) for pair in zip(sums, nothing, strict=True)))
        exposure = None if exposure is None else np.where(counted, exposure, 0)
    return _Groups(block.name, sums, counted.astype(np.int64), exposure)


def _merge(parts: Sequence[_Groups]) -> _Groups:
    name, sums, observations, exposure = zip(*parts, strict=True)
    names, first, group = np.unique(
        concatenate_values(name), return_index=True, return_inverse=True
    )
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"`group_by` finds more than {MAX_GROUPS:,} groups, which is its limit; "
            "split the catalog by source."
        )
    order = np.argsort(first)
    group = np.argsort(order)[group]
    return _Groups(
        names[order],
        Sums(*map(np.concatenate, zip(*sums, strict=True))).add(group),
        np.bincount(group, np.concatenate(observations)).astype(np.int64),
        None if exposure[0] is None else np.bincount(group, np.concatenate(exposure)).astype(float),
    )
