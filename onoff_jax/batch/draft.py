"""A run's result file in the making, which lets each row be written once.

A part whose rows lie in a draft is a result file of no rows that says where they are. It gives
offsets in bytes, so it holds even if a kill leaves the draft unreadable to HDF5. Only the run that
made a draft ever writes to it, so this needs no lock either.
"""

import json
import os
import secrets
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.atomic import publish
from onoff_jax.io.files import read_range
from onoff_jax.io.results.layout import Contents, Dataset, LaidOutFile, common_layout
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import open_contents
from onoff_jax.io.text_size import ALWAYS_ALLOWED_WIDTH

_PLACE = "place_in_draft"
_CHECKED_BYTES = 4096


class Draft:
    """Takes a run's parts in order, for as long as they fit the layout of the first."""

    def __init__(self, folder: Path, rows: int) -> None:
        self._path = folder / f"draft-{secrets.token_hex(8)}"
        self._rows, self._written, self._fits = rows, 0, True
        self._stream: BinaryIO | None = None
        self._file: LaidOutFile | None = None

    @property
    def complete(self) -> bool:
        """Whether it holds every row of the run."""
        return self._fits and self._written == self._rows

    def add(self, part: Contents) -> tuple[Contents, dict[str, Any]]:
        """Put the next part's rows on disk, if they fit.

        Return what the part's own file is then to hold: its rows, and more attributes.
        """
        # One huge cell must not set the width of every row. The join will judge it.
        self._fits &= all(x.dtype.itemsize <= ALWAYS_ALLOWED_WIDTH for x in part.datasets.values())
        if not (part.rows and self._fits):
            return part, {}
        if self._file is None:
            self._stream = self._path.open("x+b")
            self._file = LaidOutFile(self._stream, Contents(self._rows, part.datasets))
        file, start, stop = self._file, self._written, self._written + part.rows
        same = common_layout([file.layout, part]).datasets == file.layout.datasets
        self._fits = same and stop <= self._rows
        if not self._fits:
            return part, {}
        file.put(start, part)
        os.fsync(file.stream.fileno())
        self._written = stop
        spans = {
            path: (file.offset(path, start), file.offset(path, stop)) for path in part.datasets
        }
        place = {
            "name": self._path.name,
            "rows": part.rows,
            "spans": spans,
            "checksum": _checksum(self._path, spans),
        }
        layout = {path: file.layout.datasets[path] for path in spans}
        return Contents(0, layout), {_PLACE: json.dumps(place)}

    def publish(self, output: Path, attributes: Mapping[str, Any], *, overwrite: bool) -> None:
        """Make a complete draft the result."""
        assert self._file and self.complete
        self._file.set_attributes(attributes)
        os.fsync(self._file.stream.fileno())
        publish(self._path, output, overwrite=overwrite)

    def close(self) -> None:
        # All that counts was flushed. After a full disk, the rest would fail again.
        if self._stream:
            with suppress(OSError):
                self._stream.close()


@contextmanager
def open_part(path: Path) -> Iterator[Contents]:
    """The rows of a part, whether they lie in its own file or in a draft."""
    stored = read_results(path).attrs.get(_PLACE)
    with open_contents(path) as own:
        if stored is None:
            yield own
            return
    place = json.loads(stored)
    draft, spans = path.with_name(place["name"]), place["spans"]
    try:
        intact = _checksum(draft, spans) == place["checksum"]
    except (FileNotFoundError, EOFError):  # Other failures may pass, and must not cost the part.
        intact = False
    if not intact:
        raise InputError(f"The rows of {path} are no longer in {draft}; run the command again.")
    found = {
        name: replace(dataset, read=partial(_read, draft, spans[name][0], dataset))
        for name, dataset in own.datasets.items()
    }
    yield Contents(place["rows"], found)


def _checksum(draft: Path, spans: Mapping[str, tuple[int, int]]) -> int:
    """Of the end of each span. A draft that was copied too early has zeros there, not a cut."""
    sizes = ((stop, min(stop - start, _CHECKED_BYTES)) for start, stop in spans.values())
    return zlib.crc32(b"".join(read_range(draft, stop - size, size) for stop, size in sizes))


def _read(draft: Path, offset: int, dataset: Dataset, rows: slice) -> NDArray[Any]:
    count, size = rows.stop - rows.start, dataset.row_bytes
    data = read_range(draft, offset + rows.start * size, count * size)
    return np.frombuffer(data, dataset.dtype).reshape(count, *dataset.row_shape)
