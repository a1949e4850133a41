"""A catalog: one or more files, read in pieces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from onoff_jax.errors import InputError
from onoff_jax.io.block import Block, Column, concatenate
from onoff_jax.io.files import reading
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.stamps import Stamps, check_unchanged, recording_stamps, stamp_files
from onoff_jax.io.tables.grouping import sum_by_name
from onoff_jax.io.tables.opening import is_stream, open_table
from onoff_jax.io.tables.schema import Schema
from onoff_jax.io.tables.selection import Selection, refuse_total, select
from onoff_jax.io.tables.table import MAX_PART_BYTES, Cells, Table, table_in_memory

__all__ = ["Block", "Catalog", "Column", "Piece", "ReadOptions", "open_catalog", "read_catalog"]

Source = str | PathLike[str]

_WHOLE_READ_ROWS = 2**19
_MAX_UNSAVED_ROWS = 10**11
"""To sum so many takes hours, and nothing is saved on the way."""


@dataclass(frozen=True)
class Piece:
    """Consecutive rows that are not yet read. It can be pickled and read elsewhere."""

    schema: Schema
    parts: tuple[tuple[str, Selection, Callable[[], Cells]], ...]
    rows: int
    """At most: text may have blank lines and remarks."""

    def read(self) -> Block:
        blocks = []
        for source, selection, read in self.parts:
            with reading(source):
                block = selection.block(read())
            refuse_total(source, block)
            blocks.append(self.schema.conform(block, selection))
        return concatenate(blocks or [self.schema.empty()])


@dataclass(frozen=True)
class Catalog:
    """Opened input, with its columns found."""

    sources: tuple[str, ...]
    files: tuple[str, ...]
    """Absolute paths of every file that is read: a spectrum's background and response too."""
    chosen: dict[str, str]
    """The column or expression taken for n_on, n_off, alpha and, if any, name and exposure."""
    left_out: tuple[str, ...]
    """Other columns that are not carried along, having no single value for each measurement."""
    seekable: bool
    """False for standard input or a pipe, whose pieces can be gone through only once."""
    schema: Schema
    tables: tuple[tuple[Table, Selection], ...]
    stamps: Stamps
    """Of the files, from before they were opened."""

    @property
    def exposure_unit(self) -> str | None:
        return self.schema.exposure_unit

    @property
    def rows(self) -> int | None:
        """The number of measurements, where it is known without reading them."""
        if any(table.rows is None for table, _ in self.tables):
            return None
        return sum((table.rows or 0) * prod(selection.shape) for table, selection in self.tables)

    def pieces(self, max_rows: int) -> Iterator[Piece]:
        """Divide the rows, in order, into one or more pieces of at most `max_rows`.

        The division depends only on the input and `max_rows`. Small files share a piece, a piece
        may turn out empty, and the vector in one row of a table is never divided.
        """
        parts: list[tuple[str, Selection, Callable[[], Cells]]] = []
        rows = size = 0
        for table, selection in self.tables:
            width = prod(selection.shape)
            with reading(table.source):
                for part in table.parts(max(1, max_rows // width)):
                    rows, size = rows + part.rows * width, size + part.size
                    if parts and (rows > max_rows or size > MAX_PART_BYTES):
                        yield Piece(self.schema, tuple(parts), rows - part.rows * width)
                        parts, rows, size = [], part.rows * width, part.size
                    parts.append((table.source, selection, part.read))
        yield Piece(self.schema, tuple(parts), rows)

    def blocks(self) -> Iterator[Block]:
        """All rows in order. It ends in an error if a file has changed since it was opened."""
        if (self.rows or 0) > _MAX_UNSAVED_ROWS:
            raise InputError(
                f"The input has {self.rows:,} rows, and at most {_MAX_UNSAVED_ROWS:,} can be "
                "summed or read at once; split it."
            )
        yield from (piece.read() for piece in self.pieces(_WHOLE_READ_ROWS))
        check_unchanged(self.stamps)


def open_catalog(sources: Sequence[Source], options: ReadOptions) -> Catalog:
    """Open files ("-" is standard input) and find their columns.

    With `group_by` this reads them through, and the catalog holds the sums.
    """
    names = tuple(fspath(source) for source in sources)
    _check(names, options)
    with recording_stamps() as recorded:
        tables = tuple(_open(name, options) for name in names)
    stamps = stamp_files((file for table, _ in tables for file in table.files), recorded)
    chosen: dict[str, dict[str, None]] = {}
    for table, selection in tables:
        for role, column in selection.chosen().items():
            chosen.setdefault(role, {})[table.described.get(column, column)] = None
    catalog = Catalog(
        sources=names,
        files=tuple(stamps),
        chosen={role: ", ".join(columns) for role, columns in chosen.items()},
        left_out=tuple(dict.fromkeys(name for _, s in tables for name in s.left_out)),
        seekable=not any(map(is_stream, names)),
        schema=Schema.of([selection for _, selection in tables]),
        tables=tables,
        stamps=stamps,
    )
    return _grouped(catalog) if options.group_by else catalog


def read_catalog(sources: Source | Sequence[Source], **options: Any) -> Block:
    """Read one or more tables or spectra into memory, as `onoff run` reads them.

    The options are the fields of `ReadOptions`; `alpha` may also be a number. The result has
    `n_on`, `n_off`, `alpha`, `name`, `exposure`, and the other columns in `extra`.
    """
    if options.get("alpha") is not None:
        options["alpha"] = str(options["alpha"])
    many = [sources] if isinstance(sources, str | PathLike) else list(sources)
    return concatenate(list(open_catalog(many, ReadOptions(**options)).blocks()))


def _check(sources: Sequence[str], options: ReadOptions) -> None:
    if not sources:
        raise InputError("There is no input; name a file, or - for standard input.")
    seen = set()
    for source in sources:
        if (path := Path(source).resolve()) in seen:
            raise InputError(f"{source} is given twice, and would count twice; name it once.")
        seen.add(path)
    if options.energy and options.channels:
        raise InputError("`energy` and `channels` both choose a band; give one of them.")
    if options.flux and options.exposure:
        raise InputError("`flux` takes the exposure from the response; leave out `exposure`.")
    if options.group_by and options.alpha_sigma:
        raise InputError(
            "A sum's error on alpha depends on whether its rows share theirs; "
            "with `group_by` give `alpha_sigma` as one number."
        )
    if options.group_by and options.name not in (None, options.group_by):
        raise InputError("With `group_by` each row is named after its group; leave out `name`.")


def _open(source: str, options: ReadOptions) -> tuple[Table, Selection]:
    with reading("standard input" if source == "-" else source):
        table = open_table(source, options)
    if not table.is_spectrum and (options.energy or options.channels or options.per_group):
        raise InputError(
            f"{table.source} is a table, not a spectrum; "
            "leave out `energy`, `channels` and `per_group`."
        )
    if options.flux and not table.is_spectrum:
        raise InputError(f"{table.source} is a table and has no response; leave out `flux`.")
    return table, select(table, replace(options, exposure="exposure") if options.flux else options)


def _grouped(catalog: Catalog) -> Catalog:
    tables = tuple((table, replace(selection, kept=())) for table, selection in catalog.tables)
    bare = replace(catalog, schema=replace(catalog.schema, extra={}), tables=tables)
    sums = sum_by_name(bare.blocks())
    columns = {name: Column(values) for name, values in sums.columns().items()} | sums.extra
    options = ReadOptions(name="name")
    if sums.exposure is not None:
        columns["exposure"] = Column(sums.exposure, unit=catalog.exposure_unit)
        options = replace(options, exposure="exposure")
    table = table_in_memory("the sums", columns)
    selection = select(table, options)
    return replace(
        catalog, left_out=(), schema=Schema.of([selection]), tables=((table, selection),)
    )
