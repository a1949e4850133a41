"""Where an image's pixels lie: its shape, its WCS, and what its planes stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError, ignoring

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord
    from astropy.wcs import WCS

_SAME_PLACE = 0.01
"""In pixels. Headers round their numbers."""
_COMPARED_PLACES = 7
_ENERGY_AXES = {"energy": "E", "energy_true": "ENERGY_TRUE"}


class Bands(TypedDict):
    """The table by which gammapy and Fermi's tools describe a cube's planes."""

    columns: dict[str, list[Any]]
    units: dict[str, str]
    keywords: dict[str, str]


@dataclass(frozen=True, eq=False)
class Geometry:
    """The last two axes of `shape` are y and x. Any before them count the planes."""

    shape: tuple[int, ...]
    wcs: "WCS | None" = None
    bands: Bands | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Geometry":
        from astropy.io.fits import Header

        wcs = read_wcs(Header.fromstring(stored["wcs"], sep="\n")) if stored["wcs"] else None
        return cls(tuple(stored["shape"]), wcs, stored["bands"])

    def to_json(self) -> dict[str, Any]:
        cards = self.wcs and self.wcs.to_header(relax=True).tostring("\n", padding=False)
        return {"shape": self.shape, "wcs": cards, "bands": self.bands}

    @property
    def planes(self) -> int:
        return math.prod(self.shape[:-2])

    @property
    def height(self) -> int:
        return self.shape[-2]

    @property
    def width(self) -> int:
        return self.shape[-1]

    @cached_property
    def sky(self) -> "WCS | None":
        """The WCS of x and y, if they lie on the sky."""
        if self.wcs is None or not self.wcs.has_celestial:
            return None
        if {self.wcs.wcs.lng, self.wcs.wcs.lat} != {0, 1}:
            raise InputError("The sky is not on the first two FITS axes; transpose the cube.")
        return self.wcs if self.wcs.naxis == 2 else self.wcs.sub(2)

    def to_pixels(self, places: "SkyCoord") -> NDArray[np.float64]:
        """x and y from 0, and NaN where the projection has no place."""
        assert self.sky
        with ignoring(Warning):
            pixels = np.array(self.sky.world_to_pixel(places), np.float64)
            if self.sky.has_distortion:
                # Far from the image the inverse of a distortion fails, and may end anywhere.
                missed = self.sky.pixel_to_world(*pixels).separation(places)
                pixels[:, ~(missed < min(self.sky.proj_plane_pixel_scales()))] = np.nan
        return pixels

    def mismatch(self, other: "Geometry") -> str | None:
        """How another grid differs from this one. A single plane may serve for all."""
        if other.shape[-2:] != self.shape[-2:] or other.planes not in (1, self.planes):
            return f"its shape is {other.shape}, not {self.shape}"
        if other.planes > 1 and not _same_planes(self, other):
            return "its planes stand for other values"
        if self.sky is None or other.sky is None or _same_wcs(self.sky, other.sky):
            return None
        steps = (np.linspace(0, size - 1, _COMPARED_PLACES) for size in (self.width, self.height))
        pixels = np.reshape(np.meshgrid(*steps), (2, -1))
        places = self.sky.pixel_to_world(*pixels)
        # The corners of an all-sky image are nowhere.
        shifts = np.hypot(*(other.to_pixels(places) - pixels))[np.isfinite(places.data.lon)]
        if (shifts <= _SAME_PLACE).all():
            return None
        return "its pixels lie elsewhere on the sky"


def _same_wcs(one: "WCS", other: "WCS") -> bool:
    return one is other or (not one.has_distortion and bool(one.wcs.compare(other.wcs)))


def _same_planes(one: Geometry, other: Geometry) -> bool:
    ours, theirs = _plane_values(one), _plane_values(other)
    return all(np.allclose(ours[key], theirs[key], 1e-5, 0) for key in ours.keys() & theirs.keys())


def _plane_values(geometry: Geometry) -> dict[tuple[str, str], Any]:
    """What the planes stand for, by name and unit."""
    if bands := geometry.bands:
        numeric = (n for n in bands["columns"] if n in bands["units"])
        return {(name, bands["units"][name]): bands["columns"][name] for name in numeric}
    if geometry.wcs is None or geometry.wcs.naxis != 3:
        return {}
    axis = geometry.wcs.sub([3])
    values = axis.pixel_to_world_values(np.arange(geometry.planes))
    return {(axis.wcs.ctype[0], str(axis.wcs.cunit[0])): values}


def read_wcs(header: Any) -> "WCS | None":
    """A header's WCS, without any further axes that it leaves unnamed."""
    from astropy.utils.exceptions import AstropyWarning
    from astropy.wcs import WCS

    if not header.get("CTYPE1"):
        return None
    named = header.get("CTYPE3") and "A_ORDER" not in header
    with ignoring(AstropyWarning):
        return WCS(header, naxis=None if named else 2)


def read_bands(hdu: Any) -> Bands:
    """A BANDS, EBOUNDS or ENERGIES extension."""
    plain = [column for column in hdu.columns if hdu.data[column.name].ndim == 1]
    keywords = {key: hdu.header[key] for key in hdu.header if key.startswith(("AXCOLS", "INTERP"))}
    if not keywords:
        edges = hdu.name == "EBOUNDS"
        keywords = {"AXCOLS1": "E_MIN,E_MAX" if edges else plain[0].name, "INTERP1": "log"}
    # An axis of times counts from a reference.
    times = ("MJDREFI", "MJDREFF", "TIMEUNIT", "TIMESYS", "TIMEREF")
    return Bands(
        columns={column.name: hdu.data[column.name].tolist() for column in plain},
        units={column.name: column.unit for column in plain if column.unit},
        keywords=keywords | {key: hdu.header[key] for key in times if key in hdu.header},
    )


def gammapy_bands(geom: Any) -> Bands | None:
    """Those of a gammapy map. Its own table takes longer to make than a small map's analysis."""
    if not len(geom.axes):
        return None
    if not all(axis.name in _ENERGY_AXES and axis.node_type == "edges" for axis in geom.axes):
        return read_bands(geom.to_bands_hdu())
    bands = Bands(columns={}, units={}, keywords={})
    places = np.indices(geom.axes.shape[::-1]).reshape(len(geom.axes), -1)[::-1]
    for number, (axis, place) in enumerate(zip(geom.axes, places, strict=True), 1):
        names = [f"{_ENERGY_AXES[axis.name]}_{end}" for end in ("MIN", "MAX")]
        for step, name in enumerate(names):
            bands["columns"][name] = axis.edges.value[place + step].tolist()
            bands["units"][name] = str(axis.unit)
        bands["keywords"] |= {f"AXCOLS{number}": ",".join(names), f"INTERP{number}": axis.interp}
    return bands
