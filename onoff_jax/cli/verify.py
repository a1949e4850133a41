"""`onoff verify`: recheck a result file by an independent method."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

_MAX_LINES = 20


def verify(
    results: Annotated[Path, typer.Argument(help="A result file made by `onoff run`.")],
    rows: Annotated[
        int, typer.Option(help="How many rows to recompute: extreme ones and random ones.")
    ] = 40,
    seed: Annotated[int, typer.Option(help="Another seed gives other random rows.")] = 0,
) -> None:
    """Recheck a result file with mpmath, which shares no code with the analysis."""
    from rich.console import Console
    from rich.progress import track

    from onoff_jax.verification.audit import verify_results

    console = Console(stderr=True)
    progress = partial(
        track,
        description="Recomputing",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    verdict = verify_results(results, rows=rows, seed=seed, progress=progress)

    typer.echo(
        f"Screened {verdict.screened:,} of {verdict.rows:,} rows ({verdict.bad_rows:,} marked "
        f"bad) and recomputed {len(verdict.errors):,}."
    )
    if worst := verdict.worst():
        typer.echo("Largest error, as a fraction of the tolerance:")
        for name, (error, row) in worst.items():
            typer.echo(f"  {name:<12}{error:>9.2g}  in row {row}")
    if verdict.skipped_columns:
        typer.echo(f"These columns have no check: {', '.join(verdict.skipped_columns)}.")
    for heading, lines in (("Wrong", verdict.failures), ("Not checked", verdict.unchecked)):
        for line in lines[:_MAX_LINES]:
            typer.echo(f"{heading}: {line}")
        if len(lines) > _MAX_LINES:
            typer.echo(f"{heading}: {len(lines) - _MAX_LINES:,} more")
    if not verdict.passed:
        typer.echo("FAILED" if verdict.failures else "NOT PASSED: the check is incomplete")
        raise typer.Exit(1)
    typer.echo("Passed.")
