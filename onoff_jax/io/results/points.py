"""The fluxes of a result file, with their energies and times."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.bins import EnergyEdges
from onoff_jax.io.block import Column
from onoff_jax.io.results.reader import Results
from onoff_jax.io.units import Band

MAX_POINTS = 100_000
"""More rows than that are a catalog, and no one source's spectrum or light curve."""


def energy_unit(results: Results) -> str:
    """That in which the user gave the run's energies."""
    options = results.attrs.get("inputs", {}).get("options", {})
    if edges := options.get("energy_edges"):
        return EnergyEdges.parse(edges).unit
    return Band.parse(options["energy"]).unit if options.get("energy") else "keV"


class Points(NamedTuple):
    """The good rows of one source, each with its place among the times and the bands."""

    columns: dict[str, Column]
    """Of all rows."""
    rows: NDArray[np.intp]
    bands: NDArray[np.float64]
    """Bands × 2, in keV; 0 where that is unknown."""
    band: NDArray[np.intp]
    times: NDArray[np.float64]
    """Bins × 2, as MJD. A spectrum has one bin, which is NaN if its time is unknown."""
    time: NDArray[np.intp]

    @classmethod
    def of(cls, results: Results) -> "Points | None":
        """None unless the rows are flux points or a light curve."""
        is_scaled = "mode_flux" in results or "mode_rate" in results
        if results.kind != "catalog" or not is_scaled or len(results) > MAX_POINTS:
            return None
        columns = results.with_input()
        rows = np.flatnonzero(columns["status"].values == 0)

        def pairs(unit: str, *names: str) -> Any:
            if not all(name in columns and columns[name].unit == unit for name in names):
                return np.full((len(rows), 2), np.nan)
            ends = (np.where(columns[n].missing, np.nan, columns[n].values)[rows] for n in names)
            return np.transpose(list(ends))

        # A name tells sources apart, unless it is only that of a row's file.
        is_by_file = results.attrs.get("inputs", {}).get("columns", {}).get("name") == "file"
        labels = ["object"] if is_by_file and "object" in columns else ["object", "name"]
        sources = (np.unique(columns[name].values[rows]) for name in labels if name in columns)
        if not len(rows) or any(len(distinct) > 1 for distinct in sources):
            return None
        spans, bands = pairs("d", "time_min", "time_max"), pairs("keV", "e_min", "e_max")
        flux = results.attrs.get("inputs", {}).get("options", {}).get("flux")
        if flux and "dnde" not in results:
            bands[:] = Band.parse(flux["band"])[:2]
        times, time = _time_bins(spans)
        distinct, band = np.unique(np.nan_to_num(bands), axis=0, return_inverse=True)
        is_grid = len(np.unique([time, band], axis=1).T) == len(rows)
        if not is_grid or (len(times) == 1 and "dnde" not in results):
            return None
        return cls(columns, rows, distinct, band, times, time)

    @property
    def is_light_curve(self) -> bool:
        return len(self.times) > 1


def _time_bins(spans: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Rows whose times overlap share a bin: a band may lack some of its runs."""
    if np.isnan(spans).any():
        return np.full((1, 2), np.nan), np.zeros(len(spans), np.intp)
    order = np.argsort(spans[:, 0], kind="stable")
    start, stop = spans[order].T
    middle = (start + stop) / 2
    is_first = np.append(True, middle[1:] > np.maximum.accumulate(stop)[:-1])
    firsts, time = np.flatnonzero(is_first), np.empty(len(spans), np.intp)
    time[order] = np.cumsum(is_first) - 1
    return np.transpose([start[firsts], np.maximum.reduceat(stop, firsts)]), time
