"""Rows through kernels: in blocks, on all cores and devices, with bad rows kept apart."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from onoff_jax.engine import devices
from onoff_jax.engine.block import Block
from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Codes, Floats, Rows, row_status, warn_of_bad_rows
from onoff_jax.errors import InputError
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.status import Status

_CPU_BLOCK, _GPU_BLOCK, _LEAST_BLOCK = 2**16, 2**19, 2**10


Work = Callable[[Block, list[Floats], list[Floats]], None]
"""Fills in a block's outputs from its columns, the first three being n_on, n_off and alpha."""


def evaluate(
    work: Work, rows: Rows, points: Sequence[int], device: str, block_rows: int | None = None
) -> tuple[list[Floats], Codes]:
    """The outputs and the status of all rows. An output with `points` gains that last axis."""
    targets = devices.find(device)
    try:
        outputs = [np.empty((rows.size, size) if size else rows.size) for size in points]
        status = np.empty(rows.size, np.uint8)
    except (MemoryError, ValueError):
        raise InputError("the results would not fit in memory: pass fewer rows at once") from None

    def run(span: slice, target: Device) -> None:
        columns, results = rows[span], [output[span] for output in outputs]
        block = Block(span.start, row_status(*columns[:3]), target)
        for extra in columns[3:]:
            block.reject(np.isnan(extra), Status.MISSING)
        with kernel_settings(), np.errstate(all="ignore"):
            work(block, columns, results)
        if np.count_nonzero(block.status):
            for result in results:
                result[block.status != 0] = np.nan
        status[span] = block.status

    workers = devices.threads(targets)
    size = block_rows or _block_rows(rows.size, sum(points), targets[0], workers)
    spans = [slice(start, start + size) for start in range(0, rows.size, size)]
    if len(spans) == 1:
        run(spans[0], targets[0])
    else:
        with ThreadPoolExecutor(workers) as pool:
            # Leaving `map` early, as Ctrl-C does, cancels the blocks that have not started.
            list(pool.map(run, spans, (targets[i % len(targets)] for i in range(len(spans)))))
    shaped = [output.reshape(rows.shape + output.shape[1:]) for output in outputs]
    return shaped, status.reshape(rows.shape)


def _block_rows(rows: int, points: int, device: Device, workers: int) -> int:
    """Blocks that give each thread the same number of rows."""
    weight = 1 + points // 256
    largest = _CPU_BLOCK if device.platform == "cpu" else _GPU_BLOCK
    if device.platform == "cpu" and rows * weight <= largest:
        workers = devices.cores()  # A spare thread would only add calls.
    blocks = workers * max(math.ceil(rows * weight / (largest * workers)), 1)
    return max(math.ceil(rows / blocks), _LEAST_BLOCK // weight, 1)


def compute(
    work: Work, rows: Rows, points: Sequence[int], device: str, block_rows: int | None = None
) -> list[Floats]:
    """The outputs alone, with a warning for bad rows."""
    outputs, status = evaluate(work, rows, points, device, block_rows)
    warn_of_bad_rows(status)
    return outputs
