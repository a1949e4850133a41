"""Write a FITS binary table block by block (FITS Standard 4.0, section 7.3)."""

import warnings
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.results import Results

_RECORD_BYTES = 2880
_MAX_COLUMNS = 999
_NULL = np.iinfo(np.int64).min
_FORMS = {"u1": "B", "i2": "I", "i4": "J", "i8": "K", "f4": "E", "f8": "D"}
_KEYWORDS = {"hpd": "HPD", "upper_limit": "UL_LEVEL", "prior": "PRIOR"}


def write_fits(results: Results, stream: BinaryIO) -> None:
    """Write the table and the input's other columns as the extension RESULTS."""
    from astropy.io import fits

    empty = results.with_input(slice(0), fold_case=True)
    if len(empty) > _MAX_COLUMNS:
        raise InputError(f"FITS holds {_MAX_COLUMNS} columns, not {len(empty)}; export to Parquet.")
    # Only a column with a missing value needs a null, and so perhaps a wider type.
    masked = {
        name
        for columns in results.blocks_with_input(fold_case=True)
        for name, column in columns.items()
        if column.mask is not None
    }
    stored = {name: _stored(column, name in masked).dtype for name, column in empty.items()}
    # Astropy advises against names such as `flux/E`, which the standard allows.
    with warnings.catch_warnings(action="ignore", category=fits.verify.VerifyWarning):
        described = [
            fits.Column(
                _ascii(name),
                "L" if column.values.dtype == bool else _form(stored[name]),
                unit=_unit(column.unit),
                null=_NULL if name in masked and stored[name].kind == "i" else None,
            )
            for name, column in empty.items()
        ]
        header = fits.BinTableHDU.from_columns(described, name="RESULTS").header
    header["NAXIS2"] = len(results)
    header.update(
        {word: results.attrs[key] for key, word in _KEYWORDS.items() if key in results.attrs}
    )
    header["CREATOR"] = f"onoff-jax {results.attrs['versions']['onoff-jax']}"
    stream.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode("ascii"))

    record = np.dtype([("", dtype.newbyteorder(">")) for dtype in stored.values()])
    for columns in results.blocks_with_input(fold_case=True):
        arrays = [_stored(column, name in masked) for name, column in columns.items()]
        stream.write(np.rec.fromarrays(arrays, dtype=record).tobytes())
    stream.write(bytes(-stream.tell() % _RECORD_BYTES))


def _stored(column: Column, masked: bool) -> NDArray[Any]:
    """The values in a type that FITS has, with its mark for those that are missing."""
    values, kind = column.values, column.values.dtype.kind
    null: Any
    if kind == "b":
        values, null = np.where(values, b"T", b"F"), b""
    elif kind == "S" or values.dtype == np.uint64:
        # As text, 64 unsigned bits keep every digit and can be missing.
        values, null = values if kind == "S" else values.astype("S20"), b""
    elif kind == "f":
        values, null = values.astype("f4" if values.itemsize <= 4 else "f8", copy=False), np.nan
    else:
        if masked or values.dtype.str[1:] not in _FORMS:
            values = values.astype(np.int64)
        null = _NULL
    return values if column.mask is None else np.where(column.mask, null, values)


def _form(dtype: np.dtype[Any]) -> str:
    return f"{dtype.itemsize}A" if dtype.kind == "S" else _FORMS[dtype.str[1:]]


def _unit(unit: str | None) -> str | None:
    from astropy.units import Unit

    if unit is None:
        return None
    try:
        return str(Unit(unit).to_string("fits"))
    except ValueError:
        return _ascii(unit)


def _ascii(text: str) -> str:
    """A header holds only printable ASCII."""
    return "".join(c if " " <= c <= "~" else c.encode("unicode_escape").decode() for c in text)
