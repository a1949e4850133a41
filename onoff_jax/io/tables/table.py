"""What every format provides: described columns, and rows that are read a part at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import prod
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.block import Column

MAX_PART_BYTES = 2**25
"""A wide table is read in parts of fewer rows, so that memory stays bounded."""

MAX_CELL_VALUES = 10**8
"""The array in one row is never divided."""

TEXT = np.dtype("S1")


class Field(NamedTuple):
    """What is known of a column before it is read."""

    dtype: np.dtype[Any]
    unit: str | None = None
    shape: tuple[int, ...] = ()
    """Of one cell."""
    numerals: bool = False
    """Whether it is stored as text but holds numbers."""
    fault: str | None = None
    """Why it cannot be read, to follow "it"."""

    @classmethod
    def of(cls, dtype: np.dtype[Any], unit: str | None, shape: tuple[int, ...] = ()) -> "Field":
        if dtype.kind not in "biufS" or 0 in shape:
            return cls.unreadable()
        if prod(shape) > MAX_CELL_VALUES:
            return cls.unreadable(f"has more than {MAX_CELL_VALUES:,} values in a row")
        return cls(TEXT if dtype.kind == "S" else dtype.newbyteorder("="), unit or None, shape)

    @classmethod
    def unreadable(cls, fault: str = "holds neither numbers nor text") -> "Field":
        return cls(TEXT, fault=fault)


class Cells(Protocol):
    """Some rows of a table."""

    def column(self, name: str) -> Column:
        """A column in the type of its field."""

    def numbers(self, name: str, *, ratio: bool = False) -> NDArray[np.float64]:
        """A column as numbers, NaN where it has none. With `ratio`, `33/525` is a number."""


class Part(NamedTuple):
    """Rows that are not yet read: at most `rows` of them, in about `size` bytes."""

    rows: int
    size: int
    read: Callable[[], Cells]
    """Picklable."""


@dataclass(frozen=True)
class Table:
    source: str
    """What messages call it."""
    fields: dict[str, Field]
    rows: int | None
    parts: Callable[[int], Iterator[Part]]
    """Divides the rows into parts of at most so many. Picklable."""
    files: tuple[Path, ...] = ()
    described: dict[str, str] = field(default_factory=dict)
    """Where columns come from that the file does not hold under their name."""
    kind: Literal["table", "spectrum", "light curve"] = "table"


@dataclass(frozen=True)
class ArrayCells:
    columns: Mapping[str, Column]

    def column(self, name: str) -> Column:
        column = self.columns[name]
        native = column.values.dtype.newbyteorder("=")
        return Column(np.ascontiguousarray(column.values, native), column.mask)

    def numbers(self, name: str, *, ratio: bool = False) -> NDArray[np.float64]:
        column = self.columns[name]
        if column.values.dtype.kind == "S":
            from onoff_jax.io.tables.formats.arrow import numbers_of_bytes

            values = numbers_of_bytes(column.values, ratio=ratio)
        else:
            with np.errstate(invalid="ignore"):
                values = column.values.astype(np.float64)
        if column.mask is not None:
            values[column.mask] = np.nan
        return values


def row_ranges(rows: int, row_size: int, max_rows: int) -> Iterator[tuple[int, int]]:
    step = max(1, min(max_rows, MAX_PART_BYTES // max(1, row_size)))
    return ((start, min(start + step, rows)) for start in range(0, rows, step))


def usual_row_size(fields: Mapping[str, Field]) -> int:
    """In bytes, where the width of text is not known beforehand."""
    return sum((32 if field.dtype == TEXT else 8) * prod(field.shape) for field in fields.values())


def ranged_parts(
    read: Callable[[int, int], Cells], rows: int, row_size: int, max_rows: int
) -> Iterator[Part]:
    """The parts of a table that can be read from any row to any other."""
    for start, stop in row_ranges(rows, row_size, max_rows):
        yield Part(stop - start, (stop - start) * row_size, partial(read, start, stop))


def table_in_memory(source: str, columns: dict[str, Column]) -> Table:
    fields = {name: Field.of(c.values.dtype, c.unit) for name, c in columns.items()}
    rows = len(next(iter(columns.values())).values)
    return Table(source, fields, rows, partial(_parts_in_memory, columns, rows))


def _parts_in_memory(columns: dict[str, Column], rows: int, max_rows: int) -> Iterator[Part]:
    row_size = sum(column.values.itemsize for column in columns.values())
    for start, stop in row_ranges(rows, row_size, max_rows):
        own = {name: c.map(itemgetter(slice(start, stop))) for name, c in columns.items()}
        yield Part(stop - start, (stop - start) * row_size, partial(ArrayCells, own))
