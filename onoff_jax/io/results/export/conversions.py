"""Ways to store a column that a format cannot hold as it is."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.block import Column
from onoff_jax.io.results.text import as_binary

Values = NDArray[Any]


class Conversion(NamedTuple):
    """If one block of a column needs it, all blocks get it."""

    needed: Callable[[Column], bool]
    convert: Callable[[Values], Values]
    change: str
    """What the warning says, with {} for the columns."""


def escape(pattern: str, text: str) -> str:
    """Write what matches the pattern as Python writes it in a string, such as `\\n`."""
    return re.sub(pattern, lambda found: "".join(map(_escape, found[0])), text)


def _escape(character: str) -> str:
    escaped = character.encode("unicode_escape").decode()
    return r"\x20" if character == " " else escaped


def is_utf8(values: Values) -> bool:
    import pyarrow as pa

    try:
        as_binary(values).cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True


def escaping(pattern: str) -> Conversion:
    """Escapes for bytes that are not UTF-8, and for what matches the pattern.

    Backslashes are then doubled, so that unlike cells stay unlike.
    """

    def needed(column: Column) -> bool:
        import pyarrow as pa
        import pyarrow.compute as pc

        if column.values.dtype.kind != "S":
            return False
        if not is_utf8(column.values):
            return True
        cells = as_binary(column.values).cast(pa.string())
        return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())

    def convert(values: Values) -> Values:
        doubled = (cell.replace(b"\\", b"\\\\") for cell in values.tolist())
        cells = (cell.decode(errors="backslashreplace") for cell in doubled)
        return np.array([escape(pattern, cell).encode() for cell in cells], "S")

    return Conversion(needed, convert, r"the text of {} has escapes such as \xe9")


def trimming(trim: Callable[[Values], Values]) -> Conversion:
    def needed(column: Column) -> bool:
        values = column.values
        return values.dtype.kind == "S" and bool((trim(values) != values).any())

    return Conversion(needed, trim, "the text of {} has lost its padding")


def as_double(values: Values) -> Values:
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float64)


def is_long_double(values: Values) -> bool:
    return values.dtype.kind == "f" and values.itemsize > 8


ROUNDING = Conversion(
    lambda column: is_long_double(column.values),
    as_double,
    "the long doubles of {} are rounded to 64 bits",
)
