"""Which channel of one file is which of another, by DETCHANS and TLMIN."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.extensions import Extension, Kind


class Channels(NamedTuple):
    """The channels of a spectrum or of EBOUNDS. A file may hold only some of the detector's."""

    extension: Extension
    numbers: NDArray[np.int64]
    """As the file has them."""
    total: int | None
    """The detector's, where that is known."""
    first: int | None
    """The number of the detector's first channel, where that is known."""

    @classmethod
    def of(cls, extension: Extension, rows: int) -> "Channels":
        stated = extension.first.get("CHANNEL")
        in_order = np.arange(rows) + (1 if stated is None else stated)
        with np.errstate(invalid="ignore"):
            numbers = np.asarray(extension.columns.get("CHANNEL", in_order)).astype(np.int64)
        if numbers.shape != (rows,) or not np.diff(np.sort(numbers, kind="stable")).all():
            if extension.kind == Kind.SPECTRUM:
                raise InputError(f"{extension} repeats numbers in CHANNEL; make the file again.")
            numbers = in_order
        least, most = int(numbers.min()), int(numbers.max())
        total: int | None = max(rows, int(extension.numbers("DETCHANS", 1, 0)[0]))
        if total == rows and extension.kind == Kind.BOUNDS:
            # XSPEC goes by the rows of EBOUNDS, and some tools leave junk in its CHANNEL.
            usable = most - least + 1 == rows and least in (0, 1, stated)
            numbers = numbers if usable else in_order
            return cls(extension, numbers, total, int(numbers.min()))
        if total == rows and most - least + 1 == rows and least in (0, 1, stated):
            return cls(extension, numbers, total, least)
        # A channel at either end of the detector tells the first, where TLMIN does not.
        told = (0 if least == 0 else None, stated, 1 if most == total else None)
        first = next((number for number in told if number in (0, 1)), None)
        return cls(extension, numbers, total if extension.get("DETCHANS") else None, first)

    def rows_in(self, other: "Channels") -> NDArray[np.intp]:
        """For each of these channels, its row in the other file; -1 where that lacks it."""
        if self.total and other.total and self.total != other.total:
            raise InputError(
                f"{other.extension} has {other.total} channels (DETCHANS) and {self.extension} "
                f"has {self.total}; use files made for one detector, with the same binning."
            )
        shift = 0 if self.first is None or other.first is None else other.first - self.first
        wanted = self.numbers + shift
        if np.array_equal(wanted, other.numbers):
            return np.arange(len(wanted))
        order = np.argsort(other.numbers)
        rows = order[np.searchsorted(other.numbers, wanted, sorter=order).clip(max=len(order) - 1)]
        return np.where(other.numbers[rows] == wanted, rows, -1)
