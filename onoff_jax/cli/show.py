"""`onoff show`: a result file's summary and its most significant rows."""

from typing import TYPE_CHECKING, Annotated

import typer

from onoff_jax.cli import options
from onoff_jax.cli.output import ResultFile, plural
from onoff_jax.errors import printable

if TYPE_CHECKING:
    from onoff_jax.io.results.reader import Results
    from onoff_jax.studies.summary import Summary


def show(
    results: ResultFile,
    top: Annotated[int, typer.Option(min=0, help="How many rows to list.")] = 10,
    threshold: Annotated[float, options.real("The bayes_z of a detection.")] = 5.0,
    trials: Annotated[
        float | None,
        typer.Option(min=1, help="Independent trials; by default the number of good rows."),
    ] = None,
) -> None:
    """Summarize a result file, and list its most significant rows."""
    from onoff_jax.io.results.reader import read_results
    from onoff_jax.studies.summary import summarize

    file = read_results(results)
    summary = summarize(file, top=top, threshold=threshold)
    bad = len(file) - summary.good
    typer.echo(f"{results}: {plural(len(file), 'row')}, {summary.good:,} good, {bad:,} bad")
    for code, count in summary.bad.items():
        typer.echo(f"  {count:,} with status {code}: {file.attrs['status'].get(str(code))}")
    for line in _description(file):
        typer.echo(printable(line))
    typer.echo(f"Detections (bayes_z >= {threshold:g}, before trials): {summary.detections:,}")
    if len(summary.top):
        trials = trials or summary.good
        typer.echo(f"\nMost significant rows, with trials = {trials:,.15g}:")
        typer.echo(_table(summary, trials))


def _description(file: "Results") -> list[str]:
    settings, files = file.settings, file.input_files
    lines = []
    if "shard" in file.attrs:
        lines.append(f"This is only shard {file.attrs['shard']}; `onoff merge` joins them all.")
    if files:
        more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
        lines.append(f"Input: {', '.join(files[:3])}{more}")
    lines.append(
        f"Made by onoff-jax {file.attrs['versions']['onoff-jax']} on {file.attrs['device']}"
    )
    shown = (
        f"{key} = {','.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in settings.items()
        if value
    )
    lines.append(f"Settings: {', '.join(shown)}")
    if (prior := settings.get("prior", "jeffreys")) != "jeffreys":
        lines.append(
            f"Two priors: log_b01 and bayes_z are from the Jeffreys prior, "
            f"but the mode and the bounds from the {prior} prior."
        )
    if file.attrs["tally"]["largest_alpha"] > options.LARGE_ALPHA:
        lines.append(options.LARGE_ALPHA_REMARK)
    return lines


def _table(summary: "Summary", trials: float) -> str:
    from rich.cells import cell_len

    from onoff_jax.io.results.text import as_text
    from onoff_jax.studies.summary import after_trials

    rows = summary.top
    columns = [["row", *map(str, summary.top_index)]]
    if "name" in (rows.dtype.names or ()):
        columns.append(["name", *map(printable, as_text(rows["name"]))])
    for name, form in (("n_on", ".11g"), ("n_off", ".11g"), ("alpha", ".4g"), ("log_b01", ".2f")):
        columns.append([name, *(format(value, form) for value in rows[name])])
    for name in ("bayes_z", "li_ma"):
        columns.append([name, *(f"{z:.2f}" for z in rows[name])])
        columns.append(["after trials", *(f"{z:.2f}" for z in after_trials(rows[name], trials))])
    for name in ("mode", "hpd_low", "hpd_high", "upper_limit"):
        columns.append([name, *(f"{value:.2f}" for value in rows[name])])

    def aligned(cells: list[str]) -> list[str]:
        width = max(map(cell_len, cells))
        pads = (" " * (width - cell_len(cell)) for cell in cells)
        left = cells[0] == "name"
        return [cell + pad if left else pad + cell for cell, pad in zip(cells, pads, strict=True)]

    return "\n".join("  ".join(line) for line in zip(*map(aligned, columns), strict=True))
