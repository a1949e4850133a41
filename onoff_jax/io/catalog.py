"""A catalog: one or more files, read in pieces."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from onoff_jax.errors import BadRowsWarning, InputError
from onoff_jax.io.block import FAULT, SHARES, Block, Column, concatenate
from onoff_jax.io.files import reading
from onoff_jax.io.inputs import Attempt, as_inputs, open_inputs
from onoff_jax.io.ogip.links import KEYWORDS
from onoff_jax.io.ogip.reader import Reader
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.stamps import Stamps, check_unchanged, recording_stamps, stamp_files
from onoff_jax.io.tables.grouping import BACKGROUND_ID, sum_by_name
from onoff_jax.io.tables.opening import is_stream
from onoff_jax.io.tables.schema import Schema
from onoff_jax.io.tables.selection import Selection, refuse_total, select
from onoff_jax.io.tables.spectra import SpectrumRows
from onoff_jax.io.tables.table import MAX_PART_BYTES, Cells, Table, table_in_memory

__all__ = ["Block", "Catalog", "Column", "Piece", "ReadOptions", "open_catalog", "read_catalog"]

_FOR_SPECTRA = ("energy", "channels", "per_group", "flux", "drop_dubious", *KEYWORDS)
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
    complaint: str | None = None
    """How many spectra cannot be used, and why the first cannot."""
    digest: str = ""
    """Of the rows that come from no file."""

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


def open_catalog(sources: Any, options: ReadOptions) -> Catalog:
    """Open files ("-" is standard input) or gammapy's datasets, and find their columns.

    With `group_by` or `stack` this reads them through, and the catalog holds the sums.
    """
    _check(options)
    inputs, rows = as_inputs(sources, options), SpectrumRows(options)
    reader = Reader(with_matrices=bool(options.flux))
    with recording_stamps() as recorded:
        opened = open_inputs(inputs, options, reader, rows.measure)
    found = [item if isinstance(item, Table) else rows.checked(item) for item in opened]
    spectra = [item for item in found if isinstance(item, Attempt)]
    faults = [spectrum.error for spectrum in spectra if spectrum.error]
    if len(faults) == len(found):
        raise faults[0]
    every = (item if isinstance(item, Table) else rows.table(item) for item in found)
    tables = tuple((table, _select(table, options)) for table in every)

    files = [
        *filter(Path.is_file, map(Path, recorded)),
        *(file for table, _ in tables for file in table.files),
    ]
    stamps = stamp_files([*files, *(options.flux.files() if options.flux else ())], recorded)
    chosen: dict[str, dict[str, None]] = {}
    for table, selection in tables:
        for role, column in selection.chosen().items():
            chosen.setdefault(role, {})[table.described.get(column, column)] = None
    catalog = Catalog(
        sources=tuple(one.name for one in inputs),
        files=tuple(stamps),
        chosen={role: ", ".join(columns) for role, columns in chosen.items()},
        left_out=tuple(dict.fromkeys(name for _, s in tables for name in s.left_out)),
        seekable=not any(one.link and is_stream(one.name) for one in inputs),
        schema=Schema.of([selection for _, selection in tables]),
        tables=tables,
        stamps=stamps,
        complaint=_complaint(faults, len(spectra), summed=options.is_summed) if faults else None,
        digest=_digest([one.result for one in spectra if one.input.link is None]),
    )
    return _grouped(catalog, stack=options.stack) if options.is_summed else catalog


def read_catalog(sources: Any, **options: Any) -> Block:
    """Read one or more tables, spectra or gammapy datasets into memory, as `onoff run` does.

    The options are the fields of `ReadOptions`; `alpha` and the shares may also be numbers, and
    `energy` two Quantities. The result has `n_on`, `n_off`, `alpha`, `name`, `exposure`, and the
    other columns in `extra`. Its `measurement()` gives the arguments of `analyze` by name.
    """
    catalog = open_catalog(sources, ReadOptions(**options))
    if catalog.complaint:
        warnings.warn(catalog.complaint, BadRowsWarning, stacklevel=2)
    return concatenate(list(catalog.blocks()))


def _check(options: ReadOptions) -> None:
    for first, second, reason in (
        ("energy", "channels", "both choose a band"),
        ("flux", "exposure", "both give the exposure"),
        ("stack", "group_by", "both sum the rows"),
        ("stack", "per_group", "ask for one row and for many"),
        ("stack", "name", "both name the row"),
        ("background", "n_off", "both give the background"),
        ("background", "alpha", "do not go together, since a known background has no off region"),
        ("background", "leakage", "do not go together, since a known background has no off region"),
    ):
        if getattr(options, first) and getattr(options, second):
            raise InputError(f"`{first}` and `{second}` {reason}; give one of them.")
    if options.is_summed and options.alpha_sigma:
        raise InputError(
            "A sum's error on alpha depends on whether its rows share theirs; "
            "with `group_by` or `stack` give `alpha_sigma` as one number."
        )
    if options.group_by and options.name not in (None, options.group_by):
        raise InputError("With `group_by` each row is named after its group; leave out `name`.")


def _select(table: Table, options: ReadOptions) -> Selection:
    if not table.is_spectrum and (given := [n for n in _FOR_SPECTRA if getattr(options, n)]):
        raise InputError(
            f"{table.source} is a table, not a spectrum or a list of them; leave out `{given[0]}`."
        )
    if table.is_spectrum and options.background:
        raise InputError(
            f"{table.source} is a spectrum, and `background` names a table's column; "
            "give a background spectrum as `background_file`."
        )
    return select(table, replace(options, exposure="exposure") if options.flux else options)


def _complaint(faults: Sequence[InputError], spectra: int, *, summed: bool) -> str:
    outcome = "cannot be used, and the sums are without them" if summed else "cannot be used"
    return f"{len(faults):,} of {spectra:,} spectra {outcome}. The first: {faults[0]}"


def _digest(results: Sequence[dict[str, Column] | None]) -> str:
    columns = (column for result in results for column in (result or {}).values())
    return hashlib.sha256(b"".join(column.values.tobytes() for column in columns)).hexdigest()


def _grouped(catalog: Catalog, *, stack: bool) -> Catalog:
    """A spectrum that cannot be used adds nothing, whereas a table's bad row spoils its sum."""

    def kept(table: Table) -> tuple[str, ...]:
        return tuple(n for n in (FAULT, BACKGROUND_ID) if table.is_spectrum and n in table.fields)

    if not catalog.schema.has_exposure and any(it.shares_vary for _, it in catalog.tables):
        raise InputError(
            "A sum weights each row's `containment` and `leakage` by its exposure; give `exposure`."
        )
    tables = tuple((table, replace(it, kept=kept(table))) for table, it in catalog.tables)
    bare = replace(catalog, schema=Schema.of([it for _, it in tables]), tables=tables)
    blocks = bare.blocks()
    if stack:
        blocks = (replace(block, name=np.full(len(block), b"stack")) for block in blocks)
    sums = sum_by_name(blocks)
    columns = {name: Column(values) for name, values in sums.columns().items()} | sums.extra
    roles: dict[str, Any] = {
        name: name for name in ("name", "background", *SHARES) if name in columns
    }
    options = ReadOptions(**roles)
    if sums.exposure is not None:
        columns["exposure"] = Column(sums.exposure, unit=catalog.exposure_unit)
        options = replace(options, exposure="exposure")
    table = table_in_memory("the sums", columns)
    selection = select(table, options)
    return replace(
        catalog, left_out=(), schema=Schema.of([selection]), tables=((table, selection),)
    )
