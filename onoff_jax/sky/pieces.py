"""A map as strips of pixels, and a table of positions as parts, whose reading makes the sums."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.engine import devices
from onoff_jax.engine.rows import Floats
from onoff_jax.engine.runner import in_blocks
from onoff_jax.io.block import Column
from onoff_jax.io.files import reading
from onoff_jax.io.images.positions import Coordinates
from onoff_jax.io.tables.table import Cells, Table
from onoff_jax.sky.inputs import MapInput
from onoff_jax.sky.measurement import Images, Regions
from onoff_jax.sky.sums import PixelCentres, PointCentres, nearest

_MOST_THREADS = 8
_CELL_PIXELS = 32
_BAND_PIXELS = 2**18
"""Positions are summed in bands of the image of about this size."""


@dataclass(frozen=True)
class Measured:
    """Consecutive rows, with what the analysis needs."""

    measurement: dict[str, Floats]
    labels: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The name and the pixel of each position."""
    input: dict[str, Column] = field(default_factory=dict)

    def cut(self, start: Fraction, stop: Fraction) -> "Measured":
        rows = len(self.measurement["n_on"])
        take = itemgetter(slice(math.ceil(start * rows), math.ceil(stop * rows)))
        return Measured(
            {name: take(values) for name, values in self.measurement.items()},
            {name: take(values) for name, values in self.labels.items()},
            {name: column.map(take) for name, column in self.input.items()},
        )


@dataclass(frozen=True)
class Strip:
    """Whole rows of one plane, or whole planes."""

    images: Callable[[], Images]
    regions: Regions
    centres: PixelCentres
    rows: int

    def read(self) -> Measured:
        found = self.regions.measure(self.images(), self.centres)
        return Measured({name: values.ravel() for name, values in found.items()})


def strips(given: MapInput, most_rows: int) -> Iterator[Strip]:
    """All pixels in the order of the array, at most so many at a time, or one row of them."""
    geometry = given.geometry
    height = min(max(most_rows // geometry.width, 1), geometry.height)
    depth = max(most_rows // (geometry.width * geometry.height), 1)
    for plane in range(0, geometry.planes, depth):
        planes = range(plane, min(plane + depth, geometry.planes))
        for top in range(0, geometry.height, height):
            rows = range(top, min(top + height, geometry.height))
            read, first = given.rows(planes, rows)
            centres = PixelCentres(slice(top - first, rows.stop - first), slice(0, geometry.width))
            yield Strip(read, given.regions, centres, len(planes) * len(rows) * geometry.width)


@dataclass(frozen=True)
class Positions:
    """Some rows of a table of positions. In a cube each gives a row for every plane."""

    given: MapInput
    coordinates: Coordinates
    cells: Callable[[], Cells]
    rows: int

    def read(self) -> Measured:
        geometry = self.given.geometry
        x, y, name, columns = self.coordinates.locate(self.cells, geometry)
        labels: dict[str, NDArray[Any]] = {} if name is None else {"name": name}
        labels |= {"x_pixel": x, "y_pixel": y}
        if geometry.planes > 1:
            again = itemgetter(np.arange(len(x)).repeat(geometry.planes))
            labels = {key: again(values) for key, values in labels.items()}
            labels["plane"] = np.tile(np.arange(geometry.planes), len(x))
            columns = {key: column.map(again) for key, column in columns.items()}
        return Measured(_measure_at(self.given, x, y), labels, columns)


def parts(
    given: MapInput, table: Table, coordinates: Coordinates, most_rows: int
) -> Iterator[Positions]:
    planes = given.geometry.planes
    with reading(table.source):
        for part in table.parts(max(most_rows // planes, 1)):
            yield Positions(given, coordinates, part.read, part.rows * planes)


def _measure_at(given: MapInput, x: Floats, y: Floats) -> dict[str, Floats]:
    """The measurement of each position in each plane; NaN for one that is off the image."""
    geometry = given.geometry
    found = {name: np.full((len(x), geometry.planes), np.nan) for name in given.columns}
    on_image = (x >= -0.5) & (x < geometry.width - 0.5) & (y >= -0.5) & (y < geometry.height - 0.5)
    order = np.flatnonzero(on_image)
    row = nearest(y[order])
    order = order[_order(row)]
    starts = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=geometry.height))])

    def measure(band: slice) -> None:
        if not len(own := order[starts[band.start] : starts[band.stop]]):
            return
        top, bottom = nearest(y[own[[0, -1]]])
        # Neighbours read the same pixels while those are in the cache.
        own = own[_order(nearest(x[own]) // _CELL_PIXELS)]
        for plane in range(geometry.planes):
            read, first = given.rows(range(plane, plane + 1), range(top, bottom + 1))
            measured = given.regions.measure(read(), PointCentres(x[own], y[own] - first))
            for name, values in measured.items():
                found[name][own, plane] = values[0]

    cores = devices.cores()
    height = min(_BAND_PIXELS // geometry.width, geometry.height // (2 * cores))
    height = max(height, 4 * given.regions.reach[0], 1)
    in_blocks(measure, geometry.height, height, min(cores, _MOST_THREADS))
    return {name: values.ravel() for name, values in found.items()}


def _order(places: NDArray[np.intp]) -> NDArray[np.intp]:
    """NumPy sorts integers of up to 16 bits by their digits, in linear time."""
    return np.argsort(places.astype(np.min_scalar_type(places.max(initial=0))), kind="stable")
