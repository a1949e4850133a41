"""The layout of a result file, which its reader and writer share. See docs/result-file.md.

A loop over h5py's `items()` or `values()` holds its global lock, and an exception from the loop's
body would keep that lock from other threads for good. So loops go over a `dict` of the group.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from onoff_jax import __version__
from onoff_jax.errors import InputError, is_system_error, unreadable
from onoff_jax.io.files import reading

FORMAT_VERSION = 1
TABLE = "results"
INPUT = "input"
INPUT_MASK = "input_mask"

JSON_ATTRIBUTES = frozenset(
    ("settings", "columns", "units", "status", "versions", "inputs", "tally", "map", "trials")
)
"""The attributes of the table that hold JSON. All others are plain scalars."""

BLOCK_BYTES = 2**23
"""How much of a dataset is in memory at once when a whole file is gone through."""


def encode_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: json.dumps(value) if key in JSON_ATTRIBUTES else value
        for key, value in attributes.items()
    }


def decode_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: json.loads(value) if key in JSON_ATTRIBUTES else np.asarray(value).tolist()
        for key, value in dict(attributes).items()
    }


def dataset_name(column: str) -> str:
    """The name under /input of a column, whose own name HDF5 may not allow."""
    if column in ("", "."):
        return f"%{column}"
    return column.replace("%", "%25").replace("/", "%2F")


def datasets(file: h5py.Group) -> dict[str, h5py.Dataset]:
    """Every dataset by its path, in the order written. Each has one entry for each row."""
    found: dict[str, h5py.Dataset] = {}
    for item in dict(file).values():
        found.update(datasets(item) if isinstance(item, h5py.Group) else {item.name[1:]: item})
    return found


def row_blocks(rows: int, row_bytes: int) -> Iterator[slice]:
    """Divide `rows` into blocks of about BLOCK_BYTES. No rows make one empty block."""
    step = max(1, BLOCK_BYTES // max(1, row_bytes))
    return (slice(start, min(start + step, rows)) for start in range(0, max(1, rows), step))


@contextmanager
def open_result_file(path: Path) -> Iterator[h5py.File]:
    """Open a result file of a version that this release can read."""
    if not path.is_file():
        raise InputError(f"There is no file {path}; give a result file made by `onoff run`.")
    # Through a Python file HDF5 takes no lock, which some cluster file systems would refuse.
    with path.open("rb") as stream:
        try:
            file = h5py.File(stream, "r")
        except OSError as error:
            if is_system_error(error):
                raise unreadable(path, error) from error
            raise InputError(
                f"{path} is not a whole HDF5 file; give a result file made by `onoff run`."
            ) from error
        with file:
            with reading(path):
                version = file[TABLE].attrs.get("format_version") if TABLE in file else None
            if not isinstance(version, np.integer):
                raise InputError(f"{path} is not a result file; make one with `onoff run`.")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format_version {version}, which is newer than the "
                    f"{FORMAT_VERSION} that onoff-jax {__version__} reads; upgrade onoff-jax."
                )
            yield file
