"""`onoff population`: whether many faint objects add up to something."""

import warnings
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onoff_jax.cli import options, studies
from onoff_jax.cli.output import Overwrite, plural, run_and_report, say_columns
from onoff_jax.errors import BadRowsWarning, printable

if TYPE_CHECKING:
    from onoff_jax.io.block import Block
    from onoff_jax.studies.population import Population


def population(
    inputs: options.Inputs,
    output: studies.MaybeOutput = None,
    signal_prior: Annotated[
        str | None,
        typer.Option(
            metavar="LAW",
            help="A source's signal in counts: a number, uniform:LOW:HIGH, loguniform:LOW:HIGH or "
            "powerlaw:LOW:HIGH:INDEX. By default, power laws that span the catalog.",
        ),
    ] = None,
    alpha_sigma: Annotated[
        float, typer.Option(help="Relative error on alpha that all rows share, such as 0.01.")
    ] = 0.0,
    false_discovery_rate: Annotated[
        float, typer.Option(metavar="Q", help="The part of the selected rows that may be false.")
    ] = 0.05,
    top: Annotated[int, typer.Option(min=0, help="How many selected rows to list.")] = 10,
    hpd: options.Hpd = 0.68,
    upper_limit: options.UpperLimit = 0.99,
    plot: studies.Plot = None,
    device: options.Device = "auto",
    overwrite: Overwrite = False,
    n_on: options.NOn = None,
    n_off: options.NOff = None,
    alpha: options.Alpha = None,
    name: options.Name = None,
    exposure: Annotated[
        str | None, options.reading("COLUMN", "Each row's counts for a unit of the common flux.")
    ] = None,
    group_by: options.GroupBy = None,
    table: options.Table = None,
    energy: options.Energy = None,
    background_file: options.BackgroundFile = None,
    rmf: options.Rmf = None,
    arf: options.Arf = None,
    drop_dubious: options.DropDubious = False,
) -> None:
    """Give the evidence that any rows shine, how many and which, and their common flux."""
    studies.prepare(plot, overwrite, inputs, output)

    import numpy as np

    from onoff_jax.batch import catalog_job
    from onoff_jax.batch.runner import check_run
    from onoff_jax.engine.pipeline import Analysis
    from onoff_jax.io.block import concatenate
    from onoff_jax.io.catalog import ReadOptions, open_catalog
    from onoff_jax.studies.counts import check_probability
    from onoff_jax.studies.flux import joint_flux
    from onoff_jax.studies.population import population_evidence
    from onoff_jax.studies.population_file import population_job

    analysis = Analysis(hpd, upper_limit, alpha_sigma=alpha_sigma, device=device)
    check_probability("--false-discovery-rate", false_discovery_rate)
    if output:
        check_run(output, inputs, shard=None, overwrite=overwrite)
    reading = ReadOptions(
        n_on,
        n_off,
        alpha,
        name,
        exposure,
        group_by,
        table,
        energy,
        background_file=background_file,
        rmf=rmf,
        arf=arf,
        drop_dubious=drop_dubious,
    )
    options.check_quoted(inputs)
    catalog = open_catalog(inputs, reading)
    studies.prepare(plot, overwrite, catalog.files)  # An input may name other files.
    say_columns(catalog)
    block = concatenate(list(catalog.blocks()))
    size = np.ones(len(block)) if block.exposure is None else block.exposure
    errors: dict[str, Any] = {"alpha_sigma": alpha_sigma, "device": device}
    with warnings.catch_warnings(record=True, action="always", category=BadRowsWarning) as caught:
        rows = block.on_off()
        joint = joint_flux(*rows, exposure=size, hpd=hpd, upper_limit=upper_limit, **errors)
    if caught and not output:
        typer.echo(f"warning: {caught[0].message}.".replace("give NaN", "take no part"), err=True)
    with warnings.catch_warnings(action="ignore", category=BadRowsWarning):
        # As in `onoff run`, a row without an exposure is bad as a whole.
        counts = np.where(np.isfinite(size) & (size > 0), block.n_on, np.nan)
        found = population_evidence(counts, *rows[1:], signal_prior=signal_prior, **errors)

    typer.echo(found)
    unit = (
        "in each row" if exposure is None else f"per {catalog.exposure_unit or 'unit of exposure'}"
    )
    typer.echo(
        f"{'flux, if all share one':<24}{joint.mode:.4g} counts {printable(unit)} "
        f"({100 * hpd:.10g}%: {joint.hpd_low:.4g} to {joint.hpd_high:.4g}; "
        f"{100 * upper_limit:.10g}% limit {joint.upper_limit:.4g})"
    )
    typer.echo(_selection(found, block, false_discovery_rate, top))
    if output:
        job = catalog_job(catalog, reading, analysis)
        job = population_job(job, block, found, false_discovery_rate)
        run_and_report(job, output, shard=None, scheduler=None, overwrite=overwrite)
    if plot:
        from onoff_jax.plots.studies import plot_joint_flux, plot_population

        with studies.picture(plot, overwrite, panels=2) as (left, right):
            plot_population(found, ax=left)
            plot_joint_flux(joint, ax=right)


def _selection(found: "Population", block: "Block", rate: float, top: int) -> str:
    import numpy as np

    from onoff_jax.io.results.text import as_text
    from onoff_jax.studies.tables import aligned

    chosen = np.flatnonzero(found.select(rate))
    text = f"{'selected':<24}{plural(len(chosen), 'row')}, at a false-discovery rate of {rate:g}"
    n_on, n_off, alpha = block.on_off()
    deficit = alpha[chosen] * n_off[chosen] - n_on[chosen]
    best = chosen[np.lexsort((deficit, found.p_value[chosen]))[:top]]
    names = [""] * len(best) if block.name is None else as_text(block.name[best])
    lines = [
        [
            "name" * (block.name is not None),
            "row",
            "n_on",
            "n_off",
            "alpha",
            "p-value",
            "probability",
        ]
    ]
    for name, i in zip(names, best, strict=True):
        counts = (f"{x[i]:.11g}" for x in (n_on, n_off))
        others = (f"{x[i]:.4g}" for x in (alpha, found.p_value, found.probability))
        lines.append([printable(name), str(i), *counts, *others])
    return f"{text}\n\n{aligned(lines)}" if len(best) else text
