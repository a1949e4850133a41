"""A map as FITS: an image extension for each column, as DS9 and gammapy's `Map.read` take it."""

import io
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from onoff_jax import __version__
from onoff_jax.io.atomic import check_room
from onoff_jax.io.images.geometry import Bands, Geometry
from onoff_jax.io.results.export.fits import KEYWORDS, RECORD_BYTES, as_ascii, fits_unit
from onoff_jax.io.results.reader import Results

if TYPE_CHECKING:
    from astropy.io.fits import HDUList

_KEYWORDS = KEYWORDS | {"radius": "RADIUS", "ring": "RING", "index": "INDEX"}
_BANDS = "BANDS"


def image_hdus(
    images: Mapping[str, NDArray[Any]], geometry: Geometry, attributes: Mapping[str, Any]
) -> "HDUList":
    """Images of this geometry, described by a result file's attributes."""
    from astropy.io import fits

    settings, hdus = attributes["settings"], fits.HDUList([fits.PrimaryHDU()])
    hdus[0].header.update({word: settings[x] for x, word in _KEYWORDS.items() if x in settings})
    version = attributes["versions"]["onoff-jax"] if "versions" in attributes else __version__
    hdus[0].header["CREATOR"] = f"onoff-jax {version}"
    shared = geometry.wcs.to_header(relax=True) if geometry.wcs else fits.Header()
    bands = _bands(geometry)
    if bands:
        shared["BANDSHDU"] = _BANDS
    for name, values in images.items():
        hdus.append(hdu := fits.ImageHDU(values, shared, name.upper()))
        if unit := fits_unit(attributes["units"].get(name)):
            hdu.header["BUNIT"] = unit
        hdu.header["COMMENT"] = as_ascii(attributes["columns"].get(name, name))
    if bands:
        from astropy.table import Table

        table = Table(bands["columns"], units=bands["units"], meta=bands["keywords"])
        hdus.append(fits.BinTableHDU(table, name=_BANDS))
    return hdus


def _bands(geometry: Geometry) -> Bands | None:
    """gammapy reads no cube without such a table. The WCS has the values, if there are any."""
    if geometry.bands or len(geometry.shape) == 2:
        return geometry.bands
    shape = geometry.shape[-3::-1]
    places = np.unravel_index(np.arange(geometry.planes), shape, order="F")
    names = ["PLANE"] if len(shape) == 1 else [f"AXIS{i + 3}" for i in range(len(shape))]
    columns = {
        name: place.astype(float).tolist() for name, place in zip(names, places, strict=True)
    }
    keywords = {f"AXCOLS{i + 1}": name for i, name in enumerate(names)}
    return Bands(columns=columns, units={}, keywords=keywords)


def write_images(results: Results, stream: BinaryIO) -> None:
    """Lay out all extensions, and fill them in one pass over the rows."""
    geometry, record = results.whole_map(), results.read(slice(0)).dtype
    check_room(stream.name, len(results) * record.itemsize)
    empty = {x: np.broadcast_to(record[x].type(0), geometry.shape) for x in results.columns}
    places = {}
    for hdu in image_hdus(empty, geometry, results.attrs):
        if hdu.name == _BANDS:
            stream.write(_extension_bytes(hdu))
            continue
        stream.write(hdu.header.tostring().encode("ascii"))
        places[hdu.name.lower()] = stream.tell()
        stream.seek(math.ceil(hdu.size / RECORD_BYTES) * RECORD_BYTES, 1)
    stream.truncate()
    for records in results.blocks():
        for name in results.columns:
            stream.seek(places[name])
            places[name] += stream.write(records[name].astype(record[name].newbyteorder(">")).data)


def _extension_bytes(hdu: Any) -> bytes:
    from astropy.io import fits

    hdu.writeto(file := io.BytesIO())
    return file.getvalue()[len(fits.PrimaryHDU().header.tostring()) :]
