"""A result file's table, with the names and values that a format can hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import BinaryIO, NamedTuple

import numpy as np

from onoff_jax.io.block import Column
from onoff_jax.io.results.export.conversions import Conversion
from onoff_jax.io.results.reader import Results
from onoff_jax.io.tables.columns import listing


class Format(NamedTuple):
    write: Callable[["ExportTable", BinaryIO], None]
    conversions: Sequence[Conversion]
    fit_name: Callable[[str, str], str] = str.__add__
    """The nearest name that the format can hold, from a name and a suffix that has to stay."""
    spell_name: Callable[[str], str] = str
    """How the format writes all names. Unlike `fit_name`, this is no cause for a warning."""
    fold_case: bool = False
    as_typed: bool = False
    max_columns: int | None = None


class ExportTable:
    """Making one reads the rows through, since a header must know what they need."""

    masked: set[str]
    """The columns with a missing value."""
    empty: dict[str, Column]
    """The columns without their rows and masks. Text has the width of its longest cell."""

    def __init__(self, results: Results, target: Format) -> None:
        self.results, self._format = results, target
        self._options = {"fold_case": target.fold_case, "as_typed": target.as_typed}
        stored = results.with_input(slice(0), **self._options)
        self._names = _fit_names(list(stored)[: target.max_columns], target)
        self._left_out = [name for name in stored if name not in self._names]

        self.masked = set()
        self._needed: set[tuple[str, Conversion]] = set()
        for columns in results.blocks_with_input(**self._options):
            for name, written in self._names.items():
                column = _without_hidden_text(columns[name])
                self._needed |= {(name, c) for c in target.conversions if c.needed(column)}
                if column.mask is not None:
                    self.masked.add(written)

        self.empty = {name: replace(c, mask=None) for name, c in self._convert(stored).items()}
        for columns in self.blocks() if self._needed else ():
            for name, column in columns.items():
                widest = np.result_type(self.empty[name].values, column.values)
                self.empty[name] = replace(self.empty[name], values=np.empty(0, widest))

    def blocks(self) -> Iterator[dict[str, Column]]:
        """All rows, a few megabytes at a time. Missing text is empty."""
        return map(self._convert, self.results.blocks_with_input(**self._options))

    def changes(self) -> list[str]:
        """What is not as it was, in words."""
        spell = self._format.spell_name
        changed = {
            c.change: [name for name in self._names if (name, c) in self._needed]
            for c in self._format.conversions
        }
        changed["it has the new names {}"] = [
            written for name, written in self._names.items() if written != spell(name)
        ]
        changed["it leaves out {}"] = self._left_out
        return [change.format(listing(names)) for change, names in changed.items() if names]

    def _convert(self, columns: dict[str, Column]) -> dict[str, Column]:
        converted = {}
        for name, written in self._names.items():
            column = _without_hidden_text(columns[name])
            needed = (c for c in self._format.conversions if (name, c) in self._needed)
            values = reduce(lambda values, c: c.convert(values), needed, column.values)
            converted[written] = replace(column, values=values)
        return converted


def _without_hidden_text(column: Column) -> Column:
    if column.mask is None or column.values.dtype.kind != "S":
        return column
    return replace(column, values=np.where(column.mask, b"", column.values))


def _fit_names(names: Sequence[str], target: Format) -> dict[str, str]:
    """The name to write for each. Those that fit as they are have the first claim."""
    fold = str.lower if target.fold_case else str
    spelled = {name: target.spell_name(name) or "column" for name in names}
    fitted, taken = {}, set()
    for name in sorted(names, key=lambda name: target.fit_name(spelled[name], "") != name):
        choices = (target.fit_name(spelled[name], f"_{i}" if i > 1 else "") for i in count(1))
        fitted[name] = next(choice for choice in choices if fold(choice) not in taken)
        taken.add(fold(fitted[name]))
    return {name: fitted[name] for name in names}
