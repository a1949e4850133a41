"""Summing the observations of each source."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.bins import TimeBins
from onoff_jax.io.block import BAND, FAULT, SHARES, Block, Column
from onoff_jax.io.text_size import concatenate_values
from onoff_jax.sums import Floats, Sums, with_shared_background

MAX_GROUPS = 2_000_000
"""The sums are held in memory."""

OBSERVATIONS = "observations"
BACKGROUND_ID = "background id"
"""A column that is the same in the rows whose off counts are the same events."""
SPANS = {BAND: np.fmin, "e_ref": np.fmin, "dnde_per_flux": np.fmin}
SPANS |= {"e_min": np.fmin, "e_max": np.fmax, "time_min": np.fmin, "time_max": np.fmax}
"""The columns of spectra and light curves that a sum keeps, each with how it joins them."""
_SEPARATOR = b"\x1f"


class _Groups(NamedTuple):
    name: NDArray[np.bytes_]
    sums: Sums
    observations: NDArray[np.int64]
    totals: dict[str, Floats]
    """Plain sums: the exposure, and the source's shares with their weight."""
    is_known: bool
    """Whether the background is."""
    spans: dict[str, Column]


def sum_by_name(blocks: Iterable[Block], time_bins: TimeBins | None = None) -> Block:
    """One row for each name, in order of first appearance, with its number of observations.

    Bands and time bins stay apart. A row that has a fault adds nothing.
    """
    held: list[_Groups] = []
    for block in blocks:
        held.append(_merge([_each_row(_with_bins_in_names(block, time_bins))]))
        # Merging only when the new sums outnumber the old keeps the total work linear.
        if sum(len(groups.name) for groups in held[1:]) >= len(held[0].name):
            held = [_merge(held)]
    groups = _merge(held)
    extra, is_empty = {OBSERVATIONS: Column(groups.observations)}, groups.observations == 0
    if is_empty.any():
        extra[FAULT] = Column(
            np.where(is_empty, b"None of its spectra can be used.", b""), ~is_empty
        )
    measured = {name: np.where(is_empty, np.nan, x) for name, x in _measurement(groups).items()}
    extra |= groups.spans
    if BAND in extra:
        extra[BAND] = Column(extra[BAND].values.astype(np.int64))
    is_binned = (time_bins or BAND in extra) and len(groups.name)
    name = np.strings.rpartition(groups.name, _SEPARATOR)[0] if is_binned else groups.name
    return Block(**measured, name=name, exposure=groups.totals.get("exposure"), extra=extra)


def _with_bins_in_names(block: Block, time_bins: TimeBins | None) -> Block:
    """The rows that have a band and a time bin, where there are such, with those in their names."""
    numbers = {name: _floats(block.extra[name]) for name in SPANS if name in block.extra}
    bins = [numbers[BAND]] if BAND in numbers else []
    bins += [time_bins.holding(numbers["time_min"], numbers["time_max"])] if time_bins else []
    if not bins:
        return block
    is_inside = np.isfinite(np.sum(bins, axis=0))
    block = block.take(is_inside)
    assert block.name is not None
    name = block.name + _SEPARATOR
    for index in bins:
        name = name + index[is_inside].astype(np.int64).astype("S") + b" "
    return replace(block, name=name)


def _floats(column: Column) -> Floats:
    return np.where(column.missing, np.nan, column.values)


def _each_row(block: Block) -> _Groups:
    assert block.name is not None
    # Rows without a name belong to no one source, so their sum means nothing.
    n_on = np.where(block.name == b"", np.nan, block.n_on)
    sums, totals, ones = Sums.of(n_on, *_independent(block)), {}, np.ones(len(block))
    if block.exposure is not None:
        totals["exposure"] = np.where(block.exposure >= 0, block.exposure, np.nan)
    alpha = ones if block.alpha is None else block.alpha
    totals |= _weighted_shares(block, alpha, totals.get("exposure", ones))
    counted = np.ones(len(block), bool)
    if FAULT in block.extra:
        counted = block.extra[FAULT].missing
        nothing = Sums.of(*np.array([[0], [0], [np.finfo(float).tiny]]))
        sums = Sums(*(np.where(counted, *pair) for pair in zip(sums, nothing, strict=True)))
        totals = {name: np.where(counted, x, 0) for name, x in totals.items()}
    # A run that adds nothing to a band does not lengthen its time.
    spans = {
        name: Column(np.where(counted | (name[:4] != "time"), _floats(it), np.nan), unit=it.unit)
        for name, it in block.extra.items()
        if name in SPANS
    }
    is_known = block.background is not None
    return _Groups(block.name, sums, counted.astype(np.int64), totals, is_known, spans)


def _weighted_shares(block: Block, alpha: Floats, weight: Floats) -> dict[str, Floats]:
    """What a steady source adds to the on counts and to the background. A bad row gives NaN."""
    shares = {name: x for name, x in block.measurement().items() if name in SHARES}
    if not shares:
        return {}
    f, g = shares.get("containment", 1.0), shares.get("leakage", 0.0)
    with np.errstate(invalid="ignore", over="ignore"):
        weight = np.where((f <= 1) & (g >= 0) & (g <= 1) & (f > alpha * g), weight, np.nan)
        terms = {"containment": weight * f, "leakage": weight * alpha * g}
    return {name: terms[name] for name in shares} | {"weight": weight}


def _measurement(groups: _Groups) -> dict[str, Any]:
    n_on, n_off, alpha = groups.sums.measurement()
    if groups.is_known:
        measured = {"n_on": n_on, "background": groups.sums.background}
    else:
        measured = {"n_on": n_on, "n_off": n_off, "alpha": alpha}
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, scale in zip(SHARES, (np.ones_like(alpha), alpha), strict=True):
            if name in groups.totals:
                measured[name] = groups.totals[name] / (groups.totals["weight"] * scale)
    return measured


def _independent(block: Block) -> tuple[Floats, Floats]:
    """n_off and alpha, allowing for the spectra of a group that have the same background."""
    # Known backgrounds add up as off counts with an alpha of 1 do.
    if block.background is not None:
        return block.background, np.ones(len(block))
    _, n_off, alpha = block.on_off()
    if (column := block.extra.get(BACKGROUND_ID)) is None or block.name is None:
        return n_off, alpha
    label = np.where(column.missing, -1 - np.arange(len(block)), column.values)
    _, shared = np.unique(np.rec.fromarrays([block.name, label]), return_inverse=True)
    return with_shared_background(shared, n_off, alpha)


def _merge(parts: Sequence[_Groups]) -> _Groups:
    name, sums, observations, totals, is_known, spans = zip(*parts, strict=True)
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

    def joined(key: str) -> Column:
        values = np.full(len(names), np.nan)
        SPANS[key].at(values, group, np.concatenate([each[key].values for each in spans]))
        return Column(values, unit=spans[0][key].unit)

    return _Groups(
        names[order],
        Sums(*map(np.concatenate, zip(*sums, strict=True))).add(group),
        np.bincount(group, np.concatenate(observations)).astype(np.int64),
        {
            key: np.bincount(group, np.concatenate([each[key] for each in totals])).astype(float)
            for key in totals[0]
        },
        is_known[0],
        {key: joined(key) for key in spans[0]},
    )
