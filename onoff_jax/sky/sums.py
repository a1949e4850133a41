"""Sums of images over a region: about every pixel by FFT, and about positions row by row.

The rounding of either method is relative to the largest value nearby. So an image is summed in
layers of like magnitude, each of whose sums is then known to be zero, whole, or nearly exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from onoff_jax.engine.rows import Floats
from onoff_jax.sky.regions import Circle, Region

_LAYER_RATIO = 2.0**18
_CACHED_CHORDS = 2**15


class Centres(Protocol):
    """Where the regions lie. Images are planes × y × x, and zero beyond their edges."""

    def sums(self, images: Sequence[Floats], region: Region) -> list[Floats]:
        """The sum of each image, none of whose values is negative, about each centre."""

    def values(self, image: NDArray[Any]) -> NDArray[Any]:
        """The pixel at each centre."""


class _Layer(NamedTuple):
    values: Floats
    least: float
    """Of those that are not zero."""
    whole: bool

    def rounded(self, sums: Floats) -> Floats:
        if self.whole:
            return np.asarray(np.abs(np.rint(sums)))
        return np.where(sums < self.least / 2, 0.0, sums)


def _layers(image: Floats) -> Iterator[_Layer]:
    rest = image
    while True:
        floor = rest.max(initial=0) / _LAYER_RATIO
        faint = (rest < floor) & (rest > 0)
        values = np.where(faint, 0.0, rest) if (more := faint.any()) else rest
        yield _Layer(values, floor, np.array_equal(np.rint(values), values))
        if not more:
            return
        rest = rest - values


@dataclass(frozen=True)
class PixelCentres:
    """The centres of a rectangle of pixels."""

    rows: slice
    columns: slice

    def values(self, image: NDArray[Any]) -> NDArray[Any]:
        return image[:, self.rows, self.columns]

    def sums(self, images: Sequence[Floats], region: Region) -> list[Floats]:
        return [self._sum(image, region) for image in images]

    def _sum(self, image: Floats, region: Region) -> Floats:
        near, wanted, shape = [], [], []
        for span, reach in zip((self.rows, self.columns), region.reach, strict=True):
            first = max(span.start - reach, 0)
            near.append(slice(first, span.stop + reach))
            wanted.append(slice(span.start - first, span.stop - first))
        image = image[:, *near]
        for span, reach, size in zip(wanted, region.reach, image.shape[1:], strict=True):
            # Long enough that nothing wraps round into the wanted pixels.
            least = max(span.stop + reach, size + reach - span.start, 2 * reach + 1)
            shape.append(fft.next_fast_len(least, real=True))
        kernel = _transform(region, *shape)

        def convolved(layer: _Layer) -> Floats:
            spectrum = fft.fft(fft.rfft(layer.values, shape[1]), shape[0], 1, overwrite_x=True)
            spectrum *= kernel
            rows = fft.ifft(spectrum, axis=1, overwrite_x=True)[:, wanted[0]]
            return layer.rounded(fft.irfft(rows, shape[1])[..., wanted[1]])

        first_layer, *others = map(convolved, _layers(image))
        return sum(others, first_layer)


@lru_cache(maxsize=4)
def _transform(region: Region, height: int, width: int) -> Floats:
    """Of the region about the origin. It is real, since the region is symmetric."""
    kernel, mask = np.zeros((height, width)), region.mask()
    kernel[: mask.shape[0], : mask.shape[1]] = mask
    return np.array(fft.rfft2(np.roll(kernel, [-x for x in region.reach], (0, 1))).real)


@dataclass(frozen=True)
class PointCentres:
    """Any points on the image. Those that are neighbours in y are best kept together."""

    x: Floats
    y: Floats

    def values(self, image: NDArray[Any]) -> NDArray[Any]:
        return image[:, nearest(self.y), nearest(self.x)]

    def sums(self, images: Sequence[Floats], region: Region) -> list[Floats]:
        layers = [list(_layers(image)) for image in images]
        planes = [plane for each in layers for layer in each for plane in layer.values]
        running = _running_sums(planes, region.reach)
        totals = self._within(running, region.outer, region.reach)
        if region.hole:
            totals -= self._within(running, region.hole, region.reach)
        found = iter(totals.T)
        return [
            np.sum([x.rounded(np.array([next(found) for _ in x.values])) for x in each], axis=0)
            for each in layers
        ]

    def _within(self, running: Floats, circle: Circle, margin: tuple[int, int]) -> Floats:
        """In each row a circle holds one run of pixels, whose sum is a difference of two."""
        reach, width = Region(circle).reach[0], running.shape[1]
        steps, flat = np.arange(-reach, reach + 1.0)[:, None], running.reshape(-1, running.shape[2])
        row = nearest(self.y)
        offset, start = row - self.y, (row + margin[0]) * float(width) + margin[1]
        totals = np.empty((len(row), running.shape[2]))
        count = max(_CACHED_CHORDS // len(steps), 1)
        for part in (slice(i, i + count) for i in range(0, len(row), count)):
            first, end = circle.chord(self.x[part], steps + offset[part])
            starts = steps * width + start[part]
            # An empty run may lie anywhere, even beyond the margin.
            upper, lower = (
                flat.take((column + starts).astype(np.intp), 0, mode="clip")
                for column in (end, first)
            )
            upper -= lower
            upper.sum(axis=0, out=totals[part])
        return totals


def _running_sums(planes: Sequence[Floats], margin: tuple[int, int]) -> Floats:
    """y × x × planes: the sum of a row's pixels before x, with a margin of zeros."""
    (height, width), (rows, columns) = planes[0].shape, margin
    running = np.zeros((height + 2 * rows, width + 2 * columns + 1, len(planes)))
    for index, plane in enumerate(planes):
        inside = running[rows : rows + height, columns + 1 :, index]
        np.cumsum(plane, axis=1, out=inside[:, :width])
        inside[:, width:] = inside[:, width - 1 : width]
    return running


def nearest(coordinate: Floats) -> NDArray[np.intp]:
    """The pixel that holds a coordinate."""
    return np.floor(coordinate + 0.5).astype(np.intp)
