"""The trials of a map: how often background alone gives a peak of a given Li & Ma significance.

High pixels come in clumps, and the clumps are rare and independent. So a map has

    pixels × tail(z) Φ(−z) / (1 + (z₀/z)³)

peaks above z on average. tail(z) Φ(−z) is the chance of one pixel, which with few counts is far
from normal. The denominator is the mean number of pixels in a clump, with z₀ fitted to simulated
empty tiles of the map itself.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import gammaln, ndtr, xlogy

from onoff_jax.engine.classical import li_ma
from onoff_jax.engine.rows import Floats
from onoff_jax.errors import BadRowsWarning, ignoring
from onoff_jax.sky.inputs import MapInput
from onoff_jax.sky.measurement import Images, Regions
from onoff_jax.sky.sums import PixelCentres
from onoff_jax.status import MAX_COUNT

_STEP = 0.02
_LEVELS = np.arange(2, 8 + _STEP / 2, _STEP)
"""Where the tail is tabulated. Beyond the ends it stays as it is there."""
_POWER = 3
"""Simulations give 2.5 to 3.5 from 3σ to 5σ, for radii of 1 to 10 pixels and any counts."""

_TILE, _MOST_TILES = 384, 12
_PIXELS_PER_APERTURE_PIXEL, _LEAST_PIXELS, _MOST_PIXELS = 25_000, 2**20, 2**24
_PIXELS_AT_ONCE = 2**18
_FITTED_PEAKS, _MOST_CROWDING = 300, 0.15
_TAIL_ROWS, _TAIL_DRAWS = 2048, 128
_PRIOR_COUNTS = 100
_SOURCE = 5.0


@dataclass(frozen=True)
class Trials:
    """The law above, for each pixel of a map."""

    z0: float
    tail: Sequence[float]
    """From 2σ to 8σ, in steps of 0.02."""

    def effective(self, z: ArrayLike, pixels: int) -> Floats:
        """The number of independent normal trials that give as many peaks above z."""
        z = np.maximum(np.nan_to_num(np.asarray(z, np.float64), posinf=np.inf), _LEVELS[0])
        # Whole counts make the chance fall in steps, so it is never interpolated towards the next.
        tail = np.take(self.tail, np.searchsorted(_LEVELS, z, "right") - 1)
        return np.asarray(np.maximum(pixels * tail / (1 + (self.z0 / z) ** _POWER), 1))


class _Tile(NamedTuple):
    """A part of the map without its sources: the expected counts stand in for those seen."""

    images: Images
    centres: PixelCentres
    measurement: dict[str, Floats]
    """At the good pixels."""
    good: Any


def fit_trials(given: MapInput, device: str = "auto") -> Trials | None:
    """Simulate empty tiles of a map. The draws depend on nothing else, so all shards agree."""
    tiles = list(islice(_empty_tiles(given, device), _MOST_TILES))
    if not tiles:
        return None
    rng = np.random.default_rng([int(min(t.measurement["n_on"].sum(), 2**60)) for t in tiles])
    rows = {x: np.concatenate([t.measurement[x] for t in tiles]) for x in tiles[0].measurement}
    chosen = rng.integers(len(rows["n_on"]), size=_TAIL_ROWS)
    tail = _tail({name: values[chosen, None] for name, values in rows.items()}, rng, device)
    z0 = _fit_clumps(tiles, given.regions, rng, device)
    return Trials(round(z0, 4), [float(f"{ratio:.3g}") for ratio in tail])


def _significance(measurement: Mapping[str, Floats], device: str) -> Floats:
    """Li & Ma, or its limit for a known background; −inf for a bad row."""
    with ignoring(BadRowsWarning):
        z = li_ma(**measurement, device=device)
    return np.where(np.isnan(z), -np.inf, z)


def _empty_tiles(given: MapInput, device: str) -> Iterator[_Tile]:
    """Those that have good pixels, in a random order."""
    geometry, regions = given.geometry, given.regions
    side = max(_TILE, 16 * max(regions.on.reach))
    counts = geometry.planes, -(-geometry.height // side), -(-geometry.width // side)
    for index in np.random.default_rng(0).permutation(math.prod(counts)):
        plane, row, column = map(int, np.unravel_index(index, counts))
        top, bottom = (geometry.height * i // counts[1] for i in (row, row + 1))
        left, right = (geometry.width * i // counts[2] for i in (column, column + 1))
        read, first = given.rows(range(plane, plane + 1), range(top, bottom))
        near = slice(max(left - regions.reach[1], 0), right + regions.reach[1])
        images: Images = {role: image[..., near].copy() for role, image in read().items()}
        if not images["area"].any():
            continue
        images = _without_sources(images, regions, device)
        rows = slice(top - first, bottom - first)
        centres = PixelCentres(rows, slice(left - near.start, right - near.start))
        measurement = regions.measure(images, centres)
        if (good := _significance(measurement, device) > -np.inf).any():
            yield _Tile(images, centres, {x: y[good] for x, y in measurement.items()}, good)


def _without_sources(images: Images, regions: Regions, device: str) -> Images:
    """The images with the expected background for counts.

    Its scale is the ring's where that holds many counts, and the whole tile's where it holds few.
    """
    images = {role: x for role, x in images.items() if role not in ("negative", "exposure")}
    if "background" in images:
        return images | {"counts": images["background"]}
    weight = images.get("acceptance", images["area"])
    if regions.ring:
        everywhere = PixelCentres(*(slice(0, size) for size in weight.shape[1:]))
        empty = _significance(regions.measure(images, everywhere), device) < _SOURCE
        empty = empty & (images.get("usable", 1) > 0)
        off = [images["counts"] * empty, weight * empty]
        n_off, weight_off = everywhere.sums(off, regions.ring)
    else:
        n_off, weight_off = off = [images["counts_off"], images["acceptance_off"]]
    usual = (off[0].sum() + 0.5) / (off[1].sum() or weight.sum())
    scale = (n_off + _PRIOR_COUNTS) / (weight_off + _PRIOR_COUNTS / usual)
    expected = {"counts": scale * weight}
    return images | expected | ({} if regions.ring else {"counts_off": scale * weight_off})


def _tail(means: Mapping[str, Floats], rng: np.random.Generator, device: str) -> Floats:
    """How much likelier than a normal variable such pixels are to reach each level.

    Counts are drawn evenly from a wide range and weighted, so 8σ is as sure as 2σ.
    """

    def draw(mean: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        first = np.maximum(np.floor(mean - low), 0)
        span = np.minimum(np.ceil(mean + high), MAX_COUNT) - first + 1
        strata = rng.permuted(np.tile(np.arange(_TAIL_DRAWS), (len(mean), 1)), axis=1)
        counts = first + np.floor(span * (strata + rng.random(mean.shape)) / _TAIL_DRAWS)
        return counts, span * np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))

    on = means["n_on"]
    n_on, weights = draw(on, 3 * np.sqrt(on), 9.5 * np.sqrt(on) + 20)
    drawn = {**means, "n_on": n_on}
    if "n_off" in means:
        # The likeliest way to 8σ takes this many standard deviations from the off counts.
        depth = 3.5 + 8 * np.sqrt(means["alpha"] / (1 + means["alpha"]))
        # The ring's own mean would carry the noise of the background's scale, as a false signal.
        off = on / means["alpha"]
        drawn["n_off"], off_weights = draw(off, depth * np.sqrt(off), 3 * np.sqrt(off) + 2)
        weights = weights * off_weights
    levels = np.searchsorted(_LEVELS, _significance(drawn, device).ravel(), "right")
    chances = np.bincount(levels, weights.ravel() / weights.size, len(_LEVELS) + 1)
    ratios = np.cumsum(chances[::-1])[-2::-1] / ndtr(-_LEVELS)
    # With few counts the ratio swings from count to count, and the last serves for all beyond it.
    return np.append(ratios[:-1], ratios[_LEVELS[-1] - 1 < _LEVELS].max())


def _fit_clumps(
    tiles: Sequence[_Tile], regions: Regions, rng: np.random.Generator, device: str
) -> float:
    """z₀, from the pixels for each peak among the highest few hundred of the simulated ones."""
    wanted = _PIXELS_PER_APERTURE_PIXEL * regions.on.outer.area
    maps = math.ceil(np.clip(wanted, _LEAST_PIXELS, _MOST_PIXELS) / sum(t.good.size for t in tiles))
    # Apertures that are farther apart share no pixel.
    window = [2 * math.ceil(2 * extent) + 1 for extent in regions.on.outer.extent]
    high, peaks = [], []
    for tile in tiles:
        for z in _simulate(tile, regions, maps, rng, device):
            above = z >= _LEVELS[0]
            ranks = np.zeros(z.shape)
            high.append(z[above])
            # Whole counts tie.
            ranks[above] = np.minimum(high[-1], 100) + 1e-7 * rng.random(len(high[-1]))
            peaks.append(z[above & (ranks == ndimage.maximum_filter(ranks, window, axes=(1, 2)))])

    covered = np.mean([np.minimum(window, tile.good.shape[1:]).prod() for tile in tiles])
    windows = maps * sum(tile.good.sum() for tile in tiles) / covered
    heights = np.sort(np.concatenate(peaks))[::-1]
    highest = heights[: min(_FITTED_PEAKS, math.ceil(_MOST_CROWDING * windows))]
    if not len(highest) or not np.isfinite(level := highest[-1]):
        return 0.0
    # A higher peak in its window hides one, as in Matérn's second hard-core process.
    clumps = -windows * math.log1p(-min(np.sum(heights >= level) / windows, 0.9))
    size = sum(np.sum(z >= level) for z in high) / clumps
    return float(level * max(size - 1, 0) ** (1 / _POWER))


def _simulate(
    tile: _Tile, regions: Regions, maps: int, rng: np.random.Generator, device: str
) -> Iterator[Floats]:
    """The significances of so many empty copies of a tile, a few at a time."""
    images, rate = tile.images, tile.images["counts"]
    if "counts_off" in images:
        # How such off counts depend on each other is not known, and the on counts set the clumps.
        images = {"area": images["area"], "background": rate}
    step = max(_PIXELS_AT_ONCE // rate.size, 1)
    for done in range(0, maps, step):
        counts = rng.poisson(np.minimum(rate, MAX_COUNT), (min(step, maps - done), *rate.shape[1:]))
        drawn = regions.measure({**images, "counts": counts.astype(np.float64)}, tile.centres)
        yield np.where(tile.good, _significance(drawn, device), -np.inf)
