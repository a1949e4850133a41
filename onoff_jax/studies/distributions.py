"""Distributions of rates, written as text: `5`, `uniform:0:10`, `powerlaw:1:1000:2.5`."""

import math
from dataclasses import dataclass

from onoff_jax.errors import InputError
from onoff_jax.io.tables.numbers import Marks, parse_number

_FORMS = "a number, uniform:LOW:HIGH, loguniform:LOW:HIGH or powerlaw:LOW:HIGH:INDEX"
_INDICES = {"uniform": [0.0], "loguniform": [1.0], "powerlaw": []}


@dataclass(frozen=True)
class Distribution:
    """A density proportional to x^−index from `low` to `high`, or one value if those are equal."""

    low: float
    high: float
    index: float = 0.0

    @classmethod
    def parse(cls, name: str, given: str | float, least: float, most: float) -> "Distribution":
        """The distribution of the argument `name`, which must lie between two bounds."""
        kind, *words = (word.strip() for word in str(given).lower().split(":"))
        numbers = [parse_number(word, Marks(".", ","), ratio=True) for word in words or [kind] * 2]
        numbers += _INDICES.get(kind, [math.nan]) if words else [0.0]
        if len(numbers) != 3 or not all(map(math.isfinite, numbers)):
            raise InputError(f"give {name} as {_FORMS}, not {given!r}")
        low, high, index = numbers
        if not least <= low <= high <= most:
            raise InputError(
                f"give {name} within {least:g} to {most:g}, low to high, not {given!r}"
            )
        if index and low == 0:
            raise InputError(f"give {name} a lower end above 0, since {given!r} is a power law")
        return cls(low, high, index)

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.low:.15g}"
        ends = f"{self.low:.15g}:{self.high:.15g}"
        kind = next((kind for kind, index in _INDICES.items() if index == [self.index]), None)
        return f"{kind}:{ends}" if kind else f"powerlaw:{ends}:{self.index:.15g}"
