"""Which columns of a table play which part, and how its cells become a block."""

import re
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import SHARES, Block, Column
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import NAMES, matches, named_column, unresolved
from onoff_jax.io.tables.numbers import PLAIN
from onoff_jax.io.tables.table import TEXT, Cells, Field, Table
from onoff_jax.io.text_size import check_text_size
from onoff_jax.io.units import conversion, is_rate
from onoff_jax.status import MIN_CONTAINMENT

Term = str | float
"""A column or a value."""

_ROLES = "n_on", "n_off", "alpha", "background", *SHARES, "name", "exposure", "alpha_sigma"
_FRACTIONS = {"alpha_sigma": "the error on alpha"} | {role: f"the {role}" for role in SHARES}
_MASK = ".mask"
"""astropy stores the mask of a column as another column, with this after the name."""


@dataclass(frozen=True)
class Selection:
    fields: dict[str, Field]
    masked: frozenset[str]
    numbers: dict[str, Term]
    """For each of a block's columns of numbers but alpha, where it comes from."""
    alpha: tuple[Term, ...]
    """One term, or a numerator and a denominator; none with a known background."""
    alpha_factor: float
    """Converts a ratio of columns whose units differ."""
    name: str | None
    shape: tuple[int, ...]
    """Of the measurements in one row of the table."""
    kept: tuple[str, ...]
    left_out: tuple[str, ...]
    """Other columns that have no single value for each measurement."""

    @property
    def exposure(self) -> str | None:
        return str(self.numbers["exposure"]) if "exposure" in self.numbers else None

    @property
    def shares_vary(self) -> bool:
        """Whether the source may add another part of its counts to the excess in each row."""
        terms = [self.numbers[role] for role in SHARES if role in self.numbers]
        terms += self.alpha if "leakage" in self.numbers else ()
        return any(isinstance(term, str) for term in terms)

    def chosen(self) -> dict[str, str]:
        roles = {role: _as_typed(term) for role, term in self.numbers.items()}
        roles |= {"alpha": "/".join(map(_as_typed, self.alpha)), "name": self.name or ""}
        return {role: roles[role] for role in _ROLES if roles.get(role)}

    def extra_fields(self) -> dict[str, Field]:
        fields = {name: self.fields[name] for name in self.kept}
        return {"element": Field(np.dtype(np.int64))} | fields if self.shape else fields

    def block(self, cells: Cells) -> Block:
        def read(term: Term, *, ratio: bool = False) -> Any:
            return self._numbers(cells, term, ratio=ratio) if isinstance(term, str) else term

        numbers = {role: read(term) for role, term in self.numbers.items()}
        if terms := [read(term, ratio=True) for term in self.alpha]:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                alpha = terms[0] / terms[1] * self.alpha_factor if len(terms) == 2 else terms[0]
            numbers["alpha"] = alpha
        rows = len(numbers["n_on"])
        numbers |= {role: np.full(rows, x) for role, x in numbers.items() if not np.ndim(x)}
        extra = {name: self._column(cells, name) for name in self.kept}
        if self.shape:
            extra.setdefault("element", Column(np.arange(rows) % prod(self.shape)))
        name = None if self.name is None else as_text(self._column(cells, self.name))
        return Block(**numbers, name=name, extra=extra)

    def _numbers(self, cells: Cells, name: str, *, ratio: bool = False) -> NDArray[np.float64]:
        values = cells.numbers(name, ratio=ratio)
        if name in self.masked:
            values = np.where(cells.column(name + _MASK).values, np.nan, values)
        return self._spread(values)

    def _column(self, cells: Cells, name: str) -> Column:
        column = cells.column(name)
        if name in self.masked:
            column = Column(column.values, column.missing | cells.column(name + _MASK).values)
        return column.map(self._spread)

    def _spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each measurement, from a column with one for each row or band."""
        repeats = prod(self.shape) // prod(values.shape[1:])
        if repeats == 1:
            return values.reshape(-1)
        check_text_size(values.itemsize, values.size * repeats)
        return np.repeat(values, repeats)


def _as_typed(term: Term) -> str:
    return term if isinstance(term, str) else f"{term:.15g}"


def as_text(column: Column) -> NDArray[np.bytes_]:
    """The values as text, with nothing for one that is missing or NaN."""
    values = column.values
    if values.dtype.kind == "f":
        column = Column(values, column.missing | np.isnan(values))
    if values.dtype.kind != "S":
        values = values.astype("S")
        values = values.astype(f"S{np.strings.str_len(values).max(initial=1)}")
    return values if column.mask is None else np.where(column.mask, b"", values)


def refuse_total(source: str, block: Block) -> None:
    """A spreadsheet's line of sums, with alpha summed too, would pass for a measurement."""
    if block.name is None or block.alpha is None or len(block) < 3:
        return
    if re.fullmatch(rb"(?i)(grand )?(totals?|sum):?", block.name[-1]) and np.isclose(
        block.alpha[-1], np.nansum(block.alpha[:-1]), rtol=1e-3, atol=0
    ):
        raise InputError(
            f"The row '{block.name[-1].decode()}' of {source} adds up alpha, "
            "so it is no measurement; remove it."
        )


def select(table: Table, options: ReadOptions) -> Selection:
    """Find the columns, or say what is missing or ambiguous."""
    masks = {
        name + _MASK: name
        for name, field in table.fields.items()
        if table.fields.get(name + _MASK) == Field(np.dtype(bool), shape=field.shape)
    }
    fields = {name: field for name, field in table.fields.items() if name not in masks}
    counts, alpha = _measurement(table.source, fields, options)

    def named(role: str) -> str | None:
        given = getattr(options, role)
        return None if given is None else named_column(table.source, fields, given, role)

    numbers: dict[str, Term] = dict(counts)
    numbers |= {role: column for role in ("exposure", "alpha_sigma") if (column := named(role))}
    for role in SHARES:
        if (given := getattr(options, role)) is not None:
            numbers[role] = _share(table.source, fields, given, role)
    plain = [term for term in numbers.values() if isinstance(term, str)]
    ratio = [term for term in alpha if isinstance(term, str)]
    numeric = [*plain, *ratio]
    shape = max((fields[name].shape for name in numeric), key=lambda s: (prod(s), len(s)))
    usable = {
        name: field
        for name, field in fields.items()
        if not field.fault and (prod(field.shape) == 1 or field.shape == shape[: len(field.shape)])
    }
    name = named("group_by") or named("name")
    for column in [*numeric, *filter(None, [name])]:
        if column not in usable:
            fault = fields[column].fault or (
                f"has cells of shape {fields[column].shape}, which do not fit the shape {shape}"
            )
            raise InputError(f"Cannot use '{column}' of {table.source}: it {fault}; correct that.")
    for column in counts.values():
        if is_rate(unit := fields[column].unit):
            raise InputError(
                f"The column '{column}' of {table.source} holds rates ({unit}); "
                "the on/off analysis needs the observed counts."
            )

    for role, words in _FRACTIONS.items():
        if isinstance(term := numbers.get(role), str) and fields[term].unit:
            raise InputError(
                f"The column '{term}' of {table.source} has a unit; "
                f"give {words} as a plain fraction, such as 0.05."
            )

    name = name or _name_column({n: f for n, f in usable.items() if n not in numeric})
    factor = 1.0
    if len(ratio) == 2 and all(units := [fields[column].unit for column in ratio]):
        factor = conversion(units[0], units[1], f"'{ratio[0]}' of {table.source}")
    taken = {*plain, name, *(ratio if len(alpha) == 1 else [])}
    others = [column for column in fields if column not in taken]
    return Selection(
        fields=usable,
        masked=frozenset(masks.values()),
        numbers=numbers,
        alpha=alpha,
        alpha_factor=factor,
        name=name,
        shape=shape if prod(shape) > 1 else (),
        kept=tuple(column for column in others if column in usable),
        left_out=tuple(column for column in others if column not in usable),
    )


def _name_column(fields: dict[str, Field]) -> str | None:
    """The first text column. One called `name` counts as text whatever it holds."""
    called = matches(fields, ["name"])
    text = (n for n, f in fields.items() if n in called or (f.dtype == TEXT and not f.numerals))
    return next(text, None)


def _measurement(
    source: str, fields: dict[str, Field], options: ReadOptions
) -> tuple[dict[str, str], tuple[Term, ...]]:
    """The two columns of counts by their roles, and the terms of alpha."""
    second = "background" if options.background else "n_off"
    found = {
        role: [named_column(source, fields, given, role)] if given else matches(fields, NAMES[role])
        for role, given in (("n_on", options.n_on), (second, getattr(options, second)))
    }
    alpha: tuple[Term, ...] = ()
    if options.alpha is not None:
        alpha = _alpha_terms(source, fields, options.alpha)
    elif not options.background:
        found["alpha"] = matches(fields, NAMES["alpha"])
        alpha = tuple(found["alpha"])
        on, off = matches(fields, ["acceptance"]), matches(fields, ["acceptance_off"])
        # gammapy writes both alpha and the acceptances whose ratio it is.
        if len(on) == len(off) == 1 and "alpha" not in map(str.lower, found["alpha"]):
            alpha = (*on, *off)
            found["alpha"].append("/".join(on + off))
    if doubtful := {role: names for role, names in found.items() if len(names) != 1}:
        raise unresolved(source, fields, doubtful)
    (n_on,), (other,) = found["n_on"], found[second]
    if n_on == other:
        both = "on counts and the background" if options.background else "on and the off counts"
        raise InputError(
            f"'{n_on}' of {source} would be both the {both}; "
            f"give `n_on` and `{second}` different columns."
        )
    return {"n_on": n_on, second: other}, alpha


def _share(source: str, fields: dict[str, Field], text: str, role: str) -> Term:
    if text in fields or not re.fullmatch(PLAIN, text.strip()):
        return named_column(source, fields, text, role)
    if not (MIN_CONTAINMENT if role == "containment" else 0) <= float(text) <= 1:
        raise InputError(f"`{role}` {text} is no share of the source; give a fraction up to 1.")
    return float(text)


def _alpha_terms(source: str, fields: dict[str, Field], text: str) -> tuple[Term, ...]:
    def term(word: str) -> Term:
        word = word.strip()
        if not re.fullmatch(PLAIN, word):
            return named_column(source, fields, word, "alpha")
        if not 0 < float(word) < np.inf:
            raise InputError(f"`alpha` {text} is not positive; give on over off exposure.")
        return float(word)

    if text in fields or "/" not in text:
        return (term(text),)
    # Column names may hold a slash themselves.
    splits = [(text[: at.start()], text[at.end() :]) for at in re.finditer("/", text)]
    best = max(splits, key=lambda words: sum(word.strip() in fields for word in words))
    return tuple(map(term, best))
