"""Stages compiled for a device, each in a small fixed set of shapes."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.errors import JaxRuntimeError
from jax.experimental.xla_metadata import set_xla_metadata
from jax.stages import Compiled

from onoff_jax.engine import devices, executables
from onoff_jax.engine.devices import Device
from onoff_jax.engine.stage import Stage
from onoff_jax.kernels.settings import kernel_settings

# Our own threads keep the cores busy, and a loop that XLA splits among its own is not vectorised.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
# One piece of code cannot call XLA's library of matrix products.
_AS_ONE_OPTIONS = _CPU_OPTIONS | {"xla_cpu_experimental_ynn_fusion_type": ""}
# From JAX 0.12 it runs whole tiles more slowly than XLA's usual code does.
_TILES_AS_ONE = jax.__version_info__ < (0, 12)


class Plan(NamedTuple):
    """All that a program is compiled for."""

    stage: Stage
    device: Device
    capacity: int
    tile: int
    columns: int
    constants: int


_compiled: dict[Plan, Compiled] = {}
_compiling = Lock()


def get(plan: Plan, upcoming: Iterable[Plan]) -> Compiled:
    """A plan's program. If it has yet to be compiled, the other cores compile the upcoming ones."""
    if (found := _compiled.get(plan)) is not None:
        return found
    with _compiling, ThreadPoolExecutor(devices.cores()) as pool:
        others = list(upcoming)
        shared = iter(others)
        try:
            # Once the main thread has ended, Python starts no helpers.
            with suppress(RuntimeError):
                for _ in others[: devices.cores() - 1]:
                    pool.submit(_keep, shared)
            _keep([plan])
            _keep(shared)
        finally:
            others.clear()
    return _compiled[plan]


def _keep(plans: Iterable[Plan]) -> None:
    for plan in plans:
        if plan not in _compiled:
            _compiled[plan] = _compile(plan)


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


@kernel_settings()
def _compile(plan: Plan) -> Compiled:
    stage, device, capacity, tile, columns, constants = plan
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
