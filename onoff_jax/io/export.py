"""Export a result file's table, with the input's other columns, in flat memory."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.atomic import atomic_write, check_output
from onoff_jax.io.block import Column
from onoff_jax.io.export_fits import write_fits
from onoff_jax.io.results import Results, as_table, read_results
from onoff_jax.io.results_text import as_arrow

if TYPE_CHECKING:
    import pyarrow

# A spreadsheet runs a cell that starts like this, even in quotes (OWASP, "CSV Injection").
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^(-+|[+-][\d.,: ]*([eE][+-]?\d+)?|[+-](?i:inf|nan))$"


def export_results(source: str | Path, output: str | Path, *, overwrite: bool = False) -> int:
    """Write the format that `output`'s ending names, and return the number of rows."""
    write = _WRITERS.get(Path(output).suffix.lower())
    if write is None:
        raise InputError(f"{output} names no format; end it in one of {', '.join(_WRITERS)}.")
    results = read_results(source)
    check_output(output, overwrite=overwrite, inputs=[source, *results.input_files])
    with atomic_write(output, overwrite=overwrite) as stream:
        write(results, stream)
    return len(results)


def _write_csv(results: Results, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv

    for index, columns in enumerate(results.blocks_with_input(as_typed=True)):
        names = _defused(pa.array(list(columns))).to_pylist()
        table = pa.table([_defused(as_arrow(column)) for column in columns.values()], names)
        csv.write_csv(table, stream, csv.WriteOptions(include_header=index == 0))


def _defused(cells: "pyarrow.Array") -> "pyarrow.Array":
    """Put an apostrophe before what would be a formula, but not before -3.2 or +22:00:52."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if cells.type != pa.string():
        return cells
    risky = pc.and_not(*(pc.match_substring_regex(cells, each) for each in (_FORMULA, _HARMLESS)))
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)


def _write_ecsv(results: Results, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv

    def spelled(column: Column) -> Column:
        if column.values.dtype != bool:
            return column
        return Column(np.where(column.values, b"True", b"False"), column.mask)

    header = io.StringIO()
    results.to_table(slice(0)).write(header, format="ascii.ecsv", delimiter=",")
    stream.write(header.getvalue().encode())
    for columns in results.blocks_with_input():
        table = pa.table({name: as_arrow(spelled(column)) for name, column in columns.items()})
        csv.write_csv(table, stream, csv.WriteOptions(include_header=False))


def _write_parquet(results: Results, stream: BinaryIO) -> None:
    import pyarrow as pa
    from astropy.table.meta import get_yaml_from_table
    from pyarrow import parquet

    empty = results.with_input(slice(0))
    # Parquet has no units of its own. These keys are where astropy looks for them.
    metadata = {"table_meta_yaml": "\n".join(get_yaml_from_table(as_table(empty, results.attrs)))}
    fields = []
    for name, column in empty.items():
        unit = {"unit": column.unit} if column.unit else None
        fields.append(pa.field(name, as_arrow(column).type, metadata=unit))
        if column.values.dtype.kind == "S":
            metadata[f"table::len::{name}"] = str(column.values.dtype.itemsize)
    schema = pa.schema(fields, metadata)
    with parquet.ParquetWriter(stream, schema) as writer:
        for columns in results.blocks_with_input():
            arrays = [as_arrow(_blanked(column)) for column in columns.values()]
            writer.write_table(pa.table(arrays, schema=schema))


def _blanked(column: Column) -> Column:
    """Missing text as the empty string, since astropy reads a null as the word None."""
    if column.mask is None or column.values.dtype.kind != "S":
        return column
    return Column(np.where(column.mask, b"", column.values))


_WRITERS: dict[str, Callable[[Results, BinaryIO], None]] = {
    ".csv": _write_csv,
    ".ecsv": _write_ecsv,
    ".fits": write_fits,
    ".parquet": _write_parquet,
}
