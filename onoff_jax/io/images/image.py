"""An image or cube, in a FITS file or in memory, that is read some rows at a time."""

import gzip
import hashlib
import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError, ignoring
from onoff_jax.io.files import is_gzipped, reading
from onoff_jax.io.fits import find_extension, open_hdus
from onoff_jax.io.images.geometry import Geometry, gammapy_bands, read_bands, read_wcs
from onoff_jax.io.tables.columns import listing
from onoff_jax.io.tables.opening import is_fits

_MOST_UNPACKED = 2**31
_EXTENSIONS = {
    "counts": ("COUNTS",),
    "background": ("BACKGROUND", "BKG"),
    "acceptance": ("ACCEPTANCE", "BACKGROUND"),
    "usable": ("USABLE", "MASK"),
    "exposure": ("EXPOSURE", "EXPMAP"),
}
"""The names that tell which of a file's images is meant, the likeliest first."""


class Extension(NamedTuple):
    """Pixels that stay in their file."""

    path: Path
    number: int

    def read(self, planes: range, rows: slice) -> NDArray[np.float64]:
        with open_hdus(self.path) as hdus:
            hdu = hdus[self.number]
            places = (map(int, np.unravel_index(plane, hdu.shape[:-2])) for plane in planes)
            blank = _blank(hdu.header)
            return _floats(np.array([hdu.section[*place, rows] for place in places]), blank)


@dataclass(frozen=True, eq=False)
class Image:
    source: str
    """What messages call it."""
    geometry: Geometry
    pixels: NDArray[Any] | Extension
    unit: str | None = None
    path: Path | None = None
    blank: float | None = None
    """The whole number that marks a missing pixel."""

    def rows(self, planes: range, rows: slice) -> Callable[[], NDArray[np.float64]]:
        """What reads some rows of some planes, with NaN where a pixel is missing.

        It can be pickled, and holds no more than those rows. A single plane serves for all.
        """
        planes = planes if self.geometry.planes > 1 else range(1)
        if isinstance(self.pixels, Extension):
            return partial(self.pixels.read, planes, rows)
        cube = self.pixels.reshape(-1, *self.geometry.shape[-2:])
        return partial(_floats, cube[planes.start : planes.stop, rows], self.blank)

    def read(self) -> NDArray[np.float64]:
        """All of it, as planes × y × x."""
        return self.rows(range(self.geometry.planes), slice(None))()

    def identity(self) -> str:
        """What tells this image from others, apart from a file's contents."""
        if self.path or isinstance(self.pixels, Extension):
            return Path(self.source).name
        digest = hashlib.sha256(np.ascontiguousarray(self.pixels).data)
        digest.update(repr((self.pixels.dtype, self.unit, self.geometry.to_json())).encode())
        return digest.hexdigest()


def _floats(stored: NDArray[Any], blank: float | None) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        values = stored.astype(np.float64)
    if blank is not None and stored.dtype.kind in "iu":
        values[stored == blank] = np.nan
    return values


def _blank(header: Any) -> float | None:
    """astropy leaves the missing pixels of unsigned integers as they are."""
    return header["BLANK"] + header.get("BZERO", 0) if "BLANK" in header else None


def is_path(source: object) -> bool:
    return isinstance(source, str | PathLike)


def split_extension(source: str | PathLike[str]) -> tuple[Path, str | None]:
    """The file and the extension in a name such as `image.fits[COUNTS]`."""
    name = fspath(source)
    if (found := re.fullmatch(r"(.+)\[([^]]+)\]", name)) and not Path(name).exists():
        return Path(found[1]).absolute(), found[2]
    return Path(name).absolute(), None


@contextmanager
def open_fits(path: Path) -> Iterator[Any]:
    """The HDUs of a file. A gzipped one is unpacked into memory, since it has no index."""
    from astropy.io.fits import HDUList
    from astropy.utils.exceptions import AstropyWarning

    with reading(path):
        if not is_fits(path):
            raise InputError(f"{path} is not a FITS file; give an image as FITS.")
        if not is_gzipped(path):
            with open_hdus(path) as hdus:
                yield hdus
            return
        # A mask or a sparse image unpacks to 1,000 times its size, so no ratio can be a limit.
        with gzip.open(path) as packed, io.BytesIO() as unpacked:
            while unpacked.write(packed.read(2**22)):
                if unpacked.tell() > _MOST_UNPACKED:
                    raise InputError(f"{path} unpacks to over 2 GiB; unpack it with gunzip first.")
            content = unpacked.getvalue()
        with ignoring(AstropyWarning):
            yield HDUList.fromstring(content)


def open_image(source: Any, role: str) -> Image:
    """A FITS file, an astropy HDU or NDData, a gammapy map or an array, as the image of a role."""
    if not is_path(source):
        return _from_object(source, role)
    path, extension = split_extension(source)
    with open_fits(path) as hdus:
        return choose_image(hdus, path, extension, role)


def _is_image(hdu: Any) -> bool:
    return bool(hdu.is_image and len(hdu.shape) > 1 and math.prod(hdu.shape))


def choose_image(hdus: Any, path: Path | None, extension: str | None, role: str) -> Image:
    """The image that is named, or that of the role, or the primary or only one."""
    source = path or "The HDUList"
    images = list(filter(_is_image, hdus))
    if not images:
        raise InputError(
            f"{source} holds no image; bin an event list or a HEALPix map into an image first."
        )
    if extension:
        chosen = [hdu for hdu in images if hdu is find_extension(hdus, extension)]
    else:
        chosen = [hdu for name in _EXTENSIONS[role] for hdu in images if hdu.name == name]
        chosen += images[:1] if len(images) == 1 or images[0] is hdus[0] else []
    if not chosen:
        names = [hdu.name or str(hdus.index_of(hdu)) for hdu in images]
        raise InputError(
            f"{source} holds the images {listing(names)}; "
            f"choose one for the {role}, as in {path or 'hdus'}[{names[0]}]."
        )
    return from_hdu(hdus, chosen[0], path)


def from_hdu(hdus: Any, hdu: Any, path: Path | None) -> Image:
    """An extension of an open file."""
    header, number = hdu.header, hdus.index_of(hdu)
    tables = header.get("BANDSHDU"), "EBOUNDS", "ENERGIES"
    table = next((hdus[name] for name in tables if name and name in hdus), None)
    described = table is not None and len(table.data) == math.prod(hdu.shape[:-2])
    bands = read_bands(table) if described and len(hdu.shape) > 2 else None
    geometry = Geometry(tuple(hdu.shape), read_wcs(header), bands)
    source = f"{path or ''}[{hdu.name or number},{hdu.ver}]".replace(",1]", "]")
    source = source if number or not path else str(path)
    unit, blank = str(header.get("BUNIT", "")).strip() or None, _blank(header)
    pixels = Extension(path, number) if path and not is_gzipped(path) else hdu.data
    return Image(source, geometry, pixels, unit, path, blank)


def _from_object(source: Any, role: str) -> Image:
    name = f"the {role} image"
    if hasattr(source, "index_of"):
        return choose_image(source, None, None, role)
    wcs, bands, unit, values = None, None, getattr(source, "unit", None), source
    if hasattr(source, "geom"):
        if source.geom.is_hpx or source.geom.is_region:
            raise InputError(f"give {name} as a map with a WCS, not as HEALPix or a region")
        wcs, values = source.geom.wcs, source.data
        bands = gammapy_bands(source.geom)
    elif hasattr(source, "is_image"):
        wcs, values, unit = read_wcs(source.header), source.data, source.header.get("BUNIT")
    elif hasattr(source, "wcs"):
        wcs, values = source.wcs, source.data
    pixels, mask = np.asarray(values), getattr(source, "mask", None)
    if pixels.dtype.kind not in "biuf" or pixels.ndim < 2 or not pixels.size:
        raise InputError(f"give {name} as a FITS file, or as numbers on two or more axes")
    if isinstance(mask, np.ndarray) and mask.any():
        pixels = np.where(mask, np.nan, pixels)
    return Image(name, Geometry(pixels.shape, wcs, bands), pixels, str(unit or "") or None)
