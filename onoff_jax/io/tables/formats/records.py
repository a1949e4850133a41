"""Cutting delimited text between records, which a quoted cell may stretch over several lines."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.tables.table import MAX_PART_BYTES

_READ_BYTES = 2**22
_LF, _CR, _QUOTE, _SPACE, _TAB = b'\n\r" \t'


class Records(NamedTuple):
    data: bytes
    rows: int
    line: int
    """The number of the first line."""


def cut_records(
    source: str, head: bytes, rest: IO[bytes], delimiter: str, line: int, max_rows: int
) -> Iterator[Records]:
    """Divide `head` and what follows it into runs of at most `max_rows` whole records."""
    held: list[bytes] = []
    count = size = lines = 0
    more = True
    while more:
        more = bool(fresh := rest.read(_READ_BYTES))
        head += fresh
        breaks, is_end, stray = _line_breaks(head, ord(delimiter), final=not more)
        ends = np.flatnonzero(is_end)
        if stray is None and not len(ends) and len(head) > MAX_PART_BYTES:
            stray = 0
        if stray is not None:
            raise InputError(
                f"Line {line + lines + np.searchsorted(breaks, stray, 'right')} of {source} opens "
                "a quote that is not closed; close it, or double it inside a quoted cell."
            )
        start = used = 0
        while len(ends):
            taken, ends = ends[: max_rows - count], ends[max_rows - count :]
            stop = int(breaks[taken[-1]])
            held.append(head[start:stop])
            count += len(taken)
            size += stop - start
            lines += int(taken[-1]) + 1 - used
            start, used = stop, int(taken[-1]) + 1
            if count == max_rows or size > MAX_PART_BYTES - _READ_BYTES:
                yield Records(b"".join(held), count, line)
                line += lines
                held, count, size, lines = [], 0, 0, 0
        head = head[start:]
    if held:
        yield Records(b"".join(held), count, line)


def _line_breaks(
    data: bytes, delimiter: int, *, final: bool
) -> tuple[NDArray[np.intp], NDArray[np.bool_], int | None]:
    """The offset after each line, whether it ends a record, and that of an unclosed quote."""
    text = np.frombuffer(data, np.uint8)
    is_break = text == _LF
    if _CR in data:
        is_break[:-1] |= (text[:-1] == _CR) & ~is_break[1:]
    if final:
        is_break[-1:] = True
    breaks = np.flatnonzero(is_break) + 1
    if _QUOTE not in data:
        return breaks, np.ones(len(breaks), bool), None

    opens, closes = _quoted_cells(text, delimiter)
    is_end = np.searchsorted(opens, breaks) == np.searchsorted(closes, breaks, "right")
    # A lone quote would swallow rows up to the next quote, which then sits inside a cell.
    closed = opens[: len(closes)]
    spans_lines = np.searchsorted(breaks, closed, "right") < np.searchsorted(breaks, closes)
    after = np.append(text, np.uint8(_LF))[closes]
    stray = closed[spans_lines & ~np.isin(after, (delimiter, _LF, _CR, _SPACE, _TAB))]
    if len(stray):
        return breaks, is_end, int(stray[0])
    return breaks, is_end, int(opens[-1]) if final and len(opens) > len(closes) else None


def _quoted_cells(
    text: NDArray[np.uint8], delimiter: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The offset of each opening quote, and the offset after each closing one.

    An even run of quotes changes nothing. An odd run closes a quoted cell; outside one, it opens
    one at the start of a cell, and elsewhere is plain text, as in `Bo"otes`.
    """
    quotes = np.flatnonzero(text == _QUOTE)
    first = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    length = np.diff(first, append=len(quotes))
    start, length = quotes[first][length % 2 == 1], length[length % 2 == 1]

    padded = np.append(text, np.uint8(_LF))  # Index -1 is the start of a line.
    before = start - 1
    if delimiter == _SPACE:
        at_start = np.isin(padded[before], (_SPACE, _TAB, _LF, _CR))
    else:
        moving = np.arange(len(before))
        while len(moving := moving[padded[before[moving]] == _SPACE]):
            before[moving] -= 1
        at_start = np.isin(padded[before], (delimiter, _LF, _CR))

    toggles = np.cumsum(at_start)
    inside = (toggles - np.maximum.accumulate(np.where(at_start, 0, toggles))) % 2
    change = np.diff(inside, prepend=0)
    return start[change > 0], (start + length)[change < 0]
