"""What the attributes of an HDF5 dataset say of its values.

These are the attribute conventions of the netCDF User's Guide. A netCDF-4 file is an HDF5 file.
"""

from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.block import Column

_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
# What netCDF fills unwritten values with if there is no _FillValue. Bytes have no spare value.
_DEFAULT_FILL = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
PACKING = {"scale_factor": 1, "add_offset": 0}


class AttributeFault(ValueError):
    """Why a dataset cannot be read, to follow "it"."""


class Coding(NamedTuple):
    """A value is stored × scale + offset. All else applies to the stored values."""

    unsigned: bool = False
    missing: tuple[Any, ...] = ()
    valid_min: Any = None
    valid_max: Any = None
    packing: NDArray[Any] | None = None
    """The scale and the offset, in the type of the values."""

    @classmethod
    def of(cls, dataset: Any) -> "Coding":
        dtype = dataset.dtype.base
        if dtype.kind in "SO":
            fills = (*words(dataset, "_FillValue"), *words(dataset, "missing_value"))
            return cls(missing=tuple(fill.encode() for fill in fills))
        if dtype.kind not in "biuf":
            return cls()
        unsigned = dtype.kind == "i" and words(dataset, "_Unsigned") in (["true"], ["True"])

        def stored(name: str, size: int | None = None) -> list[Any]:
            values = _numbers(dataset, name, size)
            if dtype.kind == "f":
                with np.errstate(over="ignore"):
                    return list(values.astype(dtype))
            return list(_as_unsigned(values) if unsigned and values.dtype.kind == "i" else values)

        fill = stored("_FillValue")
        default = _DEFAULT_FILL.get(dtype.str[1:])
        if not fill and default and dataset.fillvalue == default:
            fill = [default]
        (low,), (high,) = (stored(name, 1) or [None] for name in ("valid_min", "valid_max"))
        low, high = stored("valid_range", 2) or (low, high)
        return cls(unsigned, (*fill, *stored("missing_value")), low, high, _packing(dataset))

    def decode(self, stored: NDArray[Any]) -> Column:
        stored = _as_unsigned(stored) if self.unsigned else stored
        # NaN equals nothing, not even itself as a fill value.
        masks = [stored == mark if mark == mark else np.isnan(stored) for mark in self.missing]
        if self.valid_min is not None:
            masks.append(stored < self.valid_min)
        if self.valid_max is not None:
            masks.append(stored > self.valid_max)
        mask = np.logical_or.reduce(masks) if masks else None
        if self.packing is None:
            return Column(stored, mask)
        scale, offset = self.packing
        with np.errstate(over="ignore"):
            return Column(stored.astype(self.packing.dtype) * scale + offset, mask)


def is_dimension(dataset: Any) -> bool:
    """Whether the dataset only stands for the length of an axis, and holds no values."""
    return any(word.startswith(_DIMENSION) for word in words(dataset, "NAME"))


def units(dataset: Any) -> list[str]:
    return words(dataset, "unit") or words(dataset, "units")


def words(dataset: Any, name: str) -> list[str]:
    """The text of an attribute, which may be a string or an array of strings."""
    values = np.ravel(dataset.attrs.get(name, [])).tolist()
    text = (v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in values)
    return [word.strip() for word in text if isinstance(word, str)]


def _numbers(dataset: Any, name: str, size: int | None) -> NDArray[Any]:
    given = dataset.attrs.get(name, [])
    values = np.ravel([] if isinstance(given, h5py.Empty) else given)
    if values.dtype.kind not in "biuf" or (size and values.size not in (0, size)):
        raise AttributeFault(f"has the {name} {values.tolist()}, which netCDF does not allow")
    return values


def _packing(dataset: Any) -> NDArray[Any] | None:
    given = {name: found[0] for name in PACKING if len(found := _numbers(dataset, name, 1))}
    packing = PACKING | given
    if packing == PACKING:
        return None
    dtype = np.result_type(dataset.dtype.base, *given.values())
    return np.array(list(packing.values()), dtype if dtype.kind == "f" else np.int64)


def _as_unsigned(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(f"u{values.itemsize}")
