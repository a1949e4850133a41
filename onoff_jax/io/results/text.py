"""The text columns of a result file, as strings or, where they hold only numbers, as those."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.block import Column, has_inner_nul

if TYPE_CHECKING:
    import pyarrow

# A leading zero makes an identifier (070521), and so do more digits than a float can hold.
_BLANK = r"-*"
_INTEGER = r"0|-?[1-9]\d{0,18}"
_REAL = (
    r"[+-]?(((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?|\d\.\d+[eE][+-]\d+|(?i:nan|inf))"
)
_OVER_17_DIGITS = r"[+-]?[0.]*[1-9](\.?\d){16,}\.?[1-9]0*"


def as_text(values: NDArray[Any]) -> NDArray[Any]:
    """Decode stored text, and leave any other column as it is."""
    if values.dtype.kind != "S":
        return values
    return np.strings.decode(values, "utf-8", "backslashreplace")


def as_binary(values: NDArray[np.bytes_], mask: NDArray[np.bool_] | None = None) -> "pyarrow.Array":
    """Stored text in Arrow, without its padding."""
    import pyarrow as pa

    values = np.ascontiguousarray(values)
    # Given NumPy's array, Arrow would end a cell at its first NUL.
    return pa.array(values.tolist() if has_inner_nul(values) else values, pa.binary(), mask=mask)


def as_arrow(column: Column) -> "pyarrow.Array":
    """A column in Arrow, where a masked value is null."""
    import pyarrow as pa

    if column.values.dtype.kind == "S":
        return as_binary(column.values, column.mask).cast(pa.string())
    return pa.array(np.ascontiguousarray(column.values), mask=column.mask)


def number_type(blocks: Iterable[NDArray[np.bytes_]]) -> type[np.number] | None:
    """The type that holds a whole text column without loss, or None if it is not one of numbers."""
    whole, real, empty = True, True, True
    for values in blocks:
        given = values[~_matches(values, _BLANK)]
        empty = empty and given.size == 0
        whole = whole and bool(_matches(given, _INTEGER).all()) and _fit_int64(given)
        real = real and bool(_matches(given, _REAL).all()) and _fit_float64(given)
        if not (whole or real):
            return None
    return None if empty else np.int64 if whole else np.float64


def as_numbers(column: Column, dtype: type[np.number]) -> Column:
    """Convert text for which `number_type` gave `dtype`. A blank cell is masked."""
    import pyarrow as pa

    mask = _matches(column.values, _BLANK)
    text = as_arrow(Column(np.where(mask, b"0", column.values)))
    values = text.cast(pa.from_numpy_dtype(dtype)).to_numpy(zero_copy_only=False, writable=True)
    return Column(values, mask if mask.any() else None, column.unit)


def _matches(values: NDArray[np.bytes_], pattern: str) -> NDArray[np.bool_]:
    import pyarrow.compute as pc

    return np.asarray(pc.match_substring_regex(as_binary(values), f"^({pattern})$"), bool)


def _fit_int64(integers: NDArray[np.bytes_]) -> bool:
    digits = np.strings.lstrip(integers, b"-")
    return not (digits[np.strings.str_len(digits) == 19] > b"%d" % (2**63 - 1)).any()


def _fit_float64(reals: NDArray[np.bytes_]) -> bool:
    """More digits than a float needs are lost, unless they were printed from one."""
    long = reals[np.strings.str_len(reals) > 18]
    cells = long[_matches(long, _OVER_17_DIGITS)].tolist()
    return all(
        Decimal(f"{float(cell):.{len(cell.partition(b'.')[2])}f}") == Decimal(cell.decode())
        for cell in cells
    )
