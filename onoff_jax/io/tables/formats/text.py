"""Delimited text: CSV, TSV, aligned columns and ECSV, from a file, gzip or a pipe."""

import codecs
import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.files import is_gzipped, open_bytes, open_stream, read_range
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.formats import arrow
from onoff_jax.io.tables.formats.records import cut_records
from onoff_jax.io.tables.formats.text_header import COMMENT, Header, read_header, split_lines
from onoff_jax.io.tables.numbers import AmbiguousNumber
from onoff_jax.io.tables.opening import is_stream, require_text
from onoff_jax.io.tables.table import TEXT, Part, Table

HEAD_BYTES = 2**20
"""The header has to lie within so many bytes of the start."""


def open_text(source: str, options: ReadOptions) -> Table:
    if is_stream(source):
        source, stream = open_stream(source)
        head = stream.read(HEAD_BYTES)
        parser, start = _read_head(source, head, options)
        return Table(source, parser.header.fields, None, _Once(parser, head[start:], stream).parts)
    path = Path(source).absolute()
    with open_bytes(path) as file:
        parser, start = _read_head(source, file.read(HEAD_BYTES), options)
    parts = partial(parser.file_parts, path, start)
    return Table(source, parser.header.fields, None, parts, (path,))


def _read_head(source: str, head: bytes, options: ReadOptions) -> tuple["_Parser", int]:
    """The parser for a file that starts so, and the offset of its first row."""
    require_text(source, head)
    body = head.removeprefix(codecs.BOM_UTF8)
    lines = body.splitlines(keepends=True)
    if len(head) == HEAD_BYTES and len(lines) > 1:
        lines.pop()
    if b"\0" in body:
        raise InputError(
            f"{source} is neither UTF-8 text nor FITS, Parquet or HDF5; save it as one of those."
        )
    if len(head) == HEAD_BYTES and all(line.lstrip()[:1] in b"#" for line in lines):
        raise InputError(f"{source} has no row in its first 1 MiB; shorten what stands above it.")
    try:
        header = read_header(source, [line.decode() for line in lines], options)
    except csv.Error as error:
        raise ValueError(f"its header line is unreadable: {error}") from error
    start = len(head) - len(body) + sum(map(len, lines[: header.lines]))
    return _Parser(source, header), start


@dataclass(frozen=True)
class _Parser:
    source: str
    header: Header

    def file_parts(self, path: Path, start: int, max_rows: int) -> Iterator[Part]:
        """A part of a plain file is a range of bytes; a part of a gzipped one carries them."""
        with open_bytes(path) as file:
            file.seek(start)
            yield from self.parts(b"", file, max_rows, None if is_gzipped(path) else path, start)

    def parts(
        self, head: bytes, rest: IO[bytes], max_rows: int, path: Path | None = None, start: int = 0
    ) -> Iterator[Part]:
        delimiter, first = self.header.delimiter, self.header.lines + 1
        for data, rows, line in cut_records(self.source, head, rest, delimiter, first, max_rows):
            if path is None:
                yield Part(rows, len(data), partial(self.parse, data, line))
            else:
                yield Part(rows, len(data), partial(self.read, path, start, len(data), line))
            start += len(data)

    def read(self, path: Path, start: int, size: int, line: int) -> "_TextCells":
        return self.parse(read_range(path, start, size), line)

    def parse(self, data: bytes, line: int) -> "_TextCells":
        columns = self._parse_regular(data)
        if columns is None:
            columns = self._parse_irregular(data, line)
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
        # Spreadsheets write a blank row as a line of delimiters.
        if not any(pc.min(pc.binary_length(column)).as_py() for column in columns):
            filled = reduce(pc.or_, (pc.binary_length(c).cast(pa.bool_()) for c in columns))
            columns = [column.filter(filled) for column in columns]
        return _TextCells(self, dict(zip(self.header.names, columns, strict=True)), data, line)

    def _parse_regular(self, data: bytes) -> list[Any] | None:
        """Arrow's parser, for lines that all have the header's cells and nothing around them."""
        delimiter, names = self.header.delimiter, self.header.names
        if delimiter == " ":
            padding = (b"  ", b"\t", b" \n", b" \r", b"\n ", b"\r ")
            if data[:1] == b" " or data[-1:] == b" " or any(pad in data for pad in padding):
                return None
        elif b'"' in data and b' "' in data:
            padded_quote = rb'(?:^|[\r\n%b]) +"' % delimiter.encode()
            if re.search(padded_quote, data):
                return None
        if self.header.ecsv and b"#" in data:
            return None
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if b"#" in data and pc.any(pc.match_substring_regex(columns[0], COMMENT)).as_py():
            return None
        return columns

    def _parse_irregular(self, data: bytes, line: int) -> list[Any]:
        """Python's parser, which copes with comments and alignment, and knows a fault's line."""
        rows = [row for _, row in self.numbered_rows(data, line)]
        return [
            pa.array([row[i] for row in rows], pa.string()) for i in range(len(self.header.names))
        ]

    def numbered_rows(self, data: bytes, line: int) -> Iterator[tuple[int, list[str]]]:
        width = len(self.header.names)
        lines = [text.decode() for text in data.splitlines(keepends=True)]
        reader = split_lines(lines, self.header.delimiter)
        done = 0
        try:
            for row in reader:
                number, first, done = line + done, lines[done].lstrip(" "), reader.line_num
                if first[:1] == "#" and (
                    self.header.ecsv or len(row) != width or re.match(COMMENT, first)
                ):
                    continue
                if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
                    yield number, row
                elif "".join(row).strip():
                    raise self._ragged(number, len(row))
        except csv.Error as error:
            raise InputError(
                f"Line {line + done} of {self.source} is unreadable ({error}); correct it."
            ) from None

    def _ragged(self, line: int, cells: int) -> InputError:
        width = len(self.header.names)
        advice = (
            "complete it, or start it with # if it is a remark"
            if cells < width
            else f"put quotes around cells that hold {self.header.delimiter!r}"
        )
        return InputError(
            f"Line {line} of {self.source} has {cells} cell{'s' * (cells != 1)} "
            f"and the header has {width}; {advice}."
        )


class _Once:
    """The parts of a stream, which stays behind when the catalog is pickled."""

    def __init__(self, parser: _Parser, head: bytes, stream: IO[bytes] | None) -> None:
        self.parser, self.head, self.stream = parser, head, stream

    def __reduce__(self) -> tuple[Any, ...]:
        return _Once, (self.parser, b"", None)

    def parts(self, max_rows: int) -> Iterator[Part]:
        stream, self.stream = self.stream, None
        if stream is None:
            raise InputError(f"{self.parser.source} can be read only once; save it to a file.")
        return self.parser.parts(self.head, stream, max_rows)


@dataclass(frozen=True)
class _TextCells:
    parser: _Parser
    columns: dict[str, Any]
    data: bytes
    line: int

    def numbers(self, name: str, *, ratio: bool = False) -> NDArray[np.float64]:
        if self.parser.header.fields[name].shape:
            return self._arrays(name)
        try:
            return arrow.parse_numbers(self.columns[name], self.parser.header.marks, ratio=ratio)
        except AmbiguousNumber as error:
            cell = str(error)
            raise self._fault(
                name,
                cell,
                f"may have a decimal or a thousands mark; write {cell[:-4]}{cell[-3:]} "
                f"or {cell[:-4]}.{cell[-3:]}0",
            ) from None

    def column(self, name: str) -> Column:
        field, cells = self.parser.header.fields[name], self.columns[name]
        if field.dtype == TEXT:
            values = arrow.text_column(cells).values
            mask = values == b""
        elif field.shape or field.dtype.kind == "f":
            numbers = self.numbers(name)
            mask = np.isnan(numbers)
            if not field.shape:
                # A typed NaN or infinity is a value; any other cell without a number is missing.
                special = pc.match_substring_regex(cells, r"^[+-]?(nan|inf)$", ignore_case=True)
                numbers[arrow.as_numpy(special)] = arrow.as_floats(cells.filter(special))
                mask &= ~arrow.as_numpy(special)
            with np.errstate(over="ignore"):
                values = np.where(mask, 0, numbers).astype(field.dtype)
        else:
            # Not by way of floats, which would round long identifiers.
            whole = r"^(true|false|0|1)$" if field.dtype == bool else r"^\+?(-?[0-9]+)(\.0*)?$"
            valid = pc.match_substring_regex(cells, whole, ignore_case=True)
            if field.dtype != bool:
                cells = pc.replace_substring_regex(cells, whole, r"\1")
            typed = pc.if_else(valid, cells, None).cast(pa.from_numpy_dtype(field.dtype))
            values, mask = arrow.as_numpy(typed), ~arrow.as_numpy(valid)
        return Column(values, mask if mask.any() else None)

    def _arrays(self, name: str) -> NDArray[np.float64]:
        shape = self.parser.header.fields[name].shape
        values = np.full((len(self.columns[name]), *shape), np.nan)
        for row, cell in enumerate(self.columns[name].to_pylist()):
            try:
                if cell:
                    values[row] = np.array(json.loads(cell), float).reshape(shape)
            except (ValueError, TypeError):
                fault = f"is not an array of shape {shape}; correct it"
                raise self._fault(name, cell, fault) from None
        return values

    def _fault(self, name: str, cell: str, fault: str) -> InputError:
        index = self.parser.header.names.index(name)
        rows = self.parser.numbered_rows(self.data, self.line)
        line = next((number for number, row in rows if cell in row[index]), self.line)
        return InputError(
            f"On line {line} of {self.parser.source}, '{cell}' in column '{name}' {fault}."
        )
