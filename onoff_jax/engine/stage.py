"""One kernel on one device, in a small fixed set of compiled shapes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from threading import Lock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.errors import JaxRuntimeError
from jax.experimental.xla_metadata import set_xla_metadata
from jax.stages import Compiled
from numpy.typing import NDArray

from onoff_jax.engine import devices, executables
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
# Our own threads keep the cores busy, and a loop that XLA splits among its own is not vectorised.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
# One piece of code cannot call XLA's library of matrix products.
_AS_ONE_OPTIONS = _CPU_OPTIONS | {"xla_cpu_experimental_ynn_fusion_type": ""}
# From JAX 0.12 it runs whole tiles more slowly than XLA's usual code does.
_TILES_AS_ONE = jax.__version_info__ < (0, 12)
_compiling = Lock()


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

    def run(
        self,
        device: Device,
        columns: list[Floats],
        index: NDArray[np.intp],
        constants: tuple[float, ...],
    ) -> Iterator[tuple[Place, list[NDArray[Any]]]]:
        """The results for the rows at an increasing `index`, a batch at a time with its place."""
        capacity, tile = self._shape(device, len(index), len(columns[0]))
        with _compiling:
            program = _compile(self, device, capacity, tile, len(columns), len(constants))
        whole = len(index) == len(columns[0])
        for start in range(0, len(index), capacity):
            batch = index[start : start + capacity]
            size = len(batch)
            tiles = -(-size // tile)
            packed = np.empty((len(columns), capacity))
            for row, column in zip(packed, columns, strict=True):
                if whole:
                    row[:size] = column[start : start + size]
                else:
                    column.take(batch, out=row[:size], mode="clip")
            if size % tile:
                packed[:, size : tiles * tile] = packed[:, :1]
            results = program(packed, np.array([tiles, *constants], np.float64))
            place = slice(start, start + size) if whole else batch
            yield place, [np.asarray(result)[:size] for result in results]

    def _shape(self, device: Device, rows: int, block: int) -> tuple[int, int]:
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


def program(stage: Stage, tile: int) -> Callable[[Array, Array], tuple[Array, ...]]:
    """The function to compile: from packed rows, and the count of tiles with the constants."""

    def run(packed: Array, numbers: Array) -> tuple[Array, ...]:
        tiles, *constants = numbers
        capacity = packed.shape[1]
        if tile == capacity:
            return stage(*packed, *constants)

        # One shape serves every length, since the loop stops after the last tile in use.
        kernel = jax.jit(stage)

        def take(i: Array | int) -> list[Array]:
            return [lax.dynamic_slice_in_dim(column, i * tile, tile) for column in packed]

        # A tile arrives as the loop's state: XLA may not vectorise code that slices its own input.
        def fill(i: Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
            rows, results = state
            put = partial(lax.dynamic_update_slice_in_dim, start_index=i * tile, axis=0)
            return take(i + 1), tuple(map(put, results, kernel(*rows, *constants)))

        shapes = kernel.eval_shape(*take(0), *constants)
        empty = tuple(jnp.zeros((capacity, *s.shape[1:]), s.dtype) for s in shapes)
        return tuple(lax.fori_loop(0, tiles.astype(int), fill, (take(0), empty))[1])

    return run


def _as_one(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ask XLA for one piece of code in place of hundreds: it compiles and runs sooner."""
    hint = partial(set_xla_metadata, xla_cpu_small_call="true", inlineable="false")
    return lambda *arguments: hint(jax.jit(function)(*arguments))


@cache
def _compile(
    stage: Stage, device: Device, capacity: int, tile: int, columns: int, constants: int
) -> Compiled:
    sharding = jax.device_put(0.0, device).sharding
    shapes = [(columns, capacity), (1 + constants,)]
    arguments = [jax.ShapeDtypeStruct(shape, np.float64, sharding=sharding) for shape in shapes]

    def build() -> Compiled:
        function = program(stage, tile)
        options = _CPU_OPTIONS if device.platform == "cpu" else None
        if tile == 1 or (options and _TILES_AS_ONE and not stage.points):
            # This rests on experimental parts of XLA, which another version may refuse.
            with suppress(JaxRuntimeError):
                return jax.jit(_as_one(function)).lower(*arguments).compile(_AS_ONE_OPTIONS)
        return jax.jit(function).lower(*arguments).compile(options)

    kernel = f"{stage.kernel.__module__}.{getattr(stage.kernel, '__qualname__', '<>')}"
    name = f"{kernel}{stage.static}{stage.points, tile, shapes}"
    # Closures and plain objects have no name that stands for their contents.
    return build() if "<" in name else executables.fetch(name, device, build)
