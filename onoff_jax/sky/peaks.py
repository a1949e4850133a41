"""The separate peaks of a map, and its significances away from them."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import ndtr

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError, check_count
from onoff_jax.io.block import Column
from onoff_jax.io.results.reader import as_table, pixel_columns
from onoff_jax.sky.view import Band, MapSource, MapView
from onoff_jax.studies.summary import after_trials

if TYPE_CHECKING:
    from astropy.table import Table

FALSE_ALARM = 0.05
"""A peak is significant if no more than this share of empty maps have one as high."""
_SPARE_PEAKS = 10
"""So many are held for each one that is wanted, since some turn out to be one."""


class Peaks(NamedTuple):
    """All by Li & Ma's significance."""

    table: "Table"
    """Each peak's place, `after_trials` in sigma, `p_value` after trials, and its row."""
    significant: int
    """How many peaks reach `threshold`."""
    threshold: float
    """What 5% of empty maps reach somewhere."""
    trials: float
    """The number of independent trials that this corresponds to."""
    mean: float
    width: float
    pixels: int
    """Those behind `mean` and `width`, whose apertures overlap none that reaches `threshold`."""


def find_peaks(results: MapSource, *, top: int = 10, trials: float | None = None) -> Peaks:
    """All significant peaks, the highest first, and others until there are `top`.

    Peaks are separate if their apertures do not overlap. `trials` is a number of independent
    trials to take in place of the simulated ones.
    """
    check_count("top", top, 0, 10**7)
    if trials is not None and not trials >= 1:
        raise InputError(f"give `trials` as 1 or more, not {trials!r}")
    view = MapView(results)
    law, geometry = view.trials, view.geometry

    def effective(z: Any) -> Any:
        return trials or law.effective(z, view.pixels)

    levels = np.arange(0, 12, 0.005)
    common = ndtr(-after_trials(levels, effective(levels))) > FALSE_ALARM
    threshold = float(levels[1:][common[:-1]][-1])
    near, apart = ([math.ceil(n * x - 1e-6) for x in view.aperture.extent] for n in (1, 2))
    index, height, moments = np.empty(0, np.intp), np.empty(0), np.zeros(3)
    for plane in range(geometry.planes):
        for band in view.bands("li_ma", plane, margin=2 * apart[0]):
            z = np.where(np.isnan(band.values), -np.inf, band.values)
            y, x = _local_maxima(band._replace(values=z), near)
            first = (plane * geometry.height + band.first) * geometry.width
            index = np.concatenate([index, first + y * geometry.width + x])
            height = np.concatenate([height, z[y, x]])
            kept = _SPARE_PEAKS * top + np.count_nonzero(height >= threshold)
            order = np.argsort(-height, kind="stable")[:kept]
            index, height = index[order], height[order]
            away = z[band.own][~_dilated(z >= threshold, apart)[band.own]]
            away = away[np.isfinite(away)]
            moments += len(away), away.sum(), np.square(away).sum()

    separate = _separate(view, index)
    significant = int(np.count_nonzero(height[separate] >= threshold))
    chosen = np.flatnonzero(separate)[: max(top, significant)]
    table = _table(view, index[chosen], after_trials(height[chosen], effective(height[chosen])))
    chance = -np.expm1(effective(table["li_ma"]) * np.log1p(-ndtr(-np.asarray(table["li_ma"]))))
    table.add_column(chance, table.colnames.index("after_trials") + 1, "p_value")
    with np.errstate(invalid="ignore"):
        mean, square = moments[1:] / moments[0]
    width, count = float(np.sqrt(np.maximum(square - mean**2, 0))), float(effective(threshold))
    return Peaks(table, significant, threshold, count, float(mean), width, int(moments[0]))


def _dilated(mask: NDArray[np.bool_], reach: list[int]) -> NDArray[np.bool_]:
    return ndimage.maximum_filter(mask, [2 * x + 1 for x in reach]) if mask.any() else mask


def _local_maxima(band: Band, reach: list[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """y and x of the excesses that none nearby exceeds. Of a plateau, the middle is taken."""
    z = band.values
    highest = (z > 0) & (z == ndimage.maximum_filter(z, [2 * x + 1 for x in reach]))
    y, x = np.nonzero(highest)
    label = ndimage.label(highest, np.ones((3, 3)))[0][y, x] - 1
    sizes = np.bincount(label)
    offsets = (each - (np.bincount(label, each) / sizes)[label] for each in (y, x))
    middle = np.lexsort((np.hypot(*offsets), label))[np.cumsum(sizes) - sizes]
    middle = middle[(y[middle] >= band.own.start) & (y[middle] < band.own.stop)]
    return y[middle], x[middle]


def _separate(view: MapView, index: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which pixels have no earlier one within two radii."""
    geometry = view.geometry
    plane, y, x = np.unravel_index(index, (geometry.planes, geometry.height, geometry.width))
    in_radii = np.column_stack([x, y]) @ np.linalg.cholesky(view.aperture.matrix)
    pairs = KDTree(np.column_stack([in_radii, 3 * plane])).query_pairs(2, output_type="ndarray")
    return np.isin(np.arange(len(index)), pairs[:, 1], invert=True)


def _table(view: MapView, index: NDArray[np.intp], significance: Floats) -> "Table":
    columns = pixel_columns(view.geometry.shape, index)
    if sky := view.geometry.sky:
        world = sky.pixel_to_world_values(columns["x_pixel"].values, columns["y_pixel"].values)
        for axis in (sky.wcs.lng, sky.wcs.lat):
            columns[sky.wcs.ctype[axis][:4].strip("-").lower()] = Column(world[axis], unit="deg")
    columns["after_trials"] = Column(significance)
    for name, values in view.rows(index).items():
        columns[name] = Column(values, unit=view.units.get(name))
    return as_table(columns, {})
