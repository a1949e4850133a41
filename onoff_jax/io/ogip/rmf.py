"""The matrices of an RMF (CAL/GEN/92-002), and the one that they make for a spectrum."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.extensions import Extension
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]

MOST_PROBABILITY = 2.0
"""The rows of a redistribution matrix sum to about 1 at most. Well above that, they hold areas."""


class Matrix(NamedTuple):
    energy_low: Floats
    energy_high: Floats
    values: Any
    """Channels × bins, sparse. Those of several extensions stand side by side."""
    peak: float
    """The sum over the channels, in the bins where that is highest but for a tenth."""
    is_finite: bool
    is_declared_full: bool

    @property
    def holds_area(self) -> bool:
        """Names and keywords are often wrong, so they count only where the content is silent."""
        is_probability = 0.3 < self.peak < 1.05
        return self.peak > MOST_PROBABILITY or (self.is_declared_full and not is_probability)


def shares_in_time(parts: Sequence[Extension], spectrum: Extension) -> dict[Extension, float]:
    """The weight of each matrix: 1, or if they are for different times, its share of the time."""
    times = [_interval(part) for part in parts]
    known = {interval for interval in times if interval}
    if len(known) > 1 and not _are_simultaneous(known):
        start, stop = _interval(spectrum) or (0, 0)
        overlap = {(a, b): max(0, min(b, stop) - max(a, start)) for a, b in known}
        covered = sum(overlap.values())
        if None not in times and covered > (stop - start) / 2:
            shares = (overlap[interval] / covered for interval in times if interval)
            return {part: share for part, share in zip(parts, shares, strict=True) if share}
    elif len({part.get("RSP_NUM") for part in parts}) == 1:
        return dict.fromkeys(parts, 1.0)
    raise InputError(
        f"{parts[0]} has {len(parts)} matrices for different times, and TSTART and TSTOP of "
        f"{spectrum} do not choose among them; name one, as FILE{{N}}."
    )


def combine(shares: Sequence[tuple[Extension, float]], channels: int) -> Matrix:
    """The weighted sum of some matrices, each on its own energies."""
    parts = [part for part, _ in shares]
    bins = [part.kev("ENERG_LO", "ENERG_HI") for part in parts]
    matrices = [share * _expand(part, channels) for part, share in shares]
    peaks = list(map(_peak, matrices))
    if all(share == 1 for _, share in shares):
        for i, j in combinations(range(len(parts)), 2):
            if _are_alternatives((matrices[i], matrices[j]), (bins[i], bins[j])):
                raise InputError(
                    f"Extensions {parts[i].number} and {parts[j].number} of {parts[0]} each hold "
                    "a whole response, and do not add up; name one, as FILE{N}."
                )
    values = sparse.hstack(matrices, format="csc") if len(parts) > 1 else matrices[0]
    values.eliminate_zeros()
    low, high = np.hstack(bins)
    peak = sum(peaks) if all(share < 1 for _, share in shares) else max(peaks)
    declared = parts[0].word("HDUCLAS3") == "FULL" or _area_unit(parts[0]) is not None
    return Matrix(low, high, values, peak, bool(np.isfinite(values.data).all()), declared)


def _interval(extension: Extension) -> tuple[float, float] | None:
    """A type II file may give each spectrum's times as TIME and ENDTIME."""
    names = ("TIME", "ENDTIME") if "ENDTIME" in extension.columns else ("TSTART", "TSTOP")
    try:
        return float(extension.get(names[0])), float(extension.get(names[1]))
    except (TypeError, ValueError):
        return None


def _are_simultaneous(intervals: Collection[tuple[float, float]]) -> bool:
    starts, stops = np.transpose(list(intervals))
    return bool(stops.min() - starts.max() > (stops - starts).min() / 2)


def _peak(matrix: Any) -> float:
    sums = matrix.sum(axis=0)
    sums = np.sort(sums[np.isfinite(sums) & (sums > 0)])
    return float(sums[int(0.9 * len(sums))]) if len(sums) else 0.0


def _are_alternatives(matrices: Sequence[Any], bins: Sequence[tuple[Floats, Floats]]) -> bool:
    """Whether two matrices are whole responses, at most of the energies that both cover.

    Probabilities then add up to more than 1. Areas are of like size and go to like channels,
    unlike a core and a tail, or a grating's orders.
    """
    energy, sums, centres = np.mean(bins[0], axis=0), [], []
    for matrix, ends in zip(matrices, bins, strict=True):
        own = np.mean(ends, axis=0)
        order = np.argsort(own)
        weighted = matrix.sum(axis=0), np.arange(matrix.shape[0]) @ matrix
        total, moment = (np.interp(energy, own[order], x[order], 0, 0) for x in weighted)
        sums.append(total)
        centres.append(moment / np.where(total > 0, total, 1))
    less, more = np.sort(sums, axis=0)
    if max(map(_peak, matrices)) <= MOST_PROBABILITY:
        is_whole = less + more > 1.1
    else:
        is_whole = (3 * less > more) & (abs(centres[0] - centres[1]) < 0.1 * matrices[0].shape[0])
    return bool(2 * np.count_nonzero(is_whole & (less > 0)) > np.count_nonzero(less > 0))


def _area_unit(part: Extension) -> str | None:
    unit = (part.units["MATRIX"] or "").replace("**", "").replace("^", "").split()
    return unit[0] if unit and unit[0] in ("m2", "cm2") else None


def _expand(part: Extension, channels: int) -> Any:
    """The matrix, channels × energies, from rows that store only runs of channels."""
    rows = len(part["MATRIX"])
    # A keyword that is off by one only mistakes the last channel's number for their count.
    if (stated := part.numbers("DETCHANS", 1, 0)[0]) and abs(stated - channels) > 1:
        raise InputError(
            f"The matrix of {part} has {stated:g} channels (DETCHANS) and its EBOUNDS "
            f"{channels}; make the file again."
        )
    groups = part.numbers("N_GRP", rows).astype(np.int64)
    starts, lengths = (
        _leading(part, name, groups).astype(np.int64) for name in ("F_CHAN", "N_CHAN")
    )
    if (lengths < 0).any():
        raise InputError(f"N_CHAN in {part} is negative; make the file again.")
    before = np.cumulative_sum(lengths, include_initial=True)
    ends = before[np.cumulative_sum(groups, include_initial=True)]
    data = _leading(part, "MATRIX", np.diff(ends)).astype(np.float64)
    data *= conversion(_area_unit(part) or "cm2", "cm2", f"the matrix in {part}")

    filled = lengths > 0
    least, most = starts[filled].min(initial=1), (starts + lengths - 1)[filled].max(initial=0)
    # Without TLMIN the standard counts from 1, which a matrix that uses channel 0 cannot mean.
    first = part.first.get("F_CHAN", 0 if least == 0 else 1)
    if filled.any() and (starts[filled].min() < first or most >= first + channels):
        raise InputError(
            f"F_CHAN and N_CHAN in {part} do not fit its {channels} channels, "
            f"counted from {first}; check the TLMIN of F_CHAN."
        )
    index = np.repeat(starts - before[:-1] - first, lengths) + np.arange(before[-1])
    return sparse.csc_array((data, index, ends), shape=(channels, rows))


def _leading(part: Extension, name: str, counts: NDArray[np.int64]) -> NDArray[Any]:
    """The first values of each cell, end to end. What follows them is padding."""
    cells = np.asarray(part[name])
    if cells.dtype == object:
        widths = np.fromiter(map(len, cells), np.int64, len(cells))
        values = np.concatenate(cells) if len(cells) else np.empty(0)
    else:
        values = np.ravel(cells) if cells.ndim else np.full(len(counts), cells)
        widths = np.full(len(counts), len(values) // max(1, len(counts)))
    if ((counts < 0) | (counts > widths)).any():
        raise InputError(f"N_GRP or N_CHAN in {part} does not fit its {name}; make the file again.")
    if (counts == widths).all():
        return values
    padding = np.cumsum(widths - counts) - (widths - counts)
    return values[np.repeat(padding, counts) + np.arange(counts.sum())]
