"""FITS tables. astropy reads the headers; rows are read directly, to keep memory bounded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column, has_inner_nul
from onoff_jax.io.files import is_gzipped, open_bytes, read_exactly, read_range
from onoff_jax.io.fits import find_extension, open_hdus
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import pick_table
from onoff_jax.io.tables.table import TEXT, ArrayCells, Field, Part, Table, row_ranges


def open_fits(source: str, path: Path, options: ReadOptions) -> Table:
    with open_hdus(path) as hdus:
        return table_in(source, path, hdus, options)


def table_in(source: str, path: Path, hdus: Any, options: ReadOptions) -> Table:
    """Of the tables in an open file, the one that is named or that has the counts."""
    tables = {
        f"{index} ({hdu.name})" if hdu.name else str(index): hdu
        for index, hdu in enumerate(hdus)
        if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
    }
    names = {label: hdu.columns.names for label, hdu in tables.items()}
    named = options.table and find_extension(hdus, options.table)
    wanted = next((label for label, hdu in tables.items() if hdu is named), options.table)
    hdu = tables[pick_table(source, names, wanted, options)]
    layout = _Layout.of(hdu, path)
    fields = {name: layout.field(name) for name in hdu.columns.names}
    if not is_gzipped(path) and path.stat().st_size < layout.start + layout.size(layout.rows):
        raise EOFError("it ends before its last row")
    return Table(source, fields, layout.rows, layout.parts, (path,))


class _Coding(NamedTuple):
    """How a column is stored: its TFORM letter, TUNIT, TNULL, TSCAL and TZERO."""

    letter: str
    unit: str | None
    null: Any
    scale: float
    zero: float
    ascii: bool
    decimals: int

    def decode(self, stored: NDArray[Any]) -> Column:
        if self.letter == "L":
            return Column(stored == ord("T"), _any(stored == 0))
        if self.letter == "A":
            text = np.strings.rstrip(_before_nul(stored), b" ")
            null = str(self.null).strip().encode() if self.ascii and self.null else None
            return Column(text, None if null is None else _any(np.strings.strip(text) == null))
        if self.ascii:
            return self._decode_ascii(np.strings.strip(stored))
        mask = None
        if stored.dtype.kind in "iu" and isinstance(self.null, int):
            mask = _any(stored == self.null)
        if self.scale == 1 and self.zero == 0:
            return Column(stored, mask)
        bits = 8 * stored.itemsize
        if self.scale == 1 and self.zero == 2 ** (bits - 1) and stored.dtype.kind == "i":
            unsigned = np.dtype(f"u{stored.itemsize}")
            return Column(stored.astype(unsigned) + unsigned.type(self.zero), mask)
        if self.scale == 1 and self.zero % 1 == 0 and stored.dtype.kind in "iu":
            return Column(_shifted(stored, int(self.zero), mask), mask)
        return Column(stored.astype(np.float64) * self.scale + self.zero, mask)

    def _decode_ascii(self, text: NDArray[np.bytes_]) -> Column:
        mask = (text == b"") | (text == str(self.null).strip().encode())
        text = np.where(mask, b"0", text)
        if self.letter == "I" and self.scale == 1 and self.zero == 0:
            return Column(text.astype(np.int64), _any(mask))
        values = ArrayCells({"": Column(text)}).numbers("")
        # As in Fortran, a number written without a point has the format's decimals.
        values[np.strings.find(text, b".") < 0] /= 10**self.decimals
        return Column(values * self.scale + self.zero, _any(mask))


def _before_nul(text: NDArray[np.bytes_]) -> NDArray[np.bytes_]:
    """What follows a NUL is undefined (FITS Standard 4.0, section 7.3.3.1)."""
    text = np.ascontiguousarray(text)
    if not has_inner_nul(text):
        return text
    characters = text[..., None].view(np.uint8)
    kept = characters * np.logical_and.accumulate(characters != 0, axis=-1)
    return np.asarray(kept.view(text.dtype)[..., 0])


def _shifted(stored: NDArray[Any], zero: int, mask: NDArray[np.bool_] | None) -> NDArray[np.int64]:
    """Integers with a whole TZERO, not by way of floats, which would round long identifiers."""
    whole = (stored if mask is None else np.where(mask, 0, stored)).astype(np.int64)
    if not all(-(2**63) <= int(end) + zero < 2**63 for end in (whole.min(), whole.max())):
        raise OverflowError("a column's TZERO takes its integers past 64 bits")
    return whole + zero


def _any(mask: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return mask if mask.any() else None


@dataclass(frozen=True)
class _Layout:
    path: Path
    start: int
    rows: int
    record: np.dtype[Any]
    codings: dict[str, _Coding]

    @classmethod
    def of(cls, hdu: Any, path: Path) -> "_Layout":
        if hdu.header.get("ZTABLE"):
            raise InputError(f"{path} holds a tile-compressed table; unpack it with funpack.")
        is_ascii = isinstance(hdu, fits.TableHDU)
        names, width = hdu.columns.names, hdu.header["NAXIS1"]
        if is_ascii:
            formats = [f"S{span}" for span in hdu.columns.spans]
            offsets = [start - 1 for start in hdu.columns.starts]
        else:
            packed = hdu.columns.dtype.newbyteorder(">")
            formats, offsets = map(list, zip(*(packed.fields[n] for n in names), strict=True))
        record = np.dtype(
            {"names": names, "formats": formats, "offsets": offsets, "itemsize": width}
        )
        codings = {
            column.name: _Coding(
                column.format.format,
                column.unit,
                column.null,
                column.bscale or 1,
                column.bzero or 0,
                is_ascii,
                (column.format.precision or 0) if is_ascii else 0,
            )
            for column in hdu.columns
        }
        layout = cls(path, hdu.fileinfo()["datLoc"], hdu.header["NAXIS2"], record, codings)
        # Bits, complex numbers and arrays of variable length have no place in a block.
        return replace(
            layout, codings={n: c for n, c in codings.items() if c.letter not in "XCMPQ"}
        )

    def size(self, rows: int) -> int:
        return rows * self.record.itemsize

    def field(self, name: str) -> Field:
        if (coding := self.codings.get(name)) is None:
            return Field.unreadable("holds bits, complex numbers or arrays of variable length")
        stored = np.zeros(1, self.record)[name]
        dtype = TEXT if coding.letter == "A" else coding.decode(stored).values.dtype
        return Field.of(dtype, coding.unit, stored.shape[1:])

    def parts(self, max_rows: int) -> Iterator[Part]:
        packed = is_gzipped(self.path)
        with open_bytes(self.path) as file:
            file.seek(self.start)
            for start, stop in row_ranges(self.rows, self.record.itemsize, max_rows):
                size = self.size(stop - start)
                if packed:
                    yield Part(stop - start, size, partial(self.decode, read_exactly(file, size)))
                else:
                    yield Part(stop - start, size, partial(self.read, start, size))

    def read(self, start: int, size: int) -> ArrayCells:
        return self.decode(read_range(self.path, self.start + self.size(start), size))

    def decode(self, data: bytes) -> ArrayCells:
        records = np.frombuffer(data, self.record)
        return ArrayCells({name: c.decode(records[name]) for name, c in self.codings.items()})
