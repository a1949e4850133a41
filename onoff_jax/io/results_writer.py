"""Write a result file, from rows in memory or by joining other result files."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.block import Column
from onoff_jax.io.results.file_format import (
    INPUT,
    INPUT_MASK,
    TABLE,
    dataset_name,
    datasets,
    open_result_file,
)
from onoff_jax.io.results.layout import Contents, Dataset, LaidOutFile, common_layout, release
from onoff_jax.io.text_size import check_text_size


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a result file. Text is fixed-width UTF-8 bytes."""

    columns: Mapping[str, NDArray[Any]]
    """The table's columns in order. A key such as `grid/signal` is the path of a dataset of its
    own, whose first axis runs over the rows."""
    input: Mapping[str, Column] = field(default_factory=dict)
    """The input's other columns."""

    def contents(self) -> Contents:
        """The same as a file's datasets. The table is packed as it is read."""
        fields = {key: item for key, item in self.columns.items() if "/" not in key}
        arrays = {key: item for key, item in self.columns.items() if "/" in key}
        labels = {}
        for name, column in self.input.items():
            path = f"{INPUT}/{dataset_name(name)}"
            arrays[path] = column.values
            labels[path] = {"name": name, **({"unit": column.unit} if column.unit else {})}
            if column.mask is not None and column.mask.any():
                arrays[f"{INPUT_MASK}/{dataset_name(name)}"] = column.mask
        count, *others = {len(array) for array in (fields | arrays).values()}
        if others:
            raise ValueError("Every array of a result file must have one entry for each row.")
        record = np.dtype([(name, values.dtype) for name, values in fields.items()])
        found = {TABLE: Dataset(record, (), {}, partial(_pack, fields, record))}
        for path, array in arrays.items():
            label = labels.get(path, {})
            found[path] = Dataset(array.dtype, array.shape[1:], label, array.__getitem__)
        return Contents(count, found)


def write_results(stream: BinaryIO, rows: Rows, attributes: Mapping[str, Any]) -> None:
    """Write `rows` into an empty file, such as `atomic_write` gives."""
    write_contents(stream, rows.contents(), attributes)


def write_contents(stream: BinaryIO, contents: Contents, attributes: Mapping[str, Any]) -> None:
    file = LaidOutFile(stream, contents)
    file.put(0, contents)
    file.set_attributes(attributes)


@contextmanager
def open_contents(path: Path) -> Iterator[Contents]:
    """The rows of a result file."""
    with open_result_file(path) as file:
        found = {
            name: Dataset(
                item.dtype,
                item.shape[1:],
                {} if name == TABLE else dict(item.attrs),
                item.__getitem__,
            )
            for name, item in datasets(file).items()
        }
        yield Contents(len(file[TABLE]), found)


def join_results(
    stream: BinaryIO,
    paths: Sequence[Path],
    attributes: Mapping[str, Any],
    open_rows: Callable[[Path], AbstractContextManager[Contents]] = open_contents,
) -> None:
    """Write the rows of several result files, one after another, into an empty file.

    The files have the same datasets, but for the width of text and the presence of masks.
    """

    def sources() -> Iterator[Contents]:
        for path in paths:
            with open_rows(path) as source:
                yield source

    held: Counter[str] = Counter()
    for rows, found in sources():
        held.update({path: rows * dataset.row_bytes for path, dataset in found.items()})
    layout = common_layout(sources())
    for name, dataset in layout.datasets.items():
        check_text_size(dataset.dtype.itemsize, layout.rows, held[name])
    file = LaidOutFile(stream, layout)
    start = 0
    for path in paths:
        with open_rows(path) as source:
            file.put(start, source)
        with path.open("rb") as copied:
            release(copied)
        start += source.rows
    file.set_attributes(attributes)


def _pack(columns: Mapping[str, NDArray[Any]], record: np.dtype[Any], rows: slice) -> NDArray[Any]:
    table = np.empty(rows.stop - rows.start, record)
    for name, values in columns.items():
        table[name] = values[rows]
    return table
