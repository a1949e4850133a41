"""The devices that a call runs on, and the threads that feed them."""

import os
from typing import Any

import jax

from onoff_jax.errors import InputError

Device = Any

# With several blocks in flight on a GPU, one is sorted or copied while another is computed.
_THREADS_PER_GPU = 8


def find(kind: str) -> list[Device]:
    """All of this machine's devices of a kind; "auto" is whichever JAX prefers."""
    if kind not in ("auto", "cpu", "gpu"):
        raise InputError(f"the device must be 'auto', 'cpu' or 'gpu', not {kind!r}")
    try:
        return list(jax.local_devices(backend=None if kind == "auto" else kind))
    except RuntimeError as error:
        if kind != "gpu":
            raise
        raise InputError(
            "JAX finds no GPU: install the package with its cuda extra, or choose the device 'cpu'"
        ) from error


def describe(kind: str) -> str:
    """The devices in a few words."""
    devices = find(kind)
    if devices[0].platform == "cpu":
        return f"CPU ({cores()} {'core' if cores() == 1 else 'cores'})"
    name = str(devices[0].device_kind)
    return name if len(devices) == 1 else f"{len(devices)} × {name}"


def cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads(devices: list[Device]) -> int:
    """How many blocks to work on at once."""
    if devices[0].platform == "cpu":
        # A spare one keeps the cores busy while others hand their rows to XLA.
        return cores() + 1
    return max(min(cores(), _THREADS_PER_GPU * len(devices)), 2 * len(devices))


def memory_per_thread(device: Device) -> int:
    """The bytes that one block may take on a GPU. Half of the free memory is left to others."""
    stats = device.memory_stats()
    return int(stats["bytes_limit"] - stats["bytes_in_use"]) // (2 * _THREADS_PER_GPU)
