"""The effective area of an ARF (CAL/GEN/92-002), on the energies of a matrix."""

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.ogip.extensions import Extension
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]


def area_in_bins(arf: Extension, low: Floats, high: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The mean area in cm² in each bin, and whether the bin is made of whole bins of the ARF.

    A matrix's coarse tail has several of the ARF's bins in each of its own.
    """
    area = np.asarray(arf["SPECRESP"], np.float64)
    if (unit := arf.units["SPECRESP"]) and not unit.lower().startswith("cm"):
        area = area * conversion(unit, "cm2", f"the area in {arf}")
    own_low, own_high = arf.kev("ENERG_LO", "ENERG_HI")
    if np.array_equal([own_low, own_high], [low, high]):
        return area, np.ones(len(low), bool)

    order = np.argsort(own_high)[: np.isfinite(own_high).sum()]
    if not len(order):
        return np.zeros(len(low)), np.zeros(len(low), bool)
    own_low, own_high, area = own_low[order], own_high[order], area[order]
    middle = (own_low + own_high) / 2
    last = _nearest(own_high, high)
    first = np.minimum(np.searchsorted(middle, low), last)
    slack = 1e-6 * high + 0.01 * (high - low)
    # Tools disagree on where the lowest bin starts, since it cannot start at 0.
    starts_alike = (np.abs(own_low[first] - low) <= slack) | (last == 0)
    fits = starts_alike & (np.abs(own_high[last] - high) <= slack)

    def total(values: Floats) -> Floats:
        ranges = np.ravel([first, last + 1], order="F")
        return np.add.reduceat(np.append(values, 0), ranges)[::2]

    width = own_high - own_low
    with np.errstate(invalid="ignore"):
        return np.where(first == last, area[first], total(area * width) / total(width)), fits


def _nearest(edges: Floats, energy: Floats) -> NDArray[np.intp]:
    return np.searchsorted((edges[1:] + edges[:-1]) / 2, energy)
