"""A source as the likelihood sees it: groups of channels, and one matrix for all of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from onoff_jax.errors import InputError
from onoff_jax.spectra.bins import Bins, quadrature
from onoff_jax.spectra.models import Model
from onoff_jax.spectra.observations import Observation, Source
from onoff_jax.sums import sum_measurements

Floats = NDArray[np.float64]
Grouping = Literal["auto", "file", "none"] | int
"""`auto` merges the file's groups until WSTAT is unbiased; a number is the least counts."""

MAX_ELEMENTS = 2**27
"""The matrix is dense."""

_AMPLE_COUNTS = 50


@dataclass(frozen=True, eq=False)
class Folded:
    """Each array but the first two has a row for each group, observation after observation."""

    edges: Floats
    energy: Floats
    matrix: Floats
    """Turns the model's mean in each bin into counts."""
    n_on: Floats
    n_off: Floats
    alpha: Floats
    """0 where the background is known."""
    background: Floats
    """The known background; 0 where it is measured."""
    e_min: Floats
    e_max: Floats
    observation: NDArray[np.intp]
    groups: tuple[NDArray[np.intp], ...]
    """For each observation, the row of each of its channels."""


def check_grouping(grouping: Grouping) -> None:
    if grouping not in ("auto", "file", "none") and not (type(grouping) is int and grouping > 0):
        raise InputError(f"The grouping is {grouping!r}; give auto, file, none or a count.")


def fold(source: Source, grouping: Grouping = "auto") -> Folded:
    """Group a source's channels, and put its responses on one grid of energy."""
    check_grouping(grouping)
    observations = source.observations
    total = sum(float((o.n_on + o.n_off).sum()) for o in observations if o.n_off is not None)
    groups = [_groups(o, grouping, total) for o in observations]
    sizes = [int(group[-1]) + 1 for group in groups]
    matrices = [
        sparse.csr_array((o.exposure, (group, np.arange(len(group)))))
        @ sparse.csr_array(o.response.matrix)
        for o, group in zip(observations, groups, strict=True)
    ]
    edges, energy = _common_bins(observations, matrices, source.name)
    if sum(sizes) * len(energy) > MAX_ELEMENTS:
        raise InputError(
            f"The response of {source.name} has {sum(sizes):,} × {len(energy):,} elements, and "
            f"the limit is {MAX_ELEMENTS:,}; group its channels or narrow the band."
        )
    rows = [
        (matrix @ _membership(o.response.energy_low, o.response.energy_high, energy)).toarray()
        * np.diff(edges)
        for o, matrix in zip(observations, matrices, strict=True)
    ]
    sums = np.hstack([_sums(o, group) for o, group in zip(observations, groups, strict=True)])
    n_on, n_off, alpha, background, e_min, e_max = sums
    firsts = np.cumsum([0, *sizes[:-1]])
    return Folded(
        edges,
        energy,
        np.vstack(rows),
        n_on,
        n_off,
        alpha,
        background,
        e_min,
        e_max,
        observation=np.repeat(np.arange(len(sizes)), sizes),
        groups=tuple(first + group for first, group in zip(firsts, groups, strict=True)),
    )


def signal_counts(folded: Folded, model: Model, values: Mapping[str, ArrayLike]) -> Floats:
    """The model's counts in each group, along a last axis. The parameters broadcast."""
    density = model.means(padded_bins(folded), values)
    return np.asarray(np.maximum(density[..., : len(folded.energy)] @ folded.matrix.T, 0))


def photons_in_bins(
    low: Floats, high: Floats, model: Model, values: Mapping[str, float], power: int = 0
) -> Floats:
    """Photons / (cm² s) in each of some bins, in any order, weighted by E^power."""
    edges, energy = _dividing(np.append(low, high))
    photons = model.means(_with_slivers(edges, energy), values)[: len(energy)] * np.diff(edges)
    return np.asarray(_membership(low, high, energy) @ (photons * energy**power))


def padded_bins(folded: Folded) -> Bins:
    return _with_slivers(folded.edges, folded.energy)


def _with_slivers(edges: Floats, energy: Floats) -> Bins:
    """The bins, with slivers above them so that few sizes are compiled."""
    beyond = edges[-1] * (1 + 1e-6 * np.arange(1, padded(len(energy)) - len(energy) + 1))
    energy = np.append(energy, beyond)
    return Bins._make([np.append(edges, beyond), energy, np.log(energy)])


def padded(size: int) -> int:
    """The next multiple of 64, or for large sizes of a quarter of the power of 2 below."""
    step = max(64, 2 ** int(math.log2(size)) // 4)
    return step * math.ceil(size / step)


def _groups(observation: Observation, grouping: Grouping, total: float) -> NDArray[np.intp]:
    """Each channel's group, counted from 0.

    WSTAT fits a background to each group, which is biased unless the group has many counts. The
    bias falls with their number and adds up over the groups, so brighter spectra need more. On
    and off counts are counted together: a rule on the off counts alone is biased itself, and
    would blur a bright source wherever its background is faint.
    """
    label = np.arange(len(observation.n_on))
    if grouping != "none" and observation.group is not None:
        label = np.cumsum(np.diff(observation.group, prepend=observation.group[0]) != 0)
    counts = observation.n_on + (0 if observation.n_off is None else observation.n_off)
    if isinstance(grouping, int):
        least = float(grouping)
    elif grouping == "auto" and observation.alpha is not None:
        least = min(_AMPLE_COUNTS, math.sqrt(total)) * max(1, float(np.median(observation.alpha)))
    else:
        return label

    running = np.cumsum(np.bincount(label, counts))
    starts = np.zeros(len(running), np.intp)
    end = np.searchsorted(running, max(least, 1))
    # A short remainder joins the last group.
    while end < len(running) and running[-1] - running[end] >= max(least / 2, 1):
        # Neighbours share the empty channels between them. If each group ended at its last count,
        # faint spectra would look too soft.
        starts[(end + 1 + np.searchsorted(running, running[end], "right")) // 2] = 1
        end = np.searchsorted(running, running[end] + max(least, 1))
    return np.cumsum(starts)[label]


def _sums(observation: Observation, group: NDArray[np.intp]) -> Floats:
    """n_on, n_off, alpha, the known background and the two energies of each group."""
    o, zero = observation, np.zeros(group[-1] + 1)
    counts: tuple[NDArray[Any], ...] = np.bincount(group, o.n_on), zero, zero
    if o.n_off is not None and o.alpha is not None:
        counts = sum_measurements(group, o.n_on, o.n_off, o.alpha)
    known = zero if o.background is None else np.bincount(group, o.background)
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    bounds = np.minimum.reduceat(o.e_min, starts), np.maximum.reduceat(o.e_max, starts)
    return np.array([*counts, known, *bounds])


def _common_bins(
    observations: Sequence[Observation], matrices: list[Any], name: str
) -> tuple[Floats, Floats]:
    """Bins that divide those of every response, over the energies that reach a fitted channel."""
    found = []
    for observation, matrix in zip(observations, matrices, strict=True):
        seen = abs(matrix).sum(axis=0) > 0
        found += [observation.response.energy_low[seen], observation.response.energy_high[seen]]
    if len(edges := np.unique(np.concatenate(found))) < 2:
        raise InputError(f"The response of {name} is zero in all fitted channels; check the band.")
    return _dividing(edges)


def _dividing(edges: Floats) -> tuple[Floats, Floats]:
    """A rule on bins that divide all others. Edges that differ by single precision are one."""
    edges = np.unique(edges)
    return quadrature(edges[np.diff(edges, prepend=-np.inf) > 3e-7 * edges])


def _membership(low: Floats, high: Floats, energy: Floats) -> Any:
    """Bins of a response × common bins: 1 where the first holds the second."""
    first, stop = np.searchsorted(energy, [low, high])
    ends = np.cumsum([0, *(stop - first)])
    columns = np.repeat(first - ends[:-1], stop - first) + np.arange(ends[-1])
    return sparse.csr_array((np.ones(ends[-1]), columns, ends), shape=(len(first), len(energy)))
