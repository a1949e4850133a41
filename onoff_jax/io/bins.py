"""The bands of flux points and the time bins of a light curve, as users give them."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.tables.numbers import PLAIN
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]

_ITEM = re.compile(rf"\s*({PLAIN})\s*(?P<unit>[A-Za-z]*)\s*")


class EnergyEdges(NamedTuple):
    kev: Floats
    unit: str
    """That in which the user gave them."""

    @classmethod
    def parse(cls, text: str) -> "EnergyEdges":
        """`1,2,5,30TeV` or `500GeV,1TeV`: a number without a unit has the last one."""
        items = _items(text)
        if len(items) > 1 and (unit := items[-1][1]):
            kev = np.array([x * conversion(own or unit, "keV", repr(text)) for x, own in items])
            if kev[0] > 0 and (np.diff(kev) > 0).all() and kev[-1] < np.inf:
                return cls(kev, unit)
        raise InputError(
            f"Cannot read the edges {text!r}; give rising energies and a unit, as in 1,2,5,30TeV."
        )

    def on_channels(self, e_min: Floats, e_max: Floats, spectrum: str) -> Floats:
        """The nearest channel edges, in the logarithm, so that each channel is in one band."""
        own = np.unique(np.append(e_min, e_max))
        own = own[(own > 0) & (own < np.inf)]
        moved = own[np.searchsorted(np.sqrt(own[1:] * own[:-1]), self.kev)]
        if (empty := np.diff(moved) <= 1e-5 * moved[1:]).any():
            ends = self.kev[empty.argmax() :][:2] * conversion("keV", self.unit, "the edges")
            raise InputError(
                f"The edges {ends[0]:.4g} and {ends[1]:.4g} {self.unit} are nearest to the same "
                f"channel edge of {spectrum}; leave one out."
            )
        return moved


class TimeBins(NamedTuple):
    """A width in days, with a bin that starts at MJD 0; or else edges as MJD in UTC."""

    width: float | None
    edges: Floats

    @classmethod
    def parse(cls, text: str) -> "TimeBins":
        items = _items(text)
        values = np.array([value for value, _ in items])
        if len(items) == 1 and items[0][1] and 0 < values[0] < np.inf:
            return cls(values[0] * conversion(items[0][1], "d", repr(text)), values[:0])
        if len(items) > 1 and not any(unit for _, unit in items) and (np.diff(values) > 0).all():
            return cls(None, values)
        raise InputError(
            f"Cannot read the time bins {text!r}; give a width such as 30min, "
            "or rising edges as MJD, such as 53945.8,53945.9,53946."
        )

    def holding(self, start: Floats, stop: Floats) -> Floats:
        """The bin that holds the middle of each interval; NaN if none does."""
        middle = (start + stop) / 2
        if self.width:
            return np.floor(middle / self.width)
        index = np.searchsorted(self.edges, middle, "right") - 1.0
        return np.where((index >= 0) & (index < len(self.edges) - 1), index, np.nan)


def bins_text(given: Any) -> str:
    """Quantities, a TimeDelta or a Time as they would be typed, which is how settings keep them."""
    if isinstance(given, str):
        return given
    if hasattr(given, "sec"):
        given = given.to("s")
    elif hasattr(given, "mjd"):
        given = given.utc.mjd
    try:
        items = list(given) if np.ndim(given if hasattr(given, "ndim") else [0]) else [given]
        return ",".join(
            f"{float(getattr(it, 'value', it))!r}{getattr(it, 'unit', '')}" for it in items
        )
    except (TypeError, ValueError):
        raise InputError(f"Give bins as text or as Quantities, not as {given!r}.") from None


def _items(text: str) -> list[tuple[float, str]]:
    """The numbers of a list with their units; none unless all can be read."""
    found = [_ITEM.fullmatch(item) for item in text.split(",")]
    items = [(float(item[1]), item["unit"]) for item in found if item]
    return items if len(items) == len(found) else []
