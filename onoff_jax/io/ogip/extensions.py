"""The extensions of OGIP files: what each holds, and its content as plain arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.fits import open_hdus
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]


class Kind(StrEnum):
    """What an extension holds, as its HDUCLAS1 or HDUCLAS2 says it."""

    SPECTRUM = "SPECTRUM"
    MATRIX = "RSP_MATRIX"
    BOUNDS = "EBOUNDS"
    AREA = "SPECRESP"


_BY_NAME = {kind.value: kind for kind in Kind} | dict.fromkeys(
    ("MATRIX", "SPECRESP MATRIX", "SPECRESP_MATRIX"), Kind.MATRIX
)
_TELLING_COLUMNS = {
    Kind.SPECTRUM: ("COUNTS", "RATE"),
    Kind.MATRIX: ("MATRIX",),
    Kind.BOUNDS: ("E_MIN",),
    Kind.AREA: ("SPECRESP",),
}
_KEYWORDS = {
    Kind.SPECTRUM: "HDUCLAS3 DETCHANS EXPOSURE BACKSCAL AREASCAL BACKSCUP BACKSCDN QUALITY "
    "GROUPING POISSERR BACKFILE RESPFILE ANCRFILE CORRFILE CORRSCAL OBJECT TSTART TSTOP "
    "TG_M TG_PART",
    Kind.MATRIX: "HDUCLAS3 DETCHANS N_GRP F_CHAN N_CHAN TSTART TSTOP RSP_NUM",
    Kind.BOUNDS: "DETCHANS",
    Kind.AREA: "TG_M TG_PART",
}
_NAMING_KEYWORDS = ("EXTNAME", "HDUNAME", "EXTVER", "HDUCLAS1", "HDUCLAS2")


@dataclass(frozen=True, eq=False)
class Extension:
    """A table with the keywords that we use, or one row of a type II table in the same form."""

    path: Path
    number: int
    """Counted from the primary array's 0."""
    kind: Kind
    keywords: Mapping[str, Any]
    columns: Mapping[str, Any]
    units: Mapping[str, str | None]
    first: Mapping[str, int]
    """The TLMIN of the columns of channels that have one."""
    row: int | None = None
    """In a type II table, counted from 1."""

    def __str__(self) -> str:
        return f"{self.path}" if self.row is None else f"{self.path}{{{self.row}}}"

    def __getitem__(self, name: str) -> Any:
        if (value := self.get(name)) is None:
            raise InputError(f"{self} has no {name} in its {self.kind}; make the file again.")
        return value

    def get(self, name: str, default: Any = None) -> Any:
        """A column, or the keyword that the standards allow in place of a constant one."""
        return self.columns.get(name, self.keywords.get(name, default))

    def text(self, name: str) -> str:
        value = self.get(name, "")
        return str(value[0] if np.ndim(value) else value).partition("\0")[0].strip()

    def word(self, name: str) -> str:
        return self.text(name).upper()

    def numbers(self, name: str, size: int, default: float | None = None) -> Floats:
        """`size` values of a column or keyword."""
        try:
            value = self.get(name, default)
            return np.full(size, np.asarray("" if value is None else value, np.float64))
        except ValueError:
            raise InputError(f"{self} gives no number for {name}; correct that.") from None

    def kev(self, low: str, high: str) -> tuple[Floats, Floats]:
        return bins_in_kev([(self[name], self.units.get(name)) for name in (low, high)], self)

    def rows(self) -> list["Extension"]:
        """Each spectrum or area of a type II table. Any other table is one."""
        cells = next(self.columns[n] for n in _TELLING_COLUMNS[self.kind] if n in self.columns)
        if self.kind == Kind.MATRIX or (cells.ndim == 1 and cells.dtype != object):
            return [self]
        return [
            replace(self, columns={name: c[i] for name, c in self.columns.items()}, row=i + 1)
            for i in range(len(cells))
        ]


def bins_in_kev(ends: Sequence[tuple[Any, str | None]], file: object) -> tuple[Floats, Floats]:
    """The lower and upper ends of bins, from two columns with their units, in either order."""

    def kev(values: Any, unit: str | None) -> Floats:
        unit = unit if unit and unit.lower() != "kev" else "keV"
        return np.asarray(values, np.float64) * conversion(unit, "keV", f"the energies in {file}")

    one, other = (kev(*end) for end in ends)
    return np.minimum(one, other), np.maximum(one, other)


def kind_of(hdu: Any) -> Kind | None:
    """What a table holds, by its class or else its name, provided that its columns agree."""
    header = hdu.header
    if header.get("XTENSION") not in ("BINTABLE", "A3DTABLE"):
        return None
    for keyword in ("HDUCLAS1", "HDUCLAS2", "EXTNAME", "HDUNAME"):
        kind = _BY_NAME.get(str(header.get(keyword)).strip().upper())
        if kind and not {*map(str.upper, column_names(hdu))}.isdisjoint(_TELLING_COLUMNS[kind]):
            return kind
    return None


def column_names(hdu: Any) -> list[str]:
    """From the header, since astropy takes far longer to describe the columns."""
    return [hdu.header.get(f"TTYPE{i + 1}", "") for i in range(hdu.header["TFIELDS"])]


def extensions_in(hdus: Any, path: Path, kinds: Collection[Kind]) -> list[Extension]:
    """Those of an open file that are of some kinds."""
    found = ((number, hdu, kind_of(hdu)) for number, hdu in enumerate(hdus))
    return [_load(hdu, path, number, kind, hdus[0]) for number, hdu, kind in found if kind in kinds]


def read_extensions(path: Path, kinds: Collection[Kind]) -> list[Extension]:
    with open_hdus(path) as hdus:
        return extensions_in(hdus, path, kinds)


def _load(hdu: Any, path: Path, number: int, kind: Any, primary: Any) -> Extension:
    header, present = hdu.header, set(hdu.header)
    wanted = (*_NAMING_KEYWORDS, *_KEYWORDS[kind].split())
    keywords = {k: value for k in wanted if k in present and (value := header[k]) not in ("", None)}
    if kind == Kind.SPECTRUM:
        for name in {"OBJECT", "TSTART", "TSTOP"} - set(keywords):
            if name in primary.header and primary.header[name] is not None:
                keywords[name] = primary.header[name]
    columns, units, first = {}, {}, {}
    for i, name in enumerate(map(str.upper, column_names(hdu)), 1):
        unit, least, null = (
            header[key] if (key := f"{prefix}{i}") in present else None
            for prefix in ("TUNIT", "TLMIN", "TNULL")
        )
        cells = np.asarray(hdu.data.field(i - 1))
        # A TDIM of (1) does not make a table one of type II.
        columns[name], units[name] = cells.ravel() if cells.size == len(cells) else cells, unit
        if name in ("CHANNEL", "F_CHAN") and least not in (None, ""):
            first[name] = int(float(least))
        if name == "COUNTS" and isinstance(null, int) and columns[name].dtype != object:
            stored = null * header.get(f"TSCAL{i}", 1) + header.get(f"TZERO{i}", 0)
            columns[name] = np.where(columns[name] == stored, np.nan, columns[name])
    return Extension(path, number, kind, keywords, columns, units, first)
