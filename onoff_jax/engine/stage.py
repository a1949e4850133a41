"""One kernel of a ladder, and how many rows it takes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import NDArray

from onoff_jax.engine import devices
from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats

Kernel = Callable[..., tuple[Array, ...]]
Place = slice | NDArray[np.intp]
Results = list[NDArray[Any]]

# So few rows go one by one, which takes no longer and compiles much sooner.
FEW_ROWS = 2**10
_CPU_VALUES = 2**13
_TILE_BYTES = 3 * 2**19
_GPU_ROWS = (2**10, 2**14, 2**18)


def _copy(outputs: Sequence[Floats], place: Place, results: Results) -> None:
    for output, value in zip(outputs, results[:-1], strict=True):
        output[place] = value


@dataclass(frozen=True)
class Stage:
    """A kernel from rows to results, the last of which says which rows it vouches for.

    The kernel is called as `kernel(*static, *rows, *constants)`. Equal stages share their compiled
    code, so `kernel` should be a module's function and not a closure.
    """

    kernel: Kernel
    static: tuple[Any, ...] = ()
    points: int = 0
    """Passed on by keyword, if results have that many points on an axis before the rows."""
    tile: int = 136
    """The rows that a CPU takes at once: as many as keep the working arrays in its cache, or 1."""
    suits: Callable[..., NDArray[np.bool_]] | None = field(default=None, compare=False)
    """Which rows are worth trying, from their NumPy columns."""
    store: Callable[[Sequence[Floats], Place, Results], None] = field(default=_copy, compare=False)
    """Puts the results of some rows in their place in the outputs."""

    def __call__(self, *arguments: Array) -> tuple[Array, ...]:
        """The results with the rows on their first axis."""
        options = {"points": self.points} if self.points else {}
        return tuple(result.T for result in self.kernel(*self.static, *arguments, **options))

    def shape(self, device: Device, rows: int, block: int) -> tuple[int, int]:
        """The rows of one call and of one tile, when that many of a block's are wanted."""
        if device.platform == "cpu":
            capacity = _CPU_VALUES >> (self.points // 32).bit_length() or 1
            if block <= FEW_ROWS or self.tile == 1:
                return max(capacity // 8, 1), 1
            # A large tile means a cheap kernel, which needs more rows to outweigh the call.
            return capacity * (4 if self.tile >= 256 else 1), min(self.tile, capacity)
        # The tile measures a row's working memory. Stages that go row by row need up to 12 kB.
        row_bytes = (_TILE_BYTES // self.tile if self.tile > 1 else 2**15) + 64 * self.points
        fitting = [
            size for size in _GPU_ROWS if size * row_bytes <= devices.memory_per_thread(device)
        ]
        size = next((size for size in fitting if rows <= 4 * size), max(fitting, default=2**6))
        return size, size
