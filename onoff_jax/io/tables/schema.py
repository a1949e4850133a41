"""The columns that all blocks of a catalog share, when its files differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from onoff_jax.io.block import MEASURED, Block, Column
from onoff_jax.io.tables.selection import Selection, as_text
from onoff_jax.io.tables.table import TEXT, Field
from onoff_jax.io.units import conversion


@dataclass(frozen=True)
class Schema:
    named: bool
    has_exposure: bool
    exposure_unit: str | None
    extra: dict[str, Field]
    measured: tuple[str, ...]
    """The names of the measurement's columns, which the options fix for all files."""

    @classmethod
    def of(cls, selections: Sequence[Selection]) -> "Schema":
        extra: dict[str, Field] = {}
        for selection in selections:
            for name, field in selection.extra_fields().items():
                label = _label(extra, name, field.unit)
                extra[label] = _common_field(extra.get(label, field), field)
        units = [s.fields[s.exposure].unit for s in selections if s.exposure]
        for unit in units:
            conversion(unit, units[0], "one file's exposure")
        named = any(selection.name for selection in selections)
        measured = tuple(role for role in MEASURED if role in selections[0].chosen())
        return cls(named, bool(units), units[0] if units else None, extra, measured)

    def conform(self, block: Block, selection: Selection) -> Block:
        """One file's rows, with the columns of all files."""
        fields = selection.extra_fields()
        own = {_label(self.extra, n, fields[n].unit): column for n, column in block.extra.items()}
        extra = {label: _cast(own.get(label), f, len(block)) for label, f in self.extra.items()}
        name, exposure = block.name, block.exposure
        if self.named and name is None:
            name = np.zeros(len(block), TEXT)
        if selection.exposure and exposure is not None:
            unit = selection.fields[selection.exposure].unit
            exposure = exposure * conversion(unit, self.exposure_unit, "the exposure")
        return replace(block, name=name, exposure=exposure, extra=extra)

    def empty(self) -> Block:
        none = np.empty(0)
        return Block(
            **dict.fromkeys(self.measured, none),
            name=np.empty(0, TEXT) if self.named else None,
            exposure=none if self.has_exposure else None,
            extra={label: _cast(None, field, 0) for label, field in self.extra.items()},
        )


def _label(extra: dict[str, Field], name: str, unit: str | None) -> str:
    """A column that files give in different units is kept once for each unit."""
    return name if name not in extra or extra[name].unit == unit else f"{name} [{unit or ''}]"


def _common_field(one: Field, other: Field) -> Field:
    """A field that holds every value of both exactly."""
    dtypes = one.dtype, other.dtype
    if TEXT in dtypes:
        return Field(TEXT, one.unit, numerals=one.numerals or other.numerals)
    dtype = np.result_type(*dtypes)
    # NumPy joins 64-bit integers with floats, or with those of the other sign, as rounded floats.
    if dtype.kind == "f" and (np.int64 in dtypes or np.uint64 in dtypes):
        return Field(TEXT, one.unit, numerals=True)
    return Field(dtype, one.unit)


def _cast(column: Column | None, field: Field, rows: int) -> Column:
    if column is None:
        return Column(np.zeros(rows, field.dtype), np.ones(rows, bool), field.unit)
    if field.dtype == TEXT:
        return Column(as_text(column), column.mask, field.unit)
    return Column(column.values.astype(field.dtype, copy=False), column.mask, field.unit)
