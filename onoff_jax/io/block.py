"""Rows of a catalog in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.text_size import concatenate_values

FAULT = "fault"
"""The extra column that says why a spectrum cannot be used."""
SHARES = "containment", "leakage"
MEASURED = "n_on", "n_off", "alpha", "background", *SHARES, "alpha_sigma"


@dataclass(frozen=True)
class Column:
    """One value a row, in native byte order. Text is fixed-width UTF-8 bytes."""

    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None
    """True where a value is missing."""
    unit: str | None = None

    @property
    def missing(self) -> NDArray[np.bool_]:
        """The mask as an array, also where there is none."""
        return np.zeros(self.values.shape, bool) if self.mask is None else self.mask

    def map(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Column":
        """The column with its values and its mask rearranged in the same way."""
        mask = None if self.mask is None else change(self.mask)
        return Column(change(self.values), mask, self.unit)


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a catalog. A missing, masked or unreadable number is NaN.

    All blocks of a catalog have the same `extra` columns, in the same order and with the same
    types and units; rows from a file that lacks one of them are masked in it. Likewise the other
    columns are None in all blocks or in none. Only these differ between
    blocks: the width of text, and whether a column has a mask. A block may have no rows.

    Extra columns are one-dimensional, and hold booleans, integers, floats or text. Those of a
    CSV file, which declares no types, are always text, as typed.
    """

    n_on: NDArray[np.float64]
    n_off: NDArray[np.float64] | None = None
    alpha: NDArray[np.float64] | None = None
    name: NDArray[np.bytes_] | None = None
    exposure: NDArray[np.float64] | None = None
    extra: dict[str, Column] = field(default_factory=dict)
    alpha_sigma: NDArray[np.float64] | None = None
    background: NDArray[np.float64] | None = None
    """A known one, in place of `n_off` and `alpha`."""
    containment: NDArray[np.float64] | None = None
    leakage: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.n_on)

    def columns(self) -> dict[str, NDArray[Any]]:
        """All that the block has, but for the extra ones."""
        return self._present(*MEASURED, "name", "exposure")

    def measurement(self) -> dict[str, NDArray[np.float64]]:
        """The columns that `analyze` takes, by its names for them."""
        return self._present(*MEASURED)

    def on_off(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """n_on, n_off and alpha, of a catalog that was read without a known background."""
        assert self.n_off is not None and self.alpha is not None
        return self.n_on, self.n_off, self.alpha

    def _present(self, *names: str) -> dict[str, NDArray[Any]]:
        return {name: values for name in names if (values := getattr(self, name)) is not None}


def has_inner_nul(values: NDArray[np.bytes_]) -> bool:
    """Whether a cell of a contiguous array has a NUL that is not padding."""
    return bool(np.count_nonzero(values.view(np.uint8)) < np.strings.str_len(values).sum())


def concatenate(blocks: Sequence[Block]) -> Block:
    """Join one or more blocks of a catalog."""
    if len(blocks) == 1:
        return blocks[0]
    main = [block.columns() for block in blocks]
    return Block(
        **{name: concatenate_values([columns[name] for columns in main]) for name in main[0]},
        extra={
            name: join_columns([block.extra[name] for block in blocks]) for name in blocks[0].extra
        },
    )


def join_columns(columns: Sequence[Column]) -> Column:
    mask = None
    if any(column.mask is not None for column in columns):
        mask = np.concatenate([column.missing for column in columns])
    return Column(concatenate_values([column.values for column in columns]), mask, columns[0].unit)
