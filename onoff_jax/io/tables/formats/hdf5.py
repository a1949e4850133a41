"""HDF5: a compound dataset, or a group with one dataset a column."""

from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import count_columns, listing, pick_table
from onoff_jax.io.tables.formats import netcdf
from onoff_jax.io.tables.formats.astropy_meta import read_units
from onoff_jax.io.tables.formats.hdf5_links import LinkedFiles
from onoff_jax.io.tables.table import TEXT, ArrayCells, Field, Table, ranged_parts, usual_row_size
from onoff_jax.io.text_size import check_text_size

_META = ".__table_column_meta__"


def open_hdf5(source: str, path: Path, options: ReadOptions) -> Table:
    with h5py.File(path, "r") as file:
        tables: dict[str, list[str]] = {}

        def note(name: str, node: Any) -> None:
            if columns := _column_names(node):
                tables[f"/{name}"] = columns

        note("", file)
        file.visititems(note)
        wanted = options.table and "/" + options.table.strip("/")
        where = pick_table(source, tables, wanted, options)
        node = file[where]
        if isinstance(node, h5py.Group):
            rows, fields = _describe_group(node, options)
        else:
            rows, fields = _describe_compound(node)
        readable = [name for name, field in fields.items() if not field.fault]
        grouped = isinstance(node, h5py.Group)
        used = [f"{where}/{name}" for name in readable] if grouped else [where, where + _META]
        linked = LinkedFiles.behind(file, [name for name in used if name in file])
        datasets = [node[name] for name in readable] if grouped else [node]
        stored_size = sum(dataset.dtype.itemsize * prod(dataset.shape[1:]) for dataset in datasets)
    files = (path, *linked.paths)
    read = partial(linked.read, _read, path, where, readable)
    row_size = max(stored_size, usual_row_size(fields))
    return Table(source, fields, rows, partial(ranged_parts, read, rows, row_size), files)


def _column_names(node: Any) -> list[str]:
    if isinstance(node, h5py.Group):
        return [
            name
            for name, child in list(node.items())
            if isinstance(child, h5py.Dataset)
            and not (child.dtype.names or child.shape is None or name.endswith(_META))
            and not netcdf.is_dimension(child)
        ]
    return list(node.dtype.names or ()) if isinstance(node, h5py.Dataset) and node.shape else []


def _field(dtype: np.dtype[Any], unit: str | None, shape: tuple[int, ...]) -> Field:
    base = TEXT if h5py.check_string_dtype(dtype.base) else dtype.base
    return Field.of(base, unit, shape + dtype.shape)


def _describe_compound(dataset: Any) -> tuple[int, dict[str, Field]]:
    if packing := [name for name in netcdf.PACKING if name in dataset.attrs]:
        raise InputError(
            f"The table {dataset.name} of {dataset.file.filename} has one {packing[0]} for all "
            "its columns; apply it to those that it is meant for, and remove it."
        )
    names, listed = dataset.dtype.names, netcdf.units(dataset)
    units = dict(zip(names, listed, strict=True)) if len(listed) == len(names) else {}
    if (meta := dataset.file.get(dataset.name + _META)) is not None:
        units |= read_units(b"\n".join(meta[()]).decode())
    return len(dataset), {
        name: _field(dataset.dtype[name], units.get(name), dataset.shape[1:]) for name in names
    }


def _describe_group(group: Any, options: ReadOptions) -> tuple[int, dict[str, Field]]:
    """The on counts set the number of rows, and a scalar dataset holds for all of them."""
    names = _column_names(group)
    leader = (count_columns(names, options) or names)[0]
    rows = (group[leader].shape or (1,))[0]
    fields = {}
    for name in names:
        dataset = group[name]
        if dataset.shape and len(dataset) != rows:
            fields[name] = Field.unreadable(f"has {len(dataset)} rows, and {leader!r} has {rows}")
        else:
            fields[name] = _describe_column(dataset)
    return rows, fields


def _describe_column(dataset: Any) -> Field:
    units = list(dict.fromkeys(netcdf.units(dataset)))
    if len(units) > 1:
        return Field.unreadable(f"has several units, {listing(units)}")
    field = _field(dataset.dtype, units[0] if units else None, dataset.shape[1:])
    if field.dtype == TEXT:
        return field
    try:
        decoded = netcdf.Coding.of(dataset).decode(np.empty(0, field.dtype))
    except netcdf.AttributeFault as fault:
        return Field.unreadable(str(fault))
    return field._replace(dtype=decoded.values.dtype)


def _read(path: Path, where: str, names: list[str], start: int, stop: int) -> ArrayCells:
    with h5py.File(path, "r") as file:
        node = file[where]
        if isinstance(node, h5py.Group):
            return ArrayCells({name: _read_column(node[name], start, stop) for name in names})
        records = _read_rows(node, start, stop)
        return ArrayCells({name: Column(_fixed_width(records[name])) for name in names})


def _read_column(dataset: Any, start: int, stop: int) -> Column:
    return netcdf.Coding.of(dataset).decode(_fixed_width(_read_rows(dataset, start, stop)))


def _read_rows(dataset: Any, start: int, stop: int) -> NDArray[Any]:
    if not dataset.shape:
        value = np.asarray(dataset[()])
        check_text_size(value.itemsize, stop - start)
        return np.full(stop - start, value)
    if len(dataset) < stop:
        raise EOFError("it has lost rows since it was opened")
    return np.asarray(dataset[start:stop])


def _fixed_width(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "O":
        width = max(map(len, values.flat), default=0)
        check_text_size(width, values.size)
        return values.astype(f"S{width or 1}")
    # h5py's note of the encoding would follow the dtype wherever it goes.
    return values.view(values.dtype.str) if values.dtype.metadata else values
