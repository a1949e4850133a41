"""From a caller's arguments to flat float64 rows, and the verdict on each row."""

import math
import sys
import traceback
import warnings
from collections.abc import Iterable, Sequence
from itertools import takewhile
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import BadRowsWarning, InputError
from onoff_jax.kernels.declaration import Input, faults
from onoff_jax.kernels.statistics.inputs import MEASUREMENT
from onoff_jax.status import Status

Floats = NDArray[np.float64]
Codes = NDArray[np.uint8]


class Rows:
    """Named arguments, broadcast together. They are converted a block at a time, to save memory."""

    def __init__(self, **arguments: ArrayLike) -> None:
        self.given = {name: _numbers(name, value) for name, value in arguments.items()}
        try:
            self.shape = np.broadcast(*self.given.values()).shape
        except ValueError:
            shapes = ", ".join(f"{name} {x.shape}" for name, x in self.given.items() if x.ndim)
            raise InputError(f"give arguments whose shapes broadcast, not {shapes}") from None
        self.size = math.prod(self.shape)

    @property
    def arrays(self) -> list[NDArray[Any]]:
        """The arguments in their common shape."""
        return list(map(self._broadcast, self.given))

    def __getitem__(self, block: slice) -> list[Floats]:
        """Each argument's values in a range of flat positions."""
        return self.take(self.given, block)

    def take(self, names: Iterable[str], block: slice) -> list[Floats]:
        """The same for some of the arguments."""
        return [
            np.asarray(
                array.reshape(-1)[block]
                if array.ndim <= 1 or array.flags.c_contiguous
                else array.flat[block],
                dtype=np.float64,
            )
            for array in map(self._broadcast, names)
        ]

    def at(self, places: NDArray[np.intp]) -> "Rows":
        """The rows at some flat positions. Scalars stay as they are, but for the first argument."""
        first = next(iter(self.given))
        spread = (name for name, x in self.given.items() if x.ndim or name == first)
        return Rows(**self.given | {name: self._broadcast(name).flat[places] for name in spread})

    def _broadcast(self, name: str) -> NDArray[Any]:
        array = self.given[name]
        return array if array.shape == self.shape else np.broadcast_to(array, self.shape)


def _numbers(name: str, value: Any) -> NDArray[Any]:
    """An array of real numbers, with NaN where the value is masked or missing."""
    if getattr(value, "unit", None) is not None:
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


def _ratio(value: Any) -> Any:
    """A ratio in units such as s/h or percent, as a pure number."""
    if getattr(value.unit, "physical_type", None) != "dimensionless":
        return value
    return value * value.unit.to("")


def row_status(n_on: Floats, n_off: Floats, alpha: Floats) -> Codes:
    """The status of each row, for work on the host. A statistic checks its own on the device."""
    return status_of(MEASUREMENT, (n_on, n_off, alpha))


def status_of(inputs: Sequence[Input], columns: Sequence[Floats]) -> Codes:
    """The same for any inputs."""
    status = np.zeros(len(columns[0]), np.uint8)
    for cause, bad in faults(inputs, columns):
        if bad.any():
            status[bad] = cause
    return status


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


def check_range(name: str, values: Floats, least: float, most: float, wording: str = "") -> None:
    """Refuse an argument that is out of range in any row. NaN is left to make a bad row."""
    if (outside := (values < least) | (values > most)).any():
        raise _out_of_range(name, wording, least, most, f"{values[outside][0]:g}")


def check_option(option: Input, value: float) -> float:
    """An input that is to be one number for all rows."""
    if not isinstance(value, Real) or not option.low <= float(value) <= option.high:
        raise _out_of_range(option.name, option.wording, option.low, option.high, repr(value))
    return float(value)


def _out_of_range(name: str, wording: str, least: float, most: float, given: str) -> InputError:
    kind = f" as {wording}" if wording else ""
    return InputError(f"give {name}{kind} from {least:.8g} to {most:.8g}, not {given}")
