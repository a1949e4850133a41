"""Write CSV and ECSV."""

import io
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from onoff_jax.io.block import Column
from onoff_jax.io.results.export.conversions import escape, escaping, is_long_double, trimming
from onoff_jax.io.results.export.table import ExportTable, Format
from onoff_jax.io.results.reader import as_table
from onoff_jax.io.results.text import as_arrow

if TYPE_CHECKING:
    import pyarrow

# A spreadsheet runs a cell that starts like this, even in quotes (OWASP, "CSV Injection").
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^(-+|[+-][\d.,: ]*([eE][+-]?\d+)?|[+-](?i:inf|nan))$"

# astropy cuts a file into lines before it heeds quotes. It strips each line, drops those that are
# blank or start with #, and joins the rest with LF.
_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_SPACES = "\t\n \x1f\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
_LOST_IN_ECSV = rf"[\x00{_BREAKS}]|[{_SPACES}]\n|\n[{_SPACES}#]"


def _write_csv(table: ExportTable, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv

    names = _defused(pa.array(list(table.empty), pa.string())).to_pylist()
    for index, columns in enumerate(table.blocks()):
        cells = pa.table([_defused(_cells(column)) for column in columns.values()], names)
        csv.write_csv(cells, stream, csv.WriteOptions(include_header=index == 0))


def _write_ecsv(table: ExportTable, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv

    def spelled(column: Column) -> Column:
        if column.values.dtype != bool:
            return column
        return Column(np.where(column.values, b"True", b"False"), column.mask)

    header = io.StringIO()
    as_table(table.empty, table.results.attrs).write(header, format="ascii.ecsv", delimiter=",")
    stream.write(header.getvalue().encode())
    for columns in table.blocks():
        cells = pa.table({name: _cells(spelled(column)) for name, column in columns.items()})
        csv.write_csv(cells, stream, csv.WriteOptions(include_header=False))


def _cells(column: Column) -> "pyarrow.Array":
    """Arrow has no long doubles, so NumPy writes their digits."""
    if is_long_double(column.values):
        column = Column(column.values.astype("S"), column.mask)
    return as_arrow(column)


def _defused(cells: "pyarrow.Array") -> "pyarrow.Array":
    """Put an apostrophe before what would be a formula, but not before -3.2 or +22:00:52."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if cells.type != pa.string():
        return cells
    risky = pc.and_not(*(pc.match_substring_regex(cells, each) for each in (_FORMULA, _HARMLESS)))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _on_one_line(name: str, suffix: str) -> str:
    return escape(rf"[\n{_BREAKS}]", name) + suffix


CSV = Format(_write_csv, [escaping(r"\x00")], _on_one_line, as_typed=True)
ECSV = Format(
    _write_ecsv,
    [trimming(lambda values: np.strings.strip(values, b" \t")), escaping(_LOST_IN_ECSV)],
    _on_one_line,
)
