"""Rows of a catalog in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Column:
    """One value a row, in native byte order. Text is fixed-width UTF-8 bytes."""

    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None
    """True where a value is missing."""
    unit: str | None = None


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a catalog. A missing, masked or unreadable number is NaN.

    All blocks of a catalog have the same `extra` columns, in the same order and with the same
    types and units; rows from a file that lacks one of them are masked in it. Likewise `name`
    and `exposure` are None in all blocks or in none. Only these differ between blocks: the
    width of text, and whether a column has a mask. A block may have no rows.

    Extra columns are one-dimensional, and hold booleans, integers, floats or text. Those of a
    CSV file, which declares no types, are always text, as typed.
    """

    n_on: NDArray[np.float64]
    n_off: NDArray[np.float64]
    alpha: NDArray[np.float64]
    name: NDArray[np.bytes_] | None = None
    exposure: NDArray[np.float64] | None = None
    extra: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.n_on)
