"""Conversion between the units that files declare and users give."""

import math
import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.tables.numbers import PLAIN

_PER_TIME = re.compile(r"/\s*\(?\s*(s|sec|min|h|hr)\b|\b(s|min|h)(\^|\*\*)?\(?-1|Hz")


def conversion(unit: str | None, target: str | None, what: str) -> float:
    """The factor that takes `what` from `unit` to `target`."""
    try:
        return 1.0 if unit == target else _factor(unit or "", target or "")
    except ValueError:
        raise InputError(
            f"Cannot convert {what} from {unit or 'no unit'} to {target or 'no unit'}; "
            "give both in units of one kind."
        ) from None


@cache
def _factor(unit: str, target: str) -> float:
    from astropy.units import Unit

    return float(Unit(unit).to(target))


def inverse_unit(unit: str) -> str:
    from astropy.units import Unit

    try:
        return str(Unit(unit) ** -1)
    except ValueError:
        return f"1 / ({unit})"


def is_rate(unit: str | None) -> bool:
    """Whether a unit is per time, however a file spells it."""
    return bool(_PER_TIME.search(unit or ""))


def in_unit(value: Any, unit: str, what: str) -> Any:
    """A Quantity or TimeDelta as plain numbers in `unit`. Plain numbers are in it already."""
    if isinstance(value, list | tuple) and any(hasattr(item, "unit") for item in value):
        return np.array([in_unit(item, unit, what) for item in value])
    if hasattr(value, "to_datetime") and hasattr(value, "sec"):
        return value.sec * conversion("s", unit, what)
    if getattr(value, "unit", None) is None:
        return value
    return value.value * conversion(str(value.unit), unit, what)


class Band(NamedTuple):
    """A range of energy."""

    low: float
    """In keV."""
    high: float
    unit: str
    """That in which the user gave it."""
    text: str

    @classmethod
    def parse(cls, given: Any) -> "Band":
        """`0.5:8keV`, `500 GeV:30 TeV`, `1TeV:`, `:2keV`, or two Quantities."""
        text = band_text(given)
        end = rf"\s*(?P<value>{PLAIN})?\s*(?P<unit>[A-Za-z]*)\s*"
        ends = [re.fullmatch(end, part) for part in text.split(":")]
        if len(ends) == 2 and ends[0] and ends[1] and (unit := ends[1]["unit"] or ends[0]["unit"]):
            low, high = (
                float(end["value"] or default) * conversion(end["unit"] or unit, "keV", repr(text))
                for end, default in ((ends[0], 0), (ends[1], math.inf))
            )
            if 0 <= low < high:
                return cls(low, high, unit, text)
        raise InputError(
            f"Cannot read the energies {text!r}; "
            "give them as LOW:HIGH with a unit, such as 0.5:8keV."
        )

    def holds(self, e_min: Any, e_max: Any) -> Any:
        """Which channels lie wholly inside. Their bounds, in keV, are often single precision."""
        return (e_min >= self.low * (1 - 1e-6)) & (e_max <= self.high * (1 + 1e-6))


def band_text(given: Any) -> str:
    """A band as it is typed, which is how settings keep it. An end of None or inf is open."""
    if isinstance(given, str):
        return given
    try:
        low, high = (
            "" if end is None or np.isinf(end) else f"{float(end.value)!r}{end.unit}"
            for end in given
        )
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f'Give a band as text such as "0.5:8keV", or as two Quantities, not {given!r}.'
        ) from None
    return f"{low}:{high}"
