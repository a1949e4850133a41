"""Read a result file."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import DTypeLike, NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.files import reading
from onoff_jax.io.images.geometry import Geometry
from onoff_jax.io.results.file_format import (
    INPUT,
    INPUT_MASK,
    TABLE,
    datasets,
    decode_attributes,
    open_result_file,
    row_blocks,
)
from onoff_jax.io.results.text import as_numbers, as_text, number_type

if TYPE_CHECKING:
    import pandas
    from astropy.table import Table
    from astropy.wcs import WCS

Selection = int | slice | Sequence[int] | NDArray[np.integer] | NDArray[np.bool_]
ALL = slice(None)

_KIND_BY_COLUMN = {
    "best_model": "fit",
    "mu_sig": "simulation",
    "selected": "population",
    "log_b01": "catalog",
}
"""Files of releases before 0.3 do not state their kind. The first of these columns tells it."""


@dataclass(frozen=True)
class StoredArray:
    """An array that stays on disk. Index it to load some rows: `array[7]`, `array[[9, 2]]`."""

    _results: "Results"
    _path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows, *rest = index if isinstance(index, tuple) else (index,)
        with self._results.open() as file:
            loaded = _take(file[self._path], rows)
        leading = () if isinstance(rows, int | np.integer) else (ALL,)
        return loaded[(*leading, *rest)] if rest else loaded

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<StoredArray /{self._path}, shape {self.shape}>"


class Grid(NamedTuple):
    """Each row's posterior: `logpdf[i]` is its log density at `signal[i]`."""

    signal: StoredArray
    logpdf: StoredArray


class Results:
    """A result file. Only what is asked for is loaded, and no file is held open.

    A column is `results["mode"]` or `results.mode`. That of a map has the shape of the image.
    """

    path: Path
    columns: tuple[str, ...]
    attrs: dict[str, Any]
    """The table's attributes, with JSON decoded."""
    arrays: dict[str, StoredArray]
    """The datasets beside the table, such as `grid/signal`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        with open_result_file(Path(path)) as file, reading(path):
            self._signature = _signature(self.path)
            self.columns = file[TABLE].dtype.names
            self.attrs = decode_attributes(file[TABLE].attrs)
            self._rows = len(file[TABLE])
            self.arrays = {
                name: StoredArray(self, name, dataset.shape, dataset.dtype)
                for name, dataset in datasets(file).items()
                if name.split("/")[0] not in (TABLE, INPUT, INPUT_MASK)
            }

    @property
    def kind(self) -> str:
        """What the file holds: a catalog, map, simulation, population, fit or user's table."""
        told = (kind for column, kind in _KIND_BY_COLUMN.items() if column in self.columns)
        return str(self.attrs.get("kind") or next(told, "table"))

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that determined the results: levels, prior and so on."""
        return dict(self.attrs.get("settings", {}))

    @cached_property
    def geometry(self) -> Geometry | None:
        """A map's shape and WCS. A shard has only some of those pixels."""
        return Geometry.from_json(self.attrs["map"]) if "map" in self.attrs else None

    @property
    def wcs(self) -> "WCS | None":
        """A map's WCS, if its image had one."""
        return self.geometry and self.geometry.wcs

    def whole_map(self) -> Geometry:
        """The geometry of a map that has all its pixels."""
        assert self.geometry
        if not self._is_whole_map:
            raise InputError(f"{self.path} is one shard of a map; join all with `onoff merge`.")
        return self.geometry

    @property
    def _is_whole_map(self) -> bool:
        return "map" in self.attrs and len(self) == math.prod(self.attrs["map"]["shape"])

    @property
    def input_files(self) -> list[str]:
        """The files that the run read, by their absolute paths at the time."""
        return list(self.attrs.get("inputs", {}).get("files", []))

    @property
    def grid(self) -> Grid | None:
        """The posterior grids, if the run was asked for them."""
        if "grid/signal" not in self.arrays:
            return None
        return Grid(self.arrays["grid/signal"], self.arrays["grid/logpdf"])

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<Results {self.path.name}: {len(self):,} rows of {', '.join(self.columns)}>"

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self.columns:
            raise KeyError(f"{column!r} is not among the columns {', '.join(self.columns)}")
        values = as_text(self.read_column(column, slice(0, len(self))))
        return values.reshape(self.attrs["map"]["shape"]) if self._is_whole_map else values

    def __getattr__(self, column: str) -> NDArray[Any]:
        if column not in vars(self).get("columns", ()):
            raise AttributeError(f"A result file has no attribute or column {column!r}")
        return self[column]

    @contextmanager
    def open(self) -> Iterator[h5py.File]:
        """Open the file in h5py, provided that it is still the one that was first read."""
        with open_result_file(self.path) as file:
            if _signature(self.path) != self._signature:
                raise InputError(f"{self.path} has changed since it was opened; read it again.")
            yield file

    def read(self, rows: Selection = ALL) -> NDArray[np.void]:
        """Some rows of the table as stored: a structured array, with text as UTF-8 bytes."""
        with self.open() as file:
            return _take(file[TABLE], rows)

    def read_column(self, column: str, rows: slice) -> NDArray[Any]:
        """One column as stored, from `rows.start` to before `rows.stop`."""
        with self.open() as file:
            table = file[TABLE]
            blocks = row_blocks(rows.stop - rows.start, table.dtype.itemsize)
            spans = (slice(rows.start + x.start, rows.start + x.stop) for x in blocks)
            return np.concatenate([table[span][column].copy() for span in spans])

    def blocks(self) -> Iterator[NDArray[np.void]]:
        """The whole table as `read` gives it, a few megabytes at a time."""
        with self.open() as file:
            table = file[TABLE]
            for rows in row_blocks(len(self), table.dtype.itemsize):
                yield table[rows]

    def with_input(
        self, rows: Selection = ALL, *, fold_case: bool = False, as_typed: bool = False
    ) -> dict[str, Column]:
        """The table's columns and then the input's, with `input_` before a name that clashes.

        A CSV file's columns are stored as text. Unless `as_typed`, one of numbers gives numbers.
        """
        units = self.attrs.get("units", {})
        fold = str.lower if fold_case else str
        numbers = {} if as_typed else self._number_types
        with self.open() as file:
            records = np.atleast_1d(_take(file[TABLE], rows))
            found = {name: Column(records[name], unit=units.get(name)) for name in self.columns}
            if self._is_whole_map:
                found |= pixel_columns(tuple(self.attrs["map"]["shape"]), rows)
            stored = dict(file.get(INPUT, {}))
            own_names = {fold(dataset.attrs["name"]) for dataset in stored.values()}
            taken = set(map(fold, found))
            for key, dataset in stored.items():
                name = own_name = dataset.attrs["name"]
                while fold(name) in taken or (name != own_name and fold(name) in own_names):
                    name = f"input_{name}"
                taken.add(fold(name))
                mask = file.get(f"{INPUT_MASK}/{key}")
                found[name] = Column(
                    np.atleast_1d(_take(dataset, rows)),
                    None if mask is None else np.atleast_1d(_take(mask, rows)),
                    dataset.attrs.get("unit"),
                )
                if key in numbers:
                    found[name] = as_numbers(found[name], numbers[key])
        return found

    def blocks_with_input(self, **options: bool) -> Iterator[dict[str, Column]]:
        """The whole of `with_input`, a few megabytes at a time."""
        empty = self.with_input(slice(0), as_typed=True)
        row_bytes = sum(column.values.itemsize for column in empty.values())
        return (self.with_input(rows, **options) for rows in row_blocks(len(self), row_bytes))

    @cached_property
    def _number_types(self) -> dict[str, type[np.number]]:
        numerals = self.attrs.get("inputs", {}).get("numerals", ())
        with self.open() as file:
            types = {
                key: number_type(text[rows] for rows in row_blocks(len(text), text.dtype.itemsize))
                for key, text in dict(file.get(INPUT, {})).items()
                if text.dtype.kind == "S" and text.attrs["name"] in numerals
            }
        return {key: found for key, found in types.items() if found}

    def to_table(self, rows: Selection = ALL) -> "Table":
        """An astropy table of the results and the input's other columns, with units and masks."""
        return as_table(self.with_input(rows), self.attrs)

    def to_pandas(self, rows: Selection = ALL) -> "pandas.DataFrame":
        """The same as a pandas frame."""
        return self.to_table(rows).to_pandas()


def read_results(path: str | Path) -> Results:
    """Open a result file, without loading its rows or grids."""
    return Results(path)


def as_table(columns: dict[str, Column], attributes: dict[str, Any]) -> "Table":
    """An astropy table of these columns, described by a result file's attributes."""
    from astropy import table, units

    meanings = attributes.get("columns", {})
    made = table.Table(meta={key: item for key, item in attributes.items() if key != "columns"})
    for name, column in columns.items():
        values = as_text(column.values)
        made[name] = values if column.mask is None else table.MaskedColumn(values, mask=column.mask)
        made[name].description = meanings.get(name)
        if column.unit:
            made[name].unit = units.Unit(column.unit, parse_strict="silent")
    return made


def pixel_columns(shape: tuple[int, ...], rows: Selection) -> dict[str, Column]:
    """Where some rows of a map lie: `x_pixel`, `y_pixel` and, among several, `plane`, from 0."""
    count, (height, width) = math.prod(shape), shape[-2:]
    index = np.arange(*rows.indices(count)) if isinstance(rows, slice) else np.atleast_1d(rows)
    index = np.flatnonzero(index) if index.dtype == bool else index.astype(np.int64) % count
    found = {"x_pixel": index % width, "y_pixel": index // width % height}
    if count > height * width:
        found["plane"] = index // (height * width)
    return {name: Column(values) for name, values in found.items()}


def _signature(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _take(dataset: h5py.Dataset, rows: Selection) -> NDArray[Any]:
    """Index as NumPy does. HDF5 itself takes rows only in rising order, each once."""
    taken: NDArray[Any]
    if isinstance(rows, int | np.integer) or (isinstance(rows, slice) and (rows.step or 1) > 0):
        taken = dataset[rows]
        return taken
    count = len(dataset)
    index = np.arange(*rows.indices(count)) if isinstance(rows, slice) else np.asarray(rows)
    if index.dtype == bool and index.shape == (count,):
        index = np.flatnonzero(index)
    if index.size and (
        index.dtype.kind not in "iu" or not -count <= index.min() <= index.max() < count
    ):
        raise IndexError(f"Rows are chosen by whole numbers below {count}, or by a mask that long")
    wanted, order = np.unique(index.astype(np.int64) % max(1, count), return_inverse=True)
    taken = np.empty((len(wanted), *dataset.shape[1:]), dataset.dtype)
    # A list of many rows is slow in HDF5, so read the span of those in each block.
    for block in row_blocks(count, dataset.nbytes // max(1, count)):
        first, last = np.searchsorted(wanted, (block.start, block.stop))
        if first < last:
            near = wanted[first:last]
            taken[first:last] = dataset[near[0] : near[-1] + 1][near - near[0]]
    return np.asarray(taken[order])
