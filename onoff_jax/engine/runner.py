"""Host arrays through statistics, a chunk at a time, on all cores and devices."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine import chunks, devices, repeats
from onoff_jax.engine.chunks import Columns
from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats, Rows, check_range, warn_of_bad_rows
from onoff_jax.errors import InputError
from onoff_jax.kernels.declaration import Statistic
from onoff_jax.kernels.measurements import kind_of
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.status import Status

_CHUNKS_A_BLOCK = 4
"""On a CPU, where repeated rows are looked for in each block."""
_LEAST_BLOCK = 2**10
_turns = count()
"""Large chunks go to the devices in turn, also from one call to the next."""


def compute(statistic: Statistic, device: str, **given: ArrayLike) -> list[Floats]:
    """A statistic's outputs for a caller's arguments, with a warning for bad rows."""
    rows = Rows(**given)
    refuse_bad_options([statistic], rows)
    *outputs, status = evaluate([statistic], rows, devices.find(device)).values()
    warn_of_bad_rows(status)
    return outputs


def compute_version(statistic: Statistic, device: str, **given: ArrayLike) -> list[Floats]:
    """The same, by the statistic's version for the kind of measurement that is given."""
    return compute(kind_of(given).version(statistic), device, **given)


def refuse_bad_options(statistics: Sequence[Statistic], rows: Rows) -> None:
    """In a call, a value out of range is a bad row only if it is part of the measurement."""
    for each in (each for statistic in statistics for each in statistic.inputs):
        if each.below == Status.BAD_ARGUMENT and each.checked and each.name in rows.given:
            check_range(each.name, rows.given[each.name], each.low, each.high, each.wording)


def evaluate(
    statistics: Sequence[Statistic],
    rows: Rows,
    targets: Sequence[Device],
    kept: Sequence[str] = (),
    *,
    in_thread: bool = False,
) -> Columns:
    """Copies of the `kept` inputs, the statistics' outputs, and the status, by name.

    Inputs that are left out have their defaults. A statistic that fails on a row leaves the others'
    outputs as they are. `in_thread` is for a caller that shares its work among the cores itself.
    """
    statistics, on_cpu = tuple(statistics), devices.is_cpu(targets[0])
    names, scalars = _sources(statistics, rows)
    copies, outputs = {name: empty((rows.size,)) for name in kept}, allocate(statistics, rows.size)
    small, large = chunks.shapes(statistics, on_cpu)
    shape = small if rows.size <= chunks.SMALL_CHUNKS * small.rows else large
    # Only statistics with a choice of regimes cost more than a search for repeated rows.
    costly = on_cpu and any(statistic.regimes[0].suits for statistic in statistics)

    def stream(columns: Columns, results: Columns) -> None:
        for start in range(0, len(results["status"]), shape.rows):
            device = targets[next(_turns) % len(targets) if shape is large else 0]
            span = slice(start, start + shape.rows)
            chunk = _take(columns, span), scalars, _take(results, span)
            chunks.compute(statistics, device, shape, *chunk)

    def work(span: slice) -> None:
        columns = dict(zip(names, rows.take(names, span), strict=True))
        for name, copy in copies.items():
            copy[span] = columns[name] if name in columns else scalars[name]
        with kernel_settings():
            if not (costly and (found := repeats.find(columns))):
                return stream(columns, _take(outputs, span))
            fewer = allocate(statistics, len(found.distinct))
            stream(_take(columns, found.distinct), fewer)
        for name, values in fewer.items():
            values.take(found.origin, axis=0, out=outputs[name][span], mode="clip")
        return None

    block = _cpu_block(rows.size, shape.rows) if on_cpu else large.rows
    block = max(rows.size, 1) if in_thread else block
    in_blocks(work, rows.size, block, devices.threads(targets))
    return {name: x.reshape(rows.shape + x.shape[1:]) for name, x in (copies | outputs).items()}


def allocate(statistics: Sequence[Statistic], size: int) -> Columns:
    """Room for that many rows of results."""
    outputs = (output for statistic in statistics for output in statistic.outputs)
    columns = {x.name: empty((size, x.points) if x.points else (size,)) for x in outputs}
    return columns | {"status": np.empty(size, np.uint8)}


def empty(shape: tuple[int, ...]) -> Floats:
    """Room for one result."""
    try:
        return np.empty(shape)
    except (MemoryError, ValueError):
        raise InputError("the results would not fit in memory: pass fewer rows at once") from None


def in_blocks(work: Callable[[slice], None], rows: int, block: int, threads: int) -> None:
    """Call `work` on each block of rows, on several threads if there are several blocks."""
    spans = [slice(start, min(start + block, rows)) for start in range(0, rows, block)]
    if len(spans) == 1:
        return work(spans[0])
    with ThreadPoolExecutor(threads) as pool:
        # Leaving `map` early, as Ctrl-C does, cancels the blocks that have not started.
        list(pool.map(work, spans))
    return None


def _sources(statistics: Sequence[Statistic], rows: Rows) -> tuple[list[str], dict[str, float]]:
    """The inputs that go as columns, and the values of those that serve all rows."""
    names: dict[str, None] = {}
    scalars, made = {}, set()
    for statistic in statistics:
        for each in statistic.inputs:
            value = rows.given.get(each.name, each.default)
            if each.name in made:
                continue
            if each.option and not getattr(value, "ndim", 0):
                scalars[each.name] = float(value)  # type: ignore[arg-type]
            else:
                names[each.name] = None
        made |= {output.name for output in statistic.outputs}
    return list(names), scalars


def _cpu_block(rows: int, chunk: int) -> int:
    """Whole chunks where there are many, and otherwise an equal share for each core."""
    cores = devices.cores()
    if rows > 4 * cores * chunk:
        return chunk * min(rows // (4 * cores * chunk), _CHUNKS_A_BLOCK)
    return max(math.ceil(rows / cores), min(chunk, _LEAST_BLOCK))


def _take(columns: Columns, rows: slice | np.ndarray) -> Columns:
    return {name: values[rows] for name, values in columns.items()}
