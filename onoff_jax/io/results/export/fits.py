"""Write a FITS binary table block by block (FITS Standard 4.0, section 7.3)."""

import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import ignoring
from onoff_jax.io.block import Column
from onoff_jax.io.results.export.conversions import ROUNDING, Conversion, escape, escaping, trimming
from onoff_jax.io.results.export.table import ExportTable, Format

RECORD_BYTES = 2880
_MAX_COLUMNS = 999
_MAX_NAME = 68
"""What fits between the quotes of one header card, where a quote counts twice."""
_NULL = np.iinfo(np.int64).min
_FORMS = {"u1": "B", "i2": "I", "i4": "J", "i8": "K", "f4": "E", "f8": "D"}
KEYWORDS: dict[str, str] = {"hpd": "HPD", "upper_limit": "UL_LEVEL", "prior": "PRIOR"}


def _write(table: ExportTable, stream: BinaryIO) -> None:
    """Write the table as the extension RESULTS."""
    from astropy.io import fits

    empty, masked, attributes = table.empty, table.masked, table.results.attrs
    stored = {name: _stored(column, name in masked).dtype for name, column in empty.items()}
    # Astropy advises against names such as `flux/E`, which the standard allows.
    with ignoring(fits.verify.VerifyWarning):
        described = [
            fits.Column(
                name,
                "L" if column.values.dtype == bool else _form(stored[name]),
                unit=fits_unit(column.unit),
                null=_NULL if name in masked and stored[name].kind == "i" else None,
            )
            for name, column in empty.items()
        ]
        header = fits.BinTableHDU.from_columns(described, name="RESULTS").header
    header["NAXIS2"] = len(table.results)
    header.update({word: attributes[key] for key, word in KEYWORDS.items() if key in attributes})
    header["CREATOR"] = f"onoff-jax {attributes['versions']['onoff-jax']}"
    stream.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode("ascii"))

    record = np.dtype([("", dtype.newbyteorder(">")) for dtype in stored.values()])
    for columns in table.blocks():
        arrays = [_stored(column, name in masked) for name, column in columns.items()]
        stream.write(np.rec.fromarrays(arrays, dtype=record).tobytes())
    stream.write(bytes(-stream.tell() % RECORD_BYTES))


def _stored(column: Column, masked: bool) -> NDArray[Any]:
    """The values in a type that FITS has, with its mark for those that are missing."""
    values, kind = column.values, column.values.dtype.kind
    null: Any
    if kind == "b":
        return np.where(values, b"T", b"F")
    if kind == "S" or values.dtype == np.uint64:
        # As text, 64 unsigned bits keep every digit and can be missing.
        values, null = values if kind == "S" else _digits(values), b""
    elif kind == "f":
        values, null = values.astype("f4" if values.itemsize <= 4 else "f8", copy=False), np.nan
    else:
        # Only a column with a missing value needs a null, and so perhaps a wider type.
        if masked or values.dtype.str[1:] not in _FORMS:
            values = values.astype(np.int64)
        null = _NULL
    return values if column.mask is None else np.where(column.mask, null, values)


def _digits(integers: NDArray[Any]) -> NDArray[Any]:
    return integers.astype("S20")


def _form(dtype: np.dtype[Any]) -> str:
    return f"{dtype.itemsize}A" if dtype.kind == "S" else _FORMS[dtype.str[1:]]


def fits_unit(unit: str | None) -> str | None:
    from astropy.units import Unit

    if unit is None:
        return None
    try:
        return str(Unit(unit).to_string("fits"))
    except ValueError:
        return as_ascii(unit)


def as_ascii(text: str) -> str:
    """A header holds only printable ASCII."""
    return escape("[^ -~]", text)


def _fit_name(name: str, suffix: str) -> str:
    # astropy takes a value such as `axis: 1` for a record, and not for text.
    name = re.sub(r": +(?=[-+.\d])", ":", name)[:_MAX_NAME]
    while len(name + suffix) + name.count("'") > _MAX_NAME:
        name = name[:-1]
    return (name.rstrip() or "column") + suffix


def _has_missing_flag(column: Column) -> bool:
    """FITS has a null for these, but astropy reads it as False."""
    return column.values.dtype == bool and column.mask is not None


def _holds_the_null(column: Column) -> bool:
    if column.values.dtype != np.int64 or column.mask is None:
        return False
    return bool((column.values[~column.mask] == _NULL).any())


_CONVERSIONS = (
    trimming(np.strings.rstrip),
    escaping(r"\x00"),
    ROUNDING,
    Conversion(_has_missing_flag, lambda flags: flags.astype(np.uint8), "the flags {} are 1 and 0"),
    Conversion(_holds_the_null, _digits, "the integers of {} are text"),
)
FITS = Format(_write, _CONVERSIONS, _fit_name, as_ascii, fold_case=True, max_columns=_MAX_COLUMNS)
