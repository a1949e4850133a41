"""Divide a job among the tasks of a job array, and merge what they made."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from onoff_jax.batch.job import Job, Outcome, Piece
from onoff_jax.batch.parts import join
from onoff_jax.errors import InputError
from onoff_jax.io.atomic import check_output
from onoff_jax.io.results.reader import Results, read_results

_OF_ONE_SHARD = ("shard", "format_version")


@dataclass(frozen=True)
class Shard:
    """The `index`-th of `count` runs of consecutive rows, counting from 0."""

    index: int
    count: int

    def __post_init__(self) -> None:
        if not 0 <= self.index < self.count:
            raise InputError(f"There is no shard {self}; in I/N, I runs from 0 to N - 1.")

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*(-?\d{1,7})\s*/\s*(\d{1,7})\s*", text)
        if not match:
            raise InputError(f"{text!r} is not a shard; write I/N, as in 0/8 for the first of 8.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def rows[T](self, job: Job[T]) -> int | None:
        """The number of rows in this shard, if that is known beforehand."""
        if job.rows is None or job.piece_rows is None or job.cut is None:
            return None
        start, stop = self._edges(job.rows)
        return math.ceil(stop) - math.ceil(start)

    def pieces[T](self, job: Job[T]) -> Iterator[Piece[T]]:
        """This shard's share of the pieces, which is found without reading them."""
        size_of = job.piece_rows or (lambda _: 1)
        start, stop = self._edges(sum(map(size_of, job.pieces())))
        first = 0
        for piece in job.pieces():
            size = size_of(piece)
            low, high = max(start - first, Fraction(0)), min(stop - first, Fraction(size))
            if job.cut is None and start <= first < stop:
                yield piece
            elif job.cut and low < high:
                yield _Cut(piece, job.cut, low / size, high / size)
            first += size
            if first >= stop:
                return

    def _edges(self, total: int) -> tuple[Fraction, Fraction]:
        share = Fraction(total, self.count)
        return share * self.index, share * (self.index + 1)


@dataclass(frozen=True)
class _Cut[T]:
    piece: Piece[T]
    cut: Callable[[T, Fraction, Fraction], T]
    start: Fraction
    stop: Fraction

    def read(self) -> T:
        return self.cut(self.piece.read(), self.start, self.stop)


def merge_shards(
    shards: Sequence[str | Path], output: str | Path, *, overwrite: bool = False
) -> Outcome:
    """Join all the shards of one run, given in any order, into the file of an unsharded run."""
    if not shards:
        raise InputError("There is nothing to merge; give the shards' files.")
    files = [read_results(path) for path in shards]
    # Each shard may have read a copy of its own.
    inputs = {name for file in files for name in file.input_files}
    check_output(output, overwrite=overwrite, inputs=[*shards, *inputs])
    attributes = {key: item for key, item in files[0].attrs.items() if key not in _OF_ONE_SHARD}
    paths = [file.path for file in _in_order(files)]
    return join(paths, Path(output), attributes, overwrite=overwrite)


def _in_order(files: Sequence[Results]) -> list[Results]:
    first = files[0]
    found: dict[int, Results] = {}
    for file in files:
        if "shard" not in file.attrs:
            raise InputError(f"{file.path} is not a shard; give only files made with --shard.")
        shard, count = Shard.parse(file.attrs["shard"]), Shard.parse(first.attrs["shard"]).count
        if file.attrs["fingerprint"] != first.attrs["fingerprint"] or shard.count != count:
            raise InputError(
                f"{file.path} is foreign to {first.path}: {_difference(file, first)}; "
                "give the shards of one run."
            )
        if shard.index in found:
            raise InputError(
                f"Shard {shard} is repeated, in {found[shard.index].path} and {file.path}; "
                "give each shard once."
            )
        found[shard.index] = file
    if missing := [f"{index}/{count}" for index in range(count) if index not in found]:
        listed = ", ".join(missing[:20]) + (f" and {len(missing) - 20} more" * (len(missing) > 20))
        subject = f"Shard {listed} is" if len(missing) == 1 else f"Shards {listed} are"
        raise InputError(f"{subject} missing; run all {count} with --shard, and give them all.")
    return [found[index] for index in range(count)]


def _difference(file: Results, other: Results) -> str:
    ours, theirs = (
        {
            "number of shards": Shard.parse(each.attrs["shard"]).count,
            **each.settings,
            "version of onoff-jax": each.attrs["versions"]["onoff-jax"],
        }
        for each in (file, other)
    )
    for key in ours | theirs:
        if ours.get(key) != theirs.get(key):
            return f"its {key} is {ours.get(key)}, not {theirs.get(key)}"
    return "its input is different, or was read or divided with other options"
