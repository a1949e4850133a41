"""A catalog: one or more files, read in pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from onoff_jax.io.block import Block, Column
from onoff_jax.io.options import ReadOptions

__all__ = ["Block", "Catalog", "Column", "Piece", "ReadOptions", "open_catalog"]


@dataclass(frozen=True)
class Piece:
    """Consecutive rows that are not yet read. It can be pickled and read elsewhere."""

    def read(self) -> Block:
        raise NotImplementedError


@dataclass(frozen=True)
class Catalog:
    """Opened input."""

    sources: tuple[str, ...]
    files: tuple[str, ...]
    """Absolute paths of every file that is read: a spectrum's background and response too."""
    chosen: dict[str, str]
    exposure_unit: str | None
    rows: int | None
    seekable: bool

    def pieces(self, max_rows: int) -> Iterator[Piece]:
        """Divide the rows, in order, into pieces of at most `max_rows`; a piece may be empty."""
        raise NotImplementedError


def open_catalog(sources: Sequence[str | Path], options: ReadOptions) -> Catalog:
    raise NotImplementedError
