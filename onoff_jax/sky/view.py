"""A finished map, whether in memory or in a result file, read a band of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import Results, read_results
from onoff_jax.sky.regions import Circle
from onoff_jax.sky.result import MapResult
from onoff_jax.sky.trials import Trials

MapSource = MapResult | Results | str | Path

_BAND_PIXELS = 2**21


class Band(NamedTuple):
    """Some rows of a plane, with a margin of rows where the plane has them."""

    values: Floats
    first: int
    """The row of the plane at which `values` start."""
    own: slice
    """The rows of `values` that are not margin."""


class MapView:
    """What peaks and figures need of a map."""

    def __init__(self, source: MapSource) -> None:
        self._map = found = read_results(source) if isinstance(source, str | Path) else source
        if isinstance(found, MapResult):
            self.aperture, self.units, self.columns = (
                found.aperture,
                found.units,
                [*found.columns()],
            )
            self.pixels = int(np.count_nonzero(found.status == 0))
            self.geometry = found.geometry
        elif isinstance(found, Results) and found.kind == "map":
            self.geometry, tally = found.whole_map(), found.attrs["tally"]
            self.aperture = Circle(*found.attrs["map"]["aperture"])
            self.units, self.columns = found.attrs["units"], [*found.columns]
            self.pixels = tally["rows"] - sum(tally["bad"].values())
        else:
            raise InputError("give a map from `analyze_map`, or a result file made by `onoff map`")

    @property
    def trials(self) -> Trials:
        found = self._map
        return found.trials if isinstance(found, MapResult) else Trials(**found.attrs["trials"])

    def rows(self, index: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        """All columns at some pixels, which are counted through the whole array."""
        if isinstance(self._map, MapResult):
            return {name: values[index] for name, values in self._map.columns().items()}
        records = self._map.read(index)
        return {name: records[name] for name in self.columns}

    def bands(self, column: str, plane: int, *, margin: int = 0, unit: int = 1) -> Iterator[Band]:
        """A column of one plane. All bands but the last have a multiple of `unit` rows."""
        height, width = self.geometry.height, self.geometry.width
        step = unit * max(_BAND_PIXELS // width // unit, 4 * margin // unit, 1)
        for top in range(0, height, step):
            first, end = max(top - margin, 0), min(top + step + margin, height)
            span = slice((plane * height + first) * width, (plane * height + end) * width)
            if isinstance(self._map, MapResult):
                values = getattr(self._map, column).reshape(-1)[span]
            else:
                values = self._map.read_column(column, span)
            own = slice(top - first, min(top + step, height) - first)
            yield Band(values.reshape(-1, width).astype(np.float64), first, own)
