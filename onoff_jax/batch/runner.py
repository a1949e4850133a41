"""Run a job: compute the parts that are not yet there, and join them all."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onoff_jax.batch.draft import Draft
from onoff_jax.batch.failures import keeping_parts, using_files
from onoff_jax.batch.job import Job, Outcome, Piece
from onoff_jax.batch.parts import Parts, claim_parts, join, parts_root
from onoff_jax.batch.shards import Shard
from onoff_jax.batch.tally import Tally
from onoff_jax.errors import InputError
from onoff_jax.io.atomic import OutputExistsError, check_output, check_room
from onoff_jax.io.prefetch import map_ahead, prefetch
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import Stamps, stamp_files

if TYPE_CHECKING:
    from distributed import Client

_PLAIN_SETTINGS = ("hpd", "upper_limit", "prior")
"""Settings that are also attributes of their own, for those who read without us."""


def check_run(
    output: str | Path, files: Iterable[str | Path], *, shard: Shard | None, overwrite: bool
) -> None:
    """Refuse an output at once, unless only the input's fingerprint can tell.

    An existing file may be this run's own: a finished shard, whose task the cluster has queued
    again, or the result of a run that was killed before it had cleared its parts.
    """
    perhaps_own = shard is not None or parts_root(Path(output)).exists()
    inputs = ["/dev/stdin" if name == "-" else name for name in files]
    check_output(output, overwrite=overwrite or perhaps_own, inputs=inputs)


def run_job[T](
    job: Job[T],
    output: str | Path,
    *,
    shard: Shard | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    progress: Callable[[int], object] = lambda rows: None,
) -> Outcome:
    """Write a job's rows, or one shard of them, to a result file.

    After any interruption the same call continues from the finished parts. With a Dask `client`
    its workers compute the parts. `progress` is called with the number of rows in each part.
    """
    output = Path(output)
    check_run(output, job.files, shard=shard, overwrite=overwrite)
    if shard and not job.repeatable:
        raise InputError("Standard input or a pipe cannot be sharded; save it to a file first.")
    rows = shard.rows(job) if shard else job.rows
    # Workers do not share a file, which not every file system would bear.
    in_place = bool(rows) and client is None
    if not parts_root(output).exists() and (overwrite or not output.exists()):
        _check_room(output, job, rows, 0 if in_place else rows)
    stamps = stamp_files(job.files, job.stamps)
    with using_files(stamps):
        fingerprint = job.fingerprint()
    attributes = _attributes(job, fingerprint, shard)
    name = f"{fingerprint}-{shard.index}-of-{shard.count}" if shard else fingerprint
    published = _own_result(output, attributes) if output.exists() and not overwrite else None

    with claim_parts(output, name, resumable=job.repeatable) as parts:
        if published:
            return published
        finished = parts.finished()
        resumed = sum(finished.values())
        draft = Draft(parts.folder, rows) if rows and in_place and not finished else None
        _check_room(output, job, rows, rows - resumed if rows and not draft else 0)
        progress(resumed)
        count = 0

        def pending() -> Iterator[tuple[int, Piece[T]]]:
            nonlocal count
            for index, piece in enumerate(shard.pieces(job) if shard else job.pieces()):
                count = index + 1
                if index not in finished:
                    yield index, piece

        with closing(draft) if draft else nullcontext():
            with using_files(stamps):
                if client is None:
                    _compute_here(job, pending(), stamps, parts, draft, progress)
                else:
                    from onoff_jax.batch.cluster import compute_on_dask

                    compute_on_dask(client, job, pending(), stamps, parts, progress)
            paths = [parts.path(index) for index in range(count)]
            outcome = join(
                paths, output, attributes, overwrite=overwrite, scratch=parts.folder, draft=draft
            )
    return replace(outcome, resumed_rows=resumed)


def _check_room[T](output: Path, job: Job[T], rows: int | None, in_parts: int | None) -> None:
    """Refuse a run unless there is room for its rows, and for those yet to be written as parts."""
    check_room(output, job.row_bytes * ((rows or 0) + (in_parts or 0)))


def _compute_here[T](
    job: Job[T],
    pieces: Iterator[tuple[int, Piece[T]]],
    stamps: Stamps,
    parts: Parts,
    draft: Draft | None,
    progress: Callable[[int], object],
) -> None:
    """Compute pieces while one thread reads the next and another writes the last."""

    def compute(item: tuple[int, T]) -> tuple[int, Rows]:
        with using_files(stamps):
            return item[0], job.function(item[1])

    writing = None
    with (
        ThreadPoolExecutor(1) as writer,
        prefetch((index, piece.read()) for index, piece in pieces) as ready,
    ):
        with keeping_parts():  # A node that lacks the device must not cost the parts of others.
            device, threads = job.device(), job.threads()
        with closing(map_ahead(compute, ready, threads)) as computed:
            for index, rows in computed:
                if writing:
                    progress(writing.result())
                writing = writer.submit(parts.write, index, rows, device, draft)
        if writing:
            progress(writing.result())


def _attributes[T](job: Job[T], fingerprint: str, shard: Shard | None) -> dict[str, Any]:
    return {
        "kind": "table",
        **job.attributes,
        **{key: job.settings[key] for key in _PLAIN_SETTINGS if key in job.settings},
        "settings": dict(job.settings),
        "fingerprint": fingerprint,
        **({"shard": str(shard)} if shard else {}),
    }


def _own_result(output: Path, attributes: dict[str, Any]) -> Outcome:
    """Accept an existing output if it is what this very run would write."""
    try:
        stored = read_results(output).attrs
    except InputError:
        raise OutputExistsError.at(output) from None
    if any(stored.get(key) != attributes.get(key) for key in ("fingerprint", "shard")):
        raise OutputExistsError.at(output)
    tally = Tally.from_json(stored["tally"])
    return Outcome(output, tally, stored["device"], resumed_rows=tally.rows)
