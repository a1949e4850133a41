"""Finding the header line and the delimiter of a text table, and the types of its columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import count_columns, known_columns
from onoff_jax.io.tables.formats.astropy_meta import read_meta
from onoff_jax.io.tables.numbers import MISSING, Marks, is_number, is_text
from onoff_jax.io.tables.table import TEXT, Field

DELIMITERS = ",;\t| "
COMMENT = r"^\s*#+(\s|$)"
"""Starts a remark even if that is as wide as a row, whereas `#12` may be a name."""
_TITLE_LINES = 200
_SAMPLE_ROWS = 1000
_DATE = re.compile(r"(\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4})([T ]\d\d?:[\d:.+-]+Z?)?")


class Header(NamedTuple):
    lines: int
    """The number of lines down to the end of the header."""
    delimiter: str
    names: list[str]
    fields: dict[str, Field]
    marks: Marks
    ecsv: bool


def split_lines(lines: Iterable[str], delimiter: str) -> Any:
    """A csv reader that takes padding for what it is."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def read_header(source: str, lines: list[str], options: ReadOptions) -> Header:
    """Learn what can be learnt from the first lines of a file."""
    if not any(line.strip() for line in lines):
        raise InputError(f"{source} is empty; give a table with a header line.")
    declared: dict[str, Any] = {}
    start = next(line for line in lines if line.strip())
    if ecsv := bool(re.match(r"#\s*%ECSV", start)):
        at = next((i for i, line in enumerate(lines) if _is_content(line)), None)
        if at is None:
            raise EOFError("no line of column names follows its ECSV header")
        meta = read_meta(
            "".join(line[1:] for line in lines[:at] if line[:1] == "#" and _is_yaml(line))
        )
        declared, delimiter = meta["datatype"], meta.get("delimiter", " ")
        if delimiter not in tuple(DELIMITERS):
            raise ValueError(f"its header gives the delimiter {delimiter!r}")
    else:
        at, delimiter = _find_header(lines, options)

    reader = split_lines([_uncommented(lines[at]), *lines[at + 1 :]], delimiter)
    names = [" ".join(cell.split()) for cell in next(reader)]
    header_lines = at + reader.line_num
    if not ecsv and not any(map(is_text, names)):
        raise InputError(f"{source} has no header line; add one, such as n_on,n_off,alpha.")
    rows = [[cell.strip() for cell in row] for row in islice(_rows(reader), _SAMPLE_ROWS)]
    units = [""] * len(names)
    if not ecsv and rows and _is_units(rows[0], rows[1:], names, options):
        units = [cell.strip("[]()") for cell in rows.pop(0)]
        header_lines += 1
    if not ecsv and rows and _is_rule(rows[0]):
        del rows[0]
        header_lines += 1
    rows = [row for row in rows if len(row) >= len(names) and not re.match(COMMENT, row[0])]
    sample = [{row[i] for row in rows} for i in range(len(names))]

    fields = {}
    repeated = {name for name, count in Counter(names).items() if name and count > 1}
    for i, cells in enumerate(sample):
        name = f"{names[i]} ({i + 1})" if names[i] in repeated else names[i] or f"column_{i + 1}"
        if name in declared:
            fields[name] = _declared_field(declared[name])
        elif names[i] or any(cells):
            unit = None if MISSING.fullmatch(units[i]) else units[i]
            fields[name] = Field(TEXT, unit, numerals=not any(map(is_text, cells)))
        if name in fields and fields[name].dtype == TEXT and _are_dates(cells):
            fields[name] = fields[name]._replace(numerals=True)
        names[i] = name
    marks = Marks() if ecsv else Marks.infer(set().union(*sample), delimiter)
    return Header(header_lines, delimiter, names, fields, marks, ecsv)


def _is_content(line: str) -> bool:
    return bool(line.strip(' \t\r\n,;|"')) and not line.lstrip().startswith("#")


def _are_dates(cells: set[str]) -> bool:
    given = [cell for cell in cells if not MISSING.fullmatch(cell)]
    return bool(given) and all(map(_DATE.fullmatch, given))


def _is_units(
    row: list[str], below: list[list[str]], names: list[str], options: ReadOptions
) -> bool:
    """Whether a line under the header holds units, and cannot be a row with missing values."""
    if len(row) != len(names) or any(is_number(cell) or "\n" in cell for cell in row):
        return False
    leading = {0, *map(names.index, count_columns(names, options))}

    def is_unit(i: int) -> bool:
        if re.fullmatch(r"\[.*\]|\(.*\)|counts?|cts?|events", row[i], re.IGNORECASE):
            return True
        # A bare word, such as deg, is a unit only above numbers.
        bare = i not in leading and row[i][:1].isalpha() and is_text(row[i])
        cells = [other[i] for other in below if len(other) == len(names)] if bare else []
        return any(map(is_number, cells)) and not any(map(is_text, cells))

    if set(row) <= {"", "-"}:
        # Where the other rows have names, this is none of them.
        return any(is_text(other[0]) for other in below if other)
    marked = set(filter(is_unit, range(len(names))))
    return bool(marked) and all(i in marked or not row[i].strip("-") for i in leading)


def _is_rule(row: list[str]) -> bool:
    """Whether a line underlines the header. Cells of `---` alone are missing values."""
    return all(re.fullmatch(r"[-=:]*", cell) for cell in row) and any(len(c) > 3 for c in row)


def _is_yaml(line: str) -> bool:
    return not re.match(r"##|#\s*(%ECSV|---\s*$)", line)


def _uncommented(line: str) -> str:
    """numpy.savetxt writes the header as a comment."""
    return re.sub(r"^\s*#+ *", "", line)


def _rows(reader: Any) -> Iterator[list[str]]:
    try:
        yield from reader
    except csv.Error:
        # The fault is reported, with its line, when the rows are read.
        return


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_rows(split_lines([line], delimiter)), [])]


def _find_header(lines: list[str], options: ReadOptions) -> tuple[int, str]:
    """The first line that best names the counts, and stands above a row as wide as itself."""
    content = list(islice((i for i, line in enumerate(lines) if _is_content(line)), _TITLE_LINES))
    best, found = (-1, False, False), (0, ",")
    for at, line in enumerate(lines[: content[-1] + 1] if content else lines):
        below = next((lines[i] for i in content if i > at and re.search(r"\d", lines[i])), "")
        for delimiter in DELIMITERS:
            names, row = _cells(_uncommented(line), delimiter), _cells(below, delimiter)
            fits = len(names) == len(row) > 1 and any(
                is_number(cell) or (cell and MISSING.fullmatch(cell)) for cell in row
            )
            if not any(names) or not (fits or at in content or not content):
                continue
            score = (known_columns(names, options), fits, at in content)
            if score > best:
                best, found = score, (at, delimiter)
        if best == (2, True, True):
            break
    return found


def _declared_field(column: dict[str, Any]) -> Field:
    """An ECSV column. An array in each cell is JSON, with a subtype such as `float64[3]`."""
    kind = str(column.get("datatype"))
    shape: tuple[int, ...] = ()
    if array := re.fullmatch(r"(\w+)\[([0-9, ]+)\]", str(column.get("subtype"))):
        kind, shape = array[1], tuple(int(size) for size in array[2].split(","))
    unit = str(column.get("unit") or "") or None
    if re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)", kind):
        return Field.of(np.dtype(kind), unit, shape)
    return Field(TEXT, unit, numerals=kind != "string" or "subtype" in column)
