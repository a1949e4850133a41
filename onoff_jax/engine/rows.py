"""From a caller's arguments to flat float64 rows, and the verdict on each row."""

import math
import sys
import traceback
import warnings
from itertools import takewhile
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import BadRowsWarning, InputError
from onoff_jax.status import MAX_ALPHA, MAX_COUNT, MAX_LEVEL, MIN_ALPHA, MIN_LEVEL, Status

Floats = NDArray[np.float64]
Codes = NDArray[np.uint8]


class Rows:
    """Named arguments, broadcast together. They are converted a block at a time, to save memory."""

    def __init__(self, **arguments: ArrayLike) -> None:
        arrays = {name: _numbers(name, value) for name, value in arguments.items()}
        try:
            self.shape = np.broadcast(*arrays.values()).shape
        except ValueError:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
            raise InputError(f"give arguments whose shapes broadcast, not {shapes}") from None
        self.size = math.prod(self.shape)
        self.arrays = [
            array if array.shape == self.shape else np.broadcast_to(array, self.shape)
            for array in arrays.values()
        ]

    def __getitem__(self, block: slice) -> list[Floats]:
        """Each argument's values in a range of flat positions."""
        return [
            np.asarray(
                array.reshape(-1)[block]
                if array.ndim <= 1 or array.flags.c_contiguous
                else array.flat[block],
                dtype=np.float64,
            )
            for array in self.arrays
        ]


def _numbers(name: str, value: Any) -> NDArray[Any]:
    """An array of real numbers, with NaN where the value is masked or missing."""
    if getattr(value, "unit", None) is not None and name == "alpha":
        value = _ratio(value)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            # None, and the NA of pandas, whose comparisons are neither true nor false.
            flat = [x if (x == x) is not x and x is not None else np.nan for x in array.flat]
            array = np.array(flat).reshape(array.shape)
            array = array.astype(np.float64) if array.dtype.kind == "O" else array
        if array.dtype.kind not in "biuf":
            raise TypeError(array.dtype)
    except (TypeError, ValueError):
        raise InputError(f"give {name} as real numbers, or an array of them") from None
    # NumPy's and astropy's masked arrays both have a mask; a pandas Series has a method there.
    mask = getattr(value, "mask", None)
    if isinstance(mask, np.ndarray | np.bool_) and mask.any():
        return np.where(mask, np.nan, array)
    return array


def _ratio(alpha: Any) -> Any:
    """A ratio of exposures in different units, such as s/h, as a pure number."""
    if getattr(alpha.unit, "physical_type", None) != "dimensionless":
        return alpha
    return alpha * alpha.unit.to("")


def row_status(n_on: Floats, n_off: Floats, alpha: Floats) -> Codes:
    """The status of each row before any computation."""
    ranges = (n_on, 0, MAX_COUNT), (n_off, 0, MAX_COUNT), (alpha, MIN_ALPHA, MAX_ALPHA)
    if not len(alpha) or all(low <= x.min() and x.max() <= high for x, low, high in ranges):
        return np.zeros(len(alpha), np.uint8)
    fewest, most = np.minimum(n_on, n_off), np.maximum(n_on, n_off)
    good = np.all([(low <= x) & (x <= high) for x, low, high in ranges], axis=0)
    causes = {
        Status.GOOD: good,
        Status.MISSING: np.isnan(fewest) | np.isnan(alpha),
        Status.NEGATIVE_COUNT: fewest < 0,
        Status.ALPHA_NOT_POSITIVE: alpha <= 0,
        Status.COUNT_TOO_LARGE: most > MAX_COUNT,
    }
    return np.select(list(causes.values()), list(causes), Status.ALPHA_OUT_OF_RANGE).astype(
        np.uint8
    )


def warn_of_bad_rows(status: Codes) -> None:
    """One warning that counts the bad rows and names the first."""
    if not (bad := np.count_nonzero(status)):
        return
    first = int(np.argmax(status != 0))
    place = tuple(map(int, np.unravel_index(first, status.shape))) if status.ndim > 1 else first
    warnings.warn(
        f"{bad} of {status.size} rows are bad and give NaN; the first is row {place}: "
        f"{Status(int(status.flat[first])).message}",
        BadRowsWarning,
        stacklevel=_caller_level(),
    )


def _caller_level() -> int:
    """The stack level of the first frame outside this package."""
    package = str(Path(__file__).parents[1])
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return 1 + sum(1 for _ in takewhile(lambda f: f.f_code.co_filename.startswith(package), frames))


def check_level(name: str, level: float) -> float:
    """A probability that the bounds can be computed for."""
    if not isinstance(level, Real) or not MIN_LEVEL <= level <= MAX_LEVEL:
        raise InputError(
            f"give {name} as a probability from {MIN_LEVEL} to {MAX_LEVEL}, such as 0.95, "
            f"not {level!r}"
        )
    return float(level)


def check_count(name: str, count: int, least: int, most: int) -> int:
    """A whole number of points or draws."""
    if not isinstance(count, Integral) or not least <= count <= most:
        raise InputError(f"give {name} as a whole number from {least} to {most:,}, not {count!r}")
    return int(count)
