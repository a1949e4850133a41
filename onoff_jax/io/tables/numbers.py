"""Numbers as people type them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

MISSING = re.compile(r"|[-–—.?*]+|nan|n/?a|#n/a|null|none", re.IGNORECASE)

PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
TWO_READINGS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""`1.234` and `1,234`: a little over one, or over a thousand."""

_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?P<mark>[.,'’ \u00a0\u2009\u202f])[0-9]{3}((?P=mark)[0-9]{3})*"
    r"((?!(?P=mark))[.,][0-9]*)?"
)
_RESPELL = str.maketrans({",": ".", "−": "-", "d": "e", "D": "e"})
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("+"), ord("9") + 1)}


class AmbiguousNumber(ValueError):
    """A cell, the exception's argument, has two readings and nothing tells which is meant."""


@dataclass(frozen=True)
class Marks:
    """What a file is known to mean by the mark in `1.234` and in `1,234`."""

    decimal: str = "."
    thousands: str = ""

    @classmethod
    def infer(cls, cells: Iterable[str], delimiter: str) -> "Marks":
        """Learn the decimal mark from cells, such as `0,25`, that have only one reading."""
        seen = {
            mark
            for cell in set(cells)
            for mark in ".,"
            if mark in cell
            and re.fullmatch(rf"[+-]?[0-9]*[{mark}][0-9]+([eE][+-]?[0-9]+)?", cell)
            and not re.fullmatch(TWO_READINGS, cell)
        }
        if seen == {"."}:
            return cls(".", ",")
        if seen == {","}:
            return cls(",", ".")
        # Semicolons are the delimiter of places that write decimal commas.
        doubtful = delimiter == ";" or (bool(seen) and delimiter != ",")
        return cls("" if doubtful else ".")


def parse_number(cell: str, marks: Marks, *, ratio: bool = False) -> float:
    """The number in a cell, or NaN. With `ratio`, `33/525` is a number too."""
    cell = cell.strip().translate(_FULL_WIDTH)
    if ratio and cell.count("/") == 1:
        above, below = (parse_number(part, marks) for part in cell.split("/"))
        return above / below if below else math.nan
    if re.fullmatch(TWO_READINGS, cell):
        if cell[-4] in marks.thousands:
            cell = cell.replace(cell[-4], "")
        elif cell[-4] not in marks.decimal:
            raise AmbiguousNumber(cell)
    elif grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped["mark"], "")
    cell = cell.translate(_RESPELL)
    return float(cell) if re.fullmatch(PLAIN, cell) else math.nan


def is_number(cell: str) -> bool:
    return not math.isnan(parse_number(cell, Marks(".,"), ratio=True))


def is_text(cell: str) -> bool:
    """Whether a cell is a word, or an identifier such as `070521`, and no number or blank."""
    if re.fullmatch("0[0-9]+", cell):
        return True
    bare = cell.lstrip("<>~+-")
    return not (MISSING.fullmatch(cell) or is_number(bare) or bare.lower() in ("inf", "nan"))
