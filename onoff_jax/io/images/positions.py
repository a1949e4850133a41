"""A table of positions, as pixels of an image."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import fspath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.files import open_bytes, reading
from onoff_jax.io.images.geometry import Geometry
from onoff_jax.io.images.image import is_path, split_extension
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import listing, matches, named_column
from onoff_jax.io.tables.opening import open_table
from onoff_jax.io.tables.selection import as_text
from onoff_jax.io.tables.table import TEXT, ArrayCells, Cells, Field, Table, table_in_memory
from onoff_jax.io.units import conversion

_PAIRS = {
    "icrs": (
        "ra,dec ra,de ra,decl ra_deg,dec_deg ra_deg,de_deg raj2000,dej2000 raj2000,decj2000 "
        "ra_icrs,de_icrs ra_icrs,dec_icrs ra2000,dec2000 alpha_j2000,delta_j2000 "
        "right_ascension,declination"
    ),
    "galactic": "glon,glat l,b lii,bii gal_l,gal_b gal_lon,gal_lat glon_deg,glat_deg",
    "pixel": "x,y x_pixel,y_pixel x_pix,y_pix x_centroid,y_centroid x_image,y_image",
}
"""The usual names of the two coordinates in each frame, the likeliest first."""
FRAMES = ("icrs", "fk5", "fk4", "galactic", "pixel")
_FROM_ONE = ("x_image", "y_image")
"""SExtractor counts pixels as FITS does."""
_SEXAGESIMAL = re.compile(
    r"\s*([+\-−]?)(\d+)\s*([:hd° ])\s*(\d+(?:\.\d*)?)(?:[:m'′ ]\s*(\d+(?:\.\d*)?)[s\"″]?|[m'′])?\s*"
)
_FK4 = re.compile(rb"(?i)(RADEC?SYS|frame)\W{1,6}FK4|(EQUINOX|EPOCH)\W{1,30}B?1950")
_MASK = ".mask"


class Located(NamedTuple):
    """Some rows of the table. x and y count from 0, and are NaN for a bad position."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    name: NDArray[np.bytes_] | None
    columns: dict[str, Column]


@dataclass(frozen=True)
class Coordinates:
    """Which columns of a table hold what."""

    source: str
    fields: dict[str, Field]
    pair: tuple[str, str]
    frame: str
    name: str | None
    kept: tuple[str, ...]

    def locate(self, read: Callable[[], Cells], geometry: Geometry) -> Located:
        with reading(self.source):
            cells = read()
            first, second = (self._numbers(cells, name) for name in self.pair)
            columns = {name: self._column(cells, name) for name in self.kept}
            name = None if self.name is None else as_text(self._column(cells, self.name))
        if self.frame == "pixel":
            origin = 1 if matches(self.pair, _FROM_ONE) else 0
            return Located(first - origin, second - origin, name, columns)
        from astropy.coordinates import SkyCoord

        bad = ~(np.isfinite(first) & (np.abs(second) <= 90))
        angles = np.where(bad, 0, first), np.where(bad, 0, second)
        x, y = geometry.to_pixels(SkyCoord(*angles, unit="deg", frame=self.frame))
        x[bad] = y[bad] = np.nan
        return Located(x, y, name, columns)

    def _column(self, cells: Cells, name: str) -> Column:
        column = cells.column(name).map(np.ravel)
        if name + _MASK not in self.fields:
            return Column(column.values, column.mask, self.fields[name].unit)
        mask = column.missing | cells.column(name + _MASK).values
        return Column(column.values, mask, self.fields[name].unit)

    def _numbers(self, cells: Cells, name: str) -> NDArray[np.float64]:
        """A coordinate in degrees or pixels."""
        values, field = np.ravel(cells.numbers(name)), self.fields[name]
        if name + _MASK in self.fields:
            values = np.where(cells.column(name + _MASK).values, np.nan, values)
        if self.frame == "pixel":
            return values
        if field.dtype != TEXT or not (unread := np.flatnonzero(np.isnan(values))).size:
            return values * _degrees(field.unit, name)
        values = values * (_degrees(field.unit, name) if len(unread) < len(values) else 1)
        hours = name == self.pair[0] and self.frame != "galactic"
        text = as_text(self._column(cells, name))[unread].tolist()
        values[unread] = [_sexagesimal(cell.decode(errors="replace"), hours) for cell in text]
        return values


def _degrees(unit: str | None, column: str) -> float:
    """Degrees in one of a column's unit."""
    if not unit or unit.lower() in ("deg", "degree", "degrees"):
        return 1.0
    unit = "hourangle" if unit in ("h", "hr", "hour", "hours") else unit
    return conversion(unit, "deg", f"the column '{column}'")


def _sexagesimal(text: str, hours: bool) -> float:
    """In degrees, or NaN. astropy's parser takes 50 times as long, and fails for a whole column."""
    if not (found := _SEXAGESIMAL.fullmatch(text)):
        return math.nan
    sign, whole, mark, minutes, seconds = found.groups("0")
    value = int(whole) + float(minutes) / 60 + float(seconds) / 3600
    hours = mark == "h" or (hours and mark in ": ")
    if float(minutes) >= 60 or float(seconds) > 60 or (hours and value > 24):
        return math.nan
    return value * (15 if hours else 1) * (-1 if sign in ("-", "−") else 1)


def open_positions(
    source: Any, geometry: Geometry, *, coordinates: str | None, frame: str | None
) -> tuple[Table, Coordinates]:
    """Open a table's file, a table in memory or a SkyCoord, and find the two coordinates."""
    if frame is not None and frame not in FRAMES:
        raise InputError(f"give `frame` as one of {', '.join(FRAMES)}, not {frame!r}")
    named = [name.strip() for name in coordinates.split(",")] if coordinates else []
    if len(named) not in (0, 2):
        raise InputError(f"give `coordinates` as two columns, such as ra,dec, not {coordinates!r}")
    table = _open(source, named) if is_path(source) else _in_memory(source)
    fields = {n: f for n, f in table.fields.items() if not f.fault and math.prod(f.shape) == 1}
    plain = [n for n in fields if not (n.endswith(_MASK) and n.removesuffix(_MASK) in fields)]
    named = [named_column(table.source, plain, name, "coordinates") for name in named]
    frames = ["pixel"] if geometry.sky is None and not named else list(_PAIRS)
    if frame and not named:
        frames = [frame if frame in _PAIRS else "icrs"]
    found = next(_usual_pairs(named or plain, frames), None)
    if named and not (found or frame):
        raise InputError(f"The frame of {listing(named)} is not known; give `frame`.")
    if not (named or found):
        wanted = "x and y, as the image has no WCS" if geometry.sky is None else "ra and dec"
        raise InputError(
            f"{table.source} has no columns such as {wanted}; "
            f"give `coordinates` two of {listing(plain)}."
        )
    first, second, told = found or (*named, "")
    if not frame and told == "icrs" and _mentions_fk4(source, table):
        raise InputError(
            f"The header of {table.source} speaks of FK4 or of an equinox of 1950; "
            "give `frame` as fk4, or as icrs if that is not meant for these columns."
        )
    if (frame := frame or told) != "pixel" and geometry.sky is None:
        raise InputError("The image has no WCS; give the positions in pixels, as x and y.")
    others = [name for name in plain if name not in (first, second)]
    text = (n for n in others if fields[n].dtype == TEXT and not fields[n].numerals)
    name = next(iter(matches(others, ["name"])), None) or next(text, None)
    kept = tuple(column for column in plain if (column, name) != ("name", "name"))
    return table, Coordinates(table.source, fields, (first, second), frame, name, kept)


def _mentions_fk4(source: Any, table: Table) -> bool:
    """FITS headers and astropy's own metadata say so in text, near the start of the file."""
    notes = repr(getattr(source, "meta", "")).encode()
    for file in table.files[:1]:
        with reading(file), open_bytes(file) as content:
            notes = content.read(2**20)
    return bool(_FK4.search(notes))


def _usual_pairs(columns: list[str], frames: list[str]) -> Iterator[tuple[str, str, str]]:
    # astropy writes a column of SkyCoord as two, such as `position.ra` and `position.dec`.
    # A heading may also end in its unit, as `RA (deg)` does.
    bare = {re.sub(r"^\w+\.(?=\w)|\s*[(\[]deg\w*[)\]]$", "", name): name for name in columns[::-1]}
    for frame in frames:
        for pair in _PAIRS[frame].split():
            first, second = (matches(bare, [name]) for name in pair.split(","))
            if first and second:
                yield bare[first[0]], bare[second[0]], frame


def _open(source: Any, named: list[str]) -> Table:
    """Of a file's several tables, that with the coordinates is taken."""
    path, table = split_extension(source)
    name = str(path) if table else fspath(source)
    failure = None
    usual = (pair.split(",") for pairs in _PAIRS.values() for pair in pairs.split())
    for first, second in [named] if named else usual:
        try:
            with reading(name):
                return open_table(name, ReadOptions(n_on=first, n_off=second, table=table))
        except InputError as error:
            if "`table`" not in str(error):
                raise
            failure = error
    raise InputError(
        f"It is not clear which table of {name} has the positions; name it, as in {name}[SOURCES]."
    ) from failure


def _in_memory(source: Any) -> Table:
    if hasattr(source, "transform_to"):
        source = {"": source.ravel()}
    elif isinstance(source, np.ndarray) and source.dtype.names:
        source = {name: source[name] for name in source.dtype.names}
    if not hasattr(source, "keys"):
        raise InputError("give `at` as a table, its file, a SkyCoord, or a dict of columns")
    columns: dict[str, Column] = {}
    for name in list(source.keys()):
        columns |= _columns(str(name), source[name])
    if len({len(column.values) for column in columns.values()}) != 1:
        raise InputError("give `at` as columns of one length")
    return table_in_memory("the table of positions", columns)


def _columns(name: str, values: Any) -> dict[str, Column]:
    if hasattr(values, "transform_to"):
        prefix, sky = f"{name}." if name else "", values.icrs
        return _columns(f"{prefix}ra", sky.ra) | _columns(f"{prefix}dec", sky.dec)
    array = np.atleast_1d(np.asarray(values))
    if array.ndim > 1:
        return {}
    mask = np.asarray(values.isna()) if hasattr(values, "isna") else getattr(values, "mask", None)
    missing = mask if isinstance(mask, np.ndarray) and mask.any() else None
    if array.dtype.kind not in "biufS":
        array = np.strings.encode(array.astype(str), "utf-8")
    unit = str(getattr(values, "unit", None) or "") or None
    column = ArrayCells({name: Column(array, missing)}).column(name)
    return {name: Column(column.values, column.mask, unit)}
