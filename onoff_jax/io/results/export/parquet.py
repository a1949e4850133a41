"""Write Parquet, with the metadata that astropy reads."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from onoff_jax.io.block import Column
from onoff_jax.io.results.export.conversions import ROUNDING, escaping
from onoff_jax.io.results.export.table import ExportTable, Format
from onoff_jax.io.results.reader import as_table
from onoff_jax.io.results.text import as_arrow

if TYPE_CHECKING:
    import pyarrow

_EXACT_IN_A_FLOAT = 2**53
_NOTHING = r"[^\s\S]"


def _write(table: ExportTable, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    copies = _copies_for_astropy(table)

    def stored(columns: dict[str, Column]) -> dict[str, Column]:
        # astropy would read a null among text as the word None.
        found = {
            name: replace(column, mask=None) if column.values.dtype.kind == "S" else column
            for name, column in columns.items()
        }
        for name, copy in copies.items():
            found[copy["data"]] = Column(columns[name].values)
            found[copy["mask"]] = Column(columns[name].missing)
        return found

    schema = _schema(stored(table.empty), table.results.attrs, copies)
    with parquet.ParquetWriter(stream, schema) as writer:
        for columns in table.blocks():
            arrays = [as_arrow(column) for column in stored(columns).values()]
            writer.write_table(pa.table(arrays, schema=schema))


def _copies_for_astropy(table: ExportTable) -> dict[str, dict[str, str]]:
    """astropy reads integers with a null as floats.

    Where that would round them, it gets its own form of a masked column too: one column of values
    and one for the mask. These are their names.
    """
    wide = [n for n in table.masked if table.empty[n].values.dtype in (np.int64, np.uint64)]
    rounded = {
        name
        for columns in (table.blocks() if wide else ())
        for name in wide
        if (np.abs(columns[name].values.astype(float)) >= _EXACT_IN_A_FLOAT).any()
    }

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in table.empty else name

    return {
        name: {part: unused(f"{name}.{part}") for part in ("data", "mask")}
        for name in table.empty
        if name in rounded
    }


def _schema(
    columns: dict[str, Column], attributes: dict[str, Any], copies: dict[str, dict[str, str]]
) -> "pyarrow.Schema":
    import pyarrow as pa
    from astropy.table.meta import get_yaml_from_table
    from astropy.table.serialize import SerializedColumn

    described = as_table(columns, attributes)
    for name, copy in copies.items():
        described.meta.setdefault("__serialized_columns__", {})[name] = {
            "__class__": "astropy.table.column.MaskedColumn",
            "__info__": {"unit": described[name].unit},
            **{part: SerializedColumn(name=column) for part, column in copy.items()},
        }
    # Parquet has no units of its own. These keys are where astropy looks for them.
    metadata = {"table_meta_yaml": "\n".join(get_yaml_from_table(described))}
    fields = []
    for name, column in columns.items():
        unit = {"unit": column.unit} if column.unit else None
        fields.append(pa.field(name, as_arrow(column).type, metadata=unit))
        if column.values.dtype.kind == "S":
            metadata[f"table::len::{name}"] = str(column.values.itemsize)
    return pa.schema(fields, metadata)


PARQUET = Format(_write, [escaping(_NOTHING), ROUNDING])
