"""Parquet."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.tables.formats import arrow
from onoff_jax.io.tables.formats.astropy_meta import read_units
from onoff_jax.io.tables.table import TEXT, ArrayCells, Field, Table, ranged_parts, usual_row_size
from onoff_jax.io.text_size import check_text_size

_BATCH_ROWS = 2**12
"""Few, since a file stores a repeated text once, and its size shows only in a batch."""


def open_parquet(source: str, path: Path) -> Table:
    with _open(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        meta = (schema.metadata or {}).get(b"table_meta_yaml")
        units = read_units(meta.decode()) if meta else {}
        fields = {}
        for column in schema:
            unit = (column.metadata or {}).get(b"unit", b"").decode() or units.get(column.name)
            fields[column.name] = (
                Field.unreadable("is there twice")
                if column.name in fields
                else _describe(file, column, unit)
            )
    reader = _Reader(source, path, {name: f for name, f in fields.items() if not f.fault})
    parts = partial(ranged_parts, reader.read, rows, usual_row_size(fields))
    return Table(source, fields, rows, parts, (path,))


def _open(path: Path) -> Any:
    # With a buffer, a large row group is read page by page.
    return pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _describe(file: Any, column: Any, unit: str | None) -> Field:
    kind, shape = column.type, []
    if _is_list(kind):
        first = next(file.iter_batches(1024, columns=[column.name]), None)
        lengths = pc.list_value_length(first[0]).drop_null().unique() if first else []
        if len(lengths) != 1:
            return Field.unreadable("holds lists of unequal length")
        kind, shape = kind.value_type, [lengths[0].as_py()]
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return Field.unreadable()
    if pa.types.is_null(kind):
        # This type gives way to whichever another file has for the column.
        return Field.of(np.dtype(bool), unit, tuple(shape))
    if pa.types.is_decimal(kind):
        dtype = _exact_type(kind)
        return Field.of(dtype, unit, tuple(shape))._replace(numerals=dtype == TEXT)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return Field.of(arrow.numpy_type(kind), unit, tuple(shape))
    if pa.types.is_duration(kind):
        return Field.of(np.dtype(np.int64), kind.unit, tuple(shape))
    return Field.of(TEXT, unit, tuple(shape))._replace(numerals=pa.types.is_temporal(kind))


def _exact_type(decimal: Any) -> np.dtype[Any]:
    """The type that keeps all values of a decimal type apart."""
    if decimal.scale == 0 and decimal.precision <= 18:
        return np.dtype(np.int64)
    return np.dtype(float) if decimal.precision <= 15 else TEXT


class _Reader:
    """Reads ranges of rows.

    A row group can be entered only at its start, so each read leaves its place for the next.
    """

    def __init__(self, source: str, path: Path, fields: dict[str, Field]) -> None:
        self.source, self.path, self.fields = source, path, fields
        self.places: dict[int, tuple[Any, Iterator[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, (self.source, self.path, self.fields)

    def read(self, start: int, stop: int) -> "_ParquetCells":
        batch, later = self.places.pop(start, None) or (None, self._batches_from(start))
        taken, wanted = [], stop - start
        text = [name for name, f in self.fields.items() if f.dtype == TEXT and not f.shape]
        while wanted:
            if not batch and (batch := next(later, None)) is None:
                raise EOFError("it ends early")
            for name in text:
                check_text_size(batch[name].nbytes // max(len(batch), _BATCH_ROWS), stop - start)
            taken.append(batch.slice(0, wanted))
            wanted -= len(taken[-1])
            batch = batch.slice(len(taken[-1]))
        self.places = {stop: (batch, later)}
        return _ParquetCells(self.source, self.fields, pa.Table.from_batches(taken))

    def _batches_from(self, start: int) -> Iterator[Any]:
        with _open(self.path) as file:
            for group in range(file.num_row_groups):
                rows = file.metadata.row_group(group).num_rows
                if start >= rows:
                    start -= rows
                    continue
                for batch in file.iter_batches(_BATCH_ROWS, [group], list(self.fields), False):
                    if start < len(batch):
                        yield batch.slice(start)
                    start = max(0, start - len(batch))


@dataclass(frozen=True)
class _ParquetCells:
    source: str
    fields: dict[str, Field]
    table: Any

    def column(self, name: str) -> Column:
        return self._column(name, self.fields[name])

    def numbers(self, name: str, *, ratio: bool = False) -> NDArray[np.float64]:
        field = self.fields[name]
        if pa.types.is_decimal(self.table[name].type):
            field = field._replace(dtype=np.dtype(float))
        return ArrayCells({name: self._column(name, field)}).numbers(name, ratio=ratio)

    def _column(self, name: str, field: Field) -> Column:
        array = self.table[name].combine_chunks()
        if field.shape:
            try:
                array = array.cast(pa.list_(array.type.value_type, field.shape[0]))
            except pa.ArrowInvalid:
                raise InputError(
                    f"The lists in column {name!r} of {self.source} differ in length; "
                    "pad them with nulls."
                ) from None
            array = array.fill_null([None] * field.shape[0]).flatten()
        if pa.types.is_dictionary(array.type):
            if field.dtype == TEXT and not field.numerals:
                widths = pc.binary_length(array.dictionary).take(array.indices)
                check_text_size(pc.max(widths).as_py() or 0, len(array))
            array = array.dictionary_decode()
        if field.dtype == TEXT:
            column = arrow.text_column(array.cast(pa.string()) if field.numerals else array)
        else:
            array = array.cast(pa.from_numpy_dtype(field.dtype))
            column = Column(arrow.as_numpy(array), arrow.null_mask(array))
        return column.map(lambda values: values.reshape(-1, *field.shape))
