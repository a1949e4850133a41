"""What a batch run is given, and what it gives back."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

from onoff_jax import __version__
from onoff_jax.batch.digests import digest_files
from onoff_jax.batch.tally import Tally
from onoff_jax.errors import InputError
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import Stamps


class RunError(InputError):
    """The run cannot go on, but not for a fault in its input: its finished parts are kept."""


class Piece[T](Protocol):
    """Some consecutive rows that are yet to be read or drawn. It can be pickled."""

    def read(self) -> T: ...


def _cpu() -> str:
    return "cpu"


def _one() -> int:
    return 1


@dataclass(frozen=True)
class Job[T]:
    """Rows to compute: `function(piece.read())` for each piece, in order."""

    pieces: Callable[[], Iterable[Piece[T]]]
    """Gives the same pieces at every call."""
    function: Callable[[T], Rows]
    """Gives the same columns for every piece, `status` among them. It can be pickled."""
    settings: Mapping[str, Any]
    """Stored in the result file, as JSON."""
    identity: Mapping[str, Any] = field(default_factory=dict)
    """All else that determines the pieces and their results, apart from the files' contents."""
    files: tuple[str, ...] = ()
    """The files that are read. They are never overwritten."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """More attributes of the result file: `kind`, `columns` (their meanings), `units`, `inputs`."""
    device: Callable[[], str] = _cpu
    """Names the device; called where `function` runs."""
    rows: int | None = None
    """How many rows there are in all, if that is known beforehand. Each is then written once."""
    repeatable: bool = True
    """False if the pieces can be had only once. Such a job neither resumes nor shards."""
    cut: Callable[[T, Fraction, Fraction], T] | None = None
    """Keeps what lies between two fractions of a piece. Without it shards take whole pieces."""
    piece_rows: Callable[[Piece[T]], int] | None = None
    """The rows in a piece, or at most if `rows` is None. Without it pieces count as equal."""
    row_bytes: int = 1
    """The least that a row takes in the result file."""
    threads: Callable[[], int] = _one
    """How many pieces `function` is to work on at once; called where it runs."""
    stamps: Stamps = field(default_factory=dict)
    """Of the files that were read in making the job, from before that."""

    def fingerprint(self) -> str:
        """A digest that two runs share only if their parts can be mixed.

        It takes the files' contents, not their times or folders: a copy on a node's own disk is
        the same input, and an edit that keeps a file's size and time is another.
        """
        if not self.repeatable:
            return secrets.token_hex(16)
        contents = digest_files(self.files)
        facts = [__version__, dict(self.settings), dict(self.identity), contents]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Outcome:
    """A finished run or merge."""

    path: Path
    tally: Tally
    device: str
    resumed_rows: int = 0
    """Rows that an earlier, interrupted run had already computed."""
