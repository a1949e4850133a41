"""`onoff show`: a result file's summary and its most significant rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onoff_jax.cli import options
from onoff_jax.cli.output import ResultFile, plural
from onoff_jax.errors import printable

if TYPE_CHECKING:
    from onoff_jax.io.results.points import Points
    from onoff_jax.io.results.reader import Results
    from onoff_jax.studies.summary import Summary

_MEASUREMENT = {
    "n_on": ".11g",
    "n_off": ".11g",
    "alpha": ".4g",
    "background": ".5g",
    "containment": ".4g",
    "leakage": ".4g",
    "log_b01": ".2f",
}
_BOUNDS = dict.fromkeys(("mode", "hpd_low", "hpd_high", "upper_limit"), ".2f")
_FLUXES = {f"{name}_flux": ".4g" for name in _BOUNDS}
_LISTED_POINTS = 60


def show(
    results: ResultFile,
    top: Annotated[int, typer.Option(min=0, help="How many rows to list.")] = 10,
    threshold: Annotated[float, options.real("The bayes_z of a detection.")] = 5.0,
    trials: Annotated[
        float | None,
        typer.Option(min=1, help="Independent trials; by default the good rows, or a map's own."),
    ] = None,
) -> None:
    """Summarize a result file, and list its most significant rows or a map's peaks."""
    from onoff_jax.io.results.points import Points
    from onoff_jax.io.results.reader import read_results
    from onoff_jax.studies.summary import summarize

    file = read_results(results)
    is_map = file.kind == "map" and "shard" not in file.attrs
    summary = summarize(file, top=0 if is_map else top, threshold=threshold)
    bad = len(file) - summary.good
    size = plural(len(file), "row")
    if is_map:
        size = f"a map of {' × '.join(map(str, file.whole_map().shape[::-1]))} pixels"
    typer.echo(f"{results}: {size}, {summary.good:,} good, {bad:,} bad")
    for code, count in summary.bad.items():
        typer.echo(f"  {count:,} with status {code}: {file.attrs['status'].get(str(code))}")
    for line in _description(file):
        typer.echo(printable(line))
    what = "Pixels" if is_map else "Detections"
    typer.echo(f"{what} (bayes_z >= {threshold:g}, before trials): {summary.detections:,}")
    if is_map:
        _show_peaks(file, top, trials)
    elif points := Points.of(file):
        typer.echo(f"\n{_points(file, points, top)}")
    elif len(summary.top):
        trials = trials or summary.good
        typer.echo(f"\nMost significant rows, with trials = {trials:,.15g}:")
        typer.echo(_table(summary, trials))
        if unit := file.attrs.get("units", {}).get("mode_flux"):
            typer.echo(printable(f"Fluxes are in {unit}."))


def _show_peaks(file: "Results", top: int, trials: float | None) -> None:
    from onoff_jax.sky.peaks import FALSE_ALARM, find_peaks

    peaks = find_peaks(file, top=top, trials=trials)
    typer.echo(
        f"Trials: {FALSE_ALARM:.0%} of empty maps reach li_ma = {peaks.threshold:.2f}, "
        f"as in {peaks.trials:,.0f} independent trials"
    )
    typer.echo(f"Separate peaks that reach it: {peaks.significant:,}")
    typer.echo(
        f"Away from them li_ma has a mean of {peaks.mean:.2f} and a width of {peaks.width:.2f}, "
        f"in {plural(peaks.pixels, 'pixel')}"
    )
    if file.settings["alpha_sigma"]:
        typer.echo("li_ma and its trials take alpha as exact; only bayes_z has alpha_sigma.")
    if not len(rows := peaks.table[:top]):
        return
    place = rows.colnames[: rows.colnames.index("after_trials")]
    columns = [
        [
            name.removesuffix("_pixel"),
            *(format(x, ".5f" if rows[name].unit else "") for x in rows[name]),
        ]
        for name in place
    ]
    columns += _cells(rows, rows.colnames, _MEASUREMENT | {"bayes_z": ".2f", "li_ma": ".2f"})
    columns.append(["after trials", *(f"{z:.2f}" for z in rows["after_trials"])])
    columns += _cells(rows, rows.colnames, _BOUNDS)
    typer.echo(f"\nHighest separate peaks, with pixels from 0:\n{_aligned(columns)}")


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
    from_images = "images" in file.attrs.get("inputs", {})
    if file.attrs["tally"]["largest_alpha"] > options.LARGE_ALPHA and not from_images:
        lines.append(options.LARGE_ALPHA_REMARK)
    return lines


def _table(summary: "Summary", trials: float) -> str:
    from onoff_jax.io.results.text import as_text
    from onoff_jax.studies.summary import after_trials

    rows, names = summary.top, summary.top.dtype.names or ()
    columns = [["row", *map(str, summary.top_index)]]
    if "name" in names:
        columns.append(["name", *map(printable, as_text(rows["name"]))])
    columns += _cells(rows, names, _MEASUREMENT)
    for name in ("bayes_z", "li_ma"):
        columns.append([name, *(f"{z:.2f}" for z in rows[name])])
        columns.append(["after trials", *(f"{z:.2f}" for z in after_trials(rows[name], trials))])
    return _aligned(columns + _cells(rows, names, _FLUXES if "mode_flux" in names else _BOUNDS))


def _points(file: "Results", points: "Points", top: int) -> str:
    """One source's rows, by time and energy."""
    import numpy as np

    from onoff_jax.io.results.points import energy_unit
    from onoff_jax.io.units import conversion

    order = np.lexsort((points.band, points.time))[: max(top, _LISTED_POINTS)]
    rows = {name: column.values[points.rows[order]] for name, column in points.columns.items()}
    unit, forms = energy_unit(file), {}
    scaled = "flux" if "mode_flux" in rows else "rate"
    title = f"{scaled} in {points.columns[f'mode_{scaled}'].unit}"
    if points.is_light_curve:
        forms, title = dict.fromkeys(("time_min", "time_max"), ".5f"), f"{title}, time in MJD"
    if points.bands.any():
        bands = points.bands[points.band[order]] * conversion("keV", unit, "the energies")
        rows["e_min"], rows["e_max"] = bands.T
        forms, title = (
            forms | dict.fromkeys(("e_min", "e_max"), ".4g"),
            f"{title}, energy in {unit}",
        )
    forms |= {name: _MEASUREMENT[name] for name in ("n_on", "n_off", "alpha")}
    forms |= {"bayes_z": ".2f", "li_ma": ".2f"} | {f"{name}_{scaled}": ".4g" for name in _BOUNDS}
    more = len(points.rows) - len(order)
    rest = f"\n… and {more:,} more; raise --top to list them." if more else ""
    return f"With {printable(title)}:\n{_aligned(_cells(rows, list(rows), forms))}{rest}"


def _cells(rows: Any, names: Sequence[str], forms: dict[str, str]) -> list[list[str]]:
    """Those of some columns that the rows have, each under its name."""
    return [[x, *(format(y, form) for y in rows[x])] for x, form in forms.items() if x in names]


def _aligned(columns: list[list[str]]) -> str:
    from rich.cells import cell_len

    def aligned(cells: list[str]) -> list[str]:
        width = max(map(cell_len, cells))
        pads = (" " * (width - cell_len(cell)) for cell in cells)
        left = cells[0] == "name"
        return [cell + pad if left else pad + cell for cell, pad in zip(cells, pads, strict=True)]

    return "\n".join("  ".join(line) for line in zip(*map(aligned, columns), strict=True))
