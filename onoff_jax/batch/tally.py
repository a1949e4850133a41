"""Counts of good and bad rows, which add up over parts and shards."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.status import Status


@dataclass(frozen=True)
class Tally:
    """What a run has to say about its rows. A result file stores it as `tally`."""

    rows: int = 0
    bad: Mapping[int, int] = field(default_factory=dict)
    """How many rows have each non-zero status."""
    first_bad: tuple[int, int] | None = None
    """The index and status of the first bad row."""
    largest_alpha: float = 0.0
    """Among the good rows."""

    @classmethod
    def of(cls, columns: Mapping[str, NDArray[Any]]) -> "Tally":
        status = columns["status"]
        bad = np.flatnonzero(status)
        codes, counts = np.unique(status[bad], return_counts=True)
        return cls(
            len(status),
            dict(zip(codes.tolist(), counts.tolist(), strict=True)),
            (int(bad[0]), int(status[bad[0]])) if bad.size else None,
            float(columns["alpha"].max(where=status == 0, initial=0)) if "alpha" in columns else 0,
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Tally":
        return cls(
            stored["rows"],
            {int(code): count for code, count in stored["bad"].items()},
            stored["first_bad"] and tuple(stored["first_bad"]),
            stored["largest_alpha"],
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __add__(self, later: "Tally") -> "Tally":
        shifted = later.first_bad and (self.rows + later.first_bad[0], later.first_bad[1])
        return Tally(
            self.rows + later.rows,
            dict(Counter(self.bad) + Counter(later.bad)),
            self.first_bad or shifted,
            max(self.largest_alpha, later.largest_alpha),
        )

    @property
    def bad_rows(self) -> int:
        return sum(self.bad.values())

    @property
    def complaint(self) -> str | None:
        """The bad rows in words, if there are any."""
        if self.first_bad is None:
            return None
        index, code = self.first_bad
        return (
            f"{self.bad_rows:,} of {self.rows:,} rows {'is' if self.bad_rows == 1 else 'are'} bad; "
            f"the first is row {index} (counting from 0), where {Status(code).message}"
        )
