"""A list of spectra: a table with a column of PHA files, and perhaps of their other files."""

from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import LISTED, count_columns, key, listing, matches
from onoff_jax.io.tables.table import TEXT, Table

_PART_ROWS = 2**16


class Listed(NamedTuple):
    spectrum: str
    files: dict[str, str]
    """By option. An empty one leaves the choice to the spectrum's header."""
    columns: dict[str, Column]
    """The row's other cells."""


def listed_spectra(
    table: Table, options: ReadOptions, given: Mapping[str, str]
) -> list[Listed] | None:
    """The rows of a list; None for any other table. What is `given` may name its columns."""
    texts = [name for name, it in table.fields.items() if it.dtype == TEXT and not it.fault]
    if len(count_columns(table.fields, options)) > 1:
        return None
    found = {
        role: matches(texts, [given[role]] if role in given else names)
        for role, names in LISTED.items()
    }
    if not found["spectrum"]:
        if named := [name for role in given for name in found[role]]:
            raise InputError(
                f"{table.source} has the column '{named[0]}' but none of spectra; "
                "call that one 'spectrum'."
            )
        return None
    # A catalog whose other count is not recognised may have a column of files, too.
    if (
        count_columns(table.fields, options)
        and not given
        and key(found["spectrum"][0])[:4] == "file"
    ):
        return None
    for role, names in found.items():
        if len(names) > 1:
            raise InputError(
                f"In {table.source}, the {role} could be any of {listing(names)}; keep one."
            )
    roles = {role: names[0] for role, names in found.items() if names}
    others = {
        name: field.unit
        for name, field in table.fields.items()
        if name not in roles.values() and not field.fault and not field.shape
    }

    rows = []
    for part in table.parts(_PART_ROWS):
        cells = part.read()
        files = {role: _paths(cells.column(name)) for role, name in roles.items()}
        kept = {name: cells.column(name) for name in others}
        kept = {name: Column(it.values, it.mask, others[name]) for name, it in kept.items()}
        for i, spectrum in enumerate(files.pop("spectrum")):
            own = {name: it.map(itemgetter(slice(i, i + 1))) for name, it in kept.items()}
            rows.append(Listed(spectrum, {role: it[i] for role, it in files.items()}, own))
    return rows


def _paths(column: Column) -> list[str]:
    cells = zip(column.values, column.missing, strict=True)
    return ["" if missing else cell.decode().strip() for cell, missing in cells]
