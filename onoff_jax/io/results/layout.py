"""Lay out a result file, and put rows into their places in it.

HDF5 lays out the file and the rows are then written with plain writes. The library does not
survive a full disk in good order, whereas a plain write just raises.
"""

import io
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from onoff_jax import __version__
from onoff_jax.io.atomic import check_room
from onoff_jax.io.results.file_format import FORMAT_VERSION, INPUT, TABLE, encode_attributes
from onoff_jax.status import Status

_LIBRARIES = ("jax", "numpy", "h5py")
_WRITE_BYTES = 2**21
"""A block that is still in the processor's cache when it is written."""


@dataclass(frozen=True)
class Dataset:
    """An array with one entry for each row, wherever it lies."""

    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    attributes: Mapping[str, Any]
    read: Callable[[slice], NDArray[Any]] | None = field(default=None, compare=False)

    @property
    def row_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.row_shape)


class Contents(NamedTuple):
    """Some rows of a result file: their number, and the datasets by their paths."""

    rows: int
    datasets: Mapping[str, Dataset]


def common_layout(sources: Iterable[Contents]) -> Contents:
    """The datasets that hold all these rows: the widest text, and every mask."""
    layout: dict[str, Dataset] = {}
    count = 0
    for rows, datasets in sources:
        if count == 0:
            layout = {}
        elif rows == 0:
            continue
        count += rows
        for path, dataset in datasets.items():
            dtype = dataset.dtype
            if path in layout:
                dtype = np.result_type(dtype, layout[path].dtype)
            layout[path] = replace(dataset, dtype=dtype, read=None)
    return Contents(count, layout or {TABLE: Dataset(np.dtype([("status", np.uint8)]), (), {})})


class LaidOutFile:
    """An empty file that is given places for all its rows. Unwritten rows are zero."""

    def __init__(self, stream: BinaryIO, layout: Contents) -> None:
        self.stream, self.layout = stream, common_layout([layout])
        datasets = self.layout.datasets
        check_room(stream.name, layout.rows * sum(item.row_bytes for item in datasets.values()))
        self._starts = {}
        with _open_hdf5(stream, "w") as file:
            for path, dataset in datasets.items():
                if path.startswith(f"{INPUT}/") and INPUT not in file:
                    file.create_group(INPUT, track_order=True)
                creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
                creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
                made = file.create_dataset(
                    path,
                    (layout.rows, *dataset.row_shape),
                    _marked_utf8(dataset.dtype),
                    dcpl=creation,
                    fill_time="never",
                )
                made.attrs.update(dataset.attributes)
                self._starts[path] = made.id.get_offset() or 0

    def offset(self, path: str, row: int) -> int:
        """Where a row of a dataset lies in the file."""
        return int(self._starts[path] + row * self.layout.datasets[path].row_bytes)

    def put(self, start: int, source: Contents) -> None:
        """Write rows from the row `start` on. One thread prepares a block as another writes."""
        writing = threading.Lock()

        def put_block(path: str, rows: slice) -> None:
            read = source.datasets[path].read
            assert read
            block = np.ascontiguousarray(read(rows), self.layout.datasets[path].dtype)
            offset = self.offset(path, start + rows.start)
            with writing:
                self.stream.seek(offset)
                self.stream.write(block.reshape(-1).view(np.uint8).data)
            release(self.stream, offset, block.nbytes)

        with ThreadPoolExecutor(2) as pool:
            for path in source.datasets if source.rows else ():
                step = max(1, _WRITE_BYTES // max(1, self.layout.datasets[path].row_bytes))
                blocks = [
                    slice(first, min(first + step, source.rows))
                    for first in range(0, source.rows, step)
                ]
                list(pool.map(put_block, [path] * len(blocks), blocks))
        self.stream.flush()

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        """Give the table its attributes, without which no reader takes this for a result file."""
        with _open_hdf5(self.stream, "r+") as file:
            file[TABLE].attrs.update(encode_attributes(_own_attributes() | dict(attributes)))


def release(stream: BinaryIO, offset: int = 0, size: int = 0) -> None:
    """Tell the system that we are done with some bytes of a file, by default all.

    Linux then starts writing new ones, which leaves little to flush at the end. It frees the memory
    of old ones for the next.
    """
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(stream.fileno(), offset, size, os.POSIX_FADV_DONTNEED)


def _marked_utf8(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names:
        return np.dtype([(name, _marked_utf8(dtype[name])) for name in dtype.names])
    return h5py.string_dtype("utf-8", dtype.itemsize) if dtype.kind == "S" else dtype


@contextmanager
def _open_hdf5(stream: BinaryIO, mode: str) -> Iterator[h5py.File]:
    position = stream.tell()
    with _DeferringFile(stream.fileno(), "r+", closefd=False) as raw:
        with h5py.File(raw, mode) as file:
            yield file
        raw.seek(position)  # The stream shares it, and remembers it.
        if raw.error:
            raise raw.error


class _DeferringFile(io.FileIO):
    """A file that keeps a failure to write for later, so that HDF5 never sees one."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0


@cache
def _own_attributes() -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "status": {int(status): status.message for status in Status},
        "versions": {"onoff-jax": __version__} | {name: version(name) for name in _LIBRARIES},
    }
