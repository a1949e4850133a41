"""Arrow arrays, as CSV and Parquet are read, into NumPy."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.tables.numbers import PLAIN, TWO_READINGS, AmbiguousNumber, Marks, parse_number
from onoff_jax.io.text_size import check_text_size


def null_mask(array: Any) -> NDArray[np.bool_] | None:
    return as_numpy(array.is_null()) if array.null_count else None


def as_numpy(array: Any) -> NDArray[Any]:
    """Numbers or booleans, with 0 for null. Unlike `to_numpy` this does not import pandas."""
    if pa.types.is_boolean(array.type):
        return as_numpy(array.cast(pa.uint8())).view(bool)
    dtype = numpy_type(array.type)
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    mask = null_mask(array)
    return values.copy() if mask is None else np.where(mask, dtype.type(0), values)


def numpy_type(kind: Any) -> np.dtype[Any]:
    if pa.types.is_boolean(kind):
        return np.dtype(bool)
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def text_column(array: Any) -> Column:
    """Strings as fixed-width bytes."""
    mask = null_mask(array)
    array = array.cast(pa.large_binary())
    if mask is not None:
        array = array.fill_null(b"")
    lengths = as_numpy(pc.binary_length(array))
    width = int(lengths.max(initial=1))
    check_text_size(width, len(array))
    padded = np.zeros((len(array), width), np.uint8)
    if size := int(lengths.sum()):
        _, offsets, data = array.buffers()
        first = np.frombuffer(offsets, np.int64)[array.offset]
        padded[np.arange(width) < lengths[:, None]] = np.frombuffer(data, np.uint8, size, first)
    return Column(padded.view(f"S{width}")[:, 0], mask)


def as_floats(array: Any) -> NDArray[np.float64]:
    values = as_numpy(array.cast(pa.float64(), safe=False))
    if (mask := null_mask(array)) is not None:
        values[mask] = np.nan
    return values


def parse_numbers(cells: Any, marks: Marks, *, ratio: bool) -> NDArray[np.float64]:
    """`parse_number` for an array of strings. Only unusual spellings reach Python, once each."""
    plain = pc.replace_substring(cells, ",", ".") if marks.decimal == "," else cells
    doubtful = None
    if marks.decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        doubtful = pc.match_substring_regex(cells, f"^{TWO_READINGS}$")
    else:
        try:
            values = as_floats(plain)
            return np.where(np.isinf(values), np.nan, values)
        except pa.ArrowInvalid:
            pass

    usual = pc.match_substring_regex(plain, f"^{PLAIN}$")
    usual = (usual if doubtful is None else pc.and_not(usual, doubtful)).fill_null(False)
    others = cells.filter(pc.invert(usual)).fill_null("").dictionary_encode()
    parsed = [parse_number(cell, marks, ratio=ratio) for cell in others.dictionary.to_pylist()]
    values = np.empty(len(cells))
    values[as_numpy(usual)] = as_floats(plain.filter(usual))
    values[~as_numpy(usual)] = np.array(parsed, float)[as_numpy(others.indices)]
    return np.where(np.isinf(values), np.nan, values)


def numbers_of_bytes(values: NDArray[np.bytes_], *, ratio: bool) -> NDArray[np.float64]:
    """The numbers in a text column of a binary file."""
    cells = pc.ascii_trim_whitespace(pa.array(values.ravel()).cast(pa.string()))
    try:
        return parse_numbers(cells, Marks(), ratio=ratio).reshape(values.shape)
    except AmbiguousNumber as error:
        raise InputError(
            f"The text '{error}' has two readings as a number; store the column as numbers."
        ) from None
