"""Arguments and printing for the commands that write a file, and for those that run a job."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onoff_jax.errors import printable

if TYPE_CHECKING:
    from onoff_jax.batch import Job, Outcome, Shard
    from onoff_jax.io.catalog import Catalog

_CLUSTER = "Large runs"
_GRACE_SECONDS = 3

ResultFile = Annotated[Path, typer.Argument(help="A result file.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The result file to write (HDF5).")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
ShardText = Annotated[
    str | None,
    typer.Option(
        metavar="I/N",
        help="Do only shard I (from 0) of N; `onoff merge` joins them.",
        rich_help_panel=_CLUSTER,
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Compute on this Dask cluster.", rich_help_panel=_CLUSTER),
]
PartRows = Annotated[
    int | None,
    typer.Option(
        metavar="ROWS",
        help="The most rows in one saved part; fewer need less memory.",
        rich_help_panel=_CLUSTER,
    ),
]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say_columns(catalog: "Catalog") -> None:
    """Print which of the input's columns were taken, and which spectra were not."""
    from onoff_jax.cli.app import with_flags
    from onoff_jax.io.block import FAULT

    chosen = ", ".join(f"{key} = {text}" for key, text in catalog.chosen.items())
    typer.echo(printable(f"Reading {chosen}"))
    if catalog.complaint:
        # Bad rows get their warning at the end, but a sum leaves none.
        level = "note" if FAULT in catalog.schema.extra else "warning"
        typer.echo(printable(f"{level}: {with_flags(catalog.complaint)}"), err=True)


@contextmanager
def stop_cleanly() -> Iterator[None]:
    """Let Ctrl-C and SIGTERM unwind the program, which removes temporary files, and soon end it."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # Python drops an exception raised in a finalizer, or in JAX's hook on garbage collection.
        sys.unraisablehook = lambda _: signal.raise_signal(number)
        # A thread may be stuck in a read or a compilation.
        deadline = threading.Timer(_GRACE_SECONDS, os.kill, (os.getpid(), number))
        deadline.daemon = True
        deadline.start()
        sys.exit(128 + number)

    # A shell has its background jobs ignore Ctrl-C.
    heeded = (n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN)
    previous = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            if signal.getsignal(number) is stop:
                signal.signal(number, handler)


def run_and_report(
    job: "Job[Any]",
    output: Path,
    *,
    shard: "Shard | None",
    scheduler: str | None,
    overwrite: bool,
) -> "Outcome":
    """Run a job under a progress bar, if there is a terminal, and print the closing line."""
    from onoff_jax.batch import run_job
    from onoff_jax.batch.cluster import connect

    bar = _progress_bar(job.rows and job.rows / (shard.count if shard else 1))
    start = time.perf_counter()
    with connect(scheduler) if scheduler else nullcontext() as client, bar as advance:
        outcome = run_job(
            job,
            output,
            shard=shard,
            client=client,
            overwrite=overwrite,
            progress=advance,
        )
    seconds = time.perf_counter() - start
    if outcome.resumed_rows:
        typer.echo(f"Resumed: {outcome.resumed_rows:,} of the rows were already done.")
    rate = (outcome.tally.rows - outcome.resumed_rows) / seconds
    speed = ",.0f" if rate >= 10 else ".2g"
    report(outcome, f"on {outcome.device} in {seconds:.1f} s ({rate:{speed}} rows/s)")
    return outcome


@contextmanager
def _progress_bar(rows: float | None) -> Iterator[Callable[[int], None]]:
    """Give the function that advances the bar. Without a terminal, spare the import."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    with Progress(
        *Progress.get_default_columns(),
        "{task.completed:,} rows",
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        yield partial(bar.advance, bar.add_task("Computing", total=rows))


def report(outcome: "Outcome", how: str) -> None:
    """Print one warning for the bad rows, and the closing line."""
    tally = outcome.tally
    if tally.complaint:
        typer.echo(f"warning: {tally.complaint}.", err=True)
    typer.echo(f"Wrote {outcome.path}: {plural(tally.rows, 'row')}, {tally.bad_rows:,} bad, {how}.")
