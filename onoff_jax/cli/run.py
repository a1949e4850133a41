"""`onoff run`: catalogs in, a result file out."""

from typing import Annotated

import typer

from onoff_jax.cli import options
from onoff_jax.cli.output import (
    Output,
    Overwrite,
    PartRows,
    Scheduler,
    ShardText,
    run_and_report,
    say_columns,
)
from onoff_jax.errors import InputError, printable


def run(
    inputs: options.Inputs,
    output: Output,
    hpd: options.Hpd = 0.68,
    upper_limit: options.UpperLimit = 0.99,
    grid: options.Grid = None,
    prior: options.Prior = "jeffreys",
    alpha_sigma: Annotated[
        str,
        typer.Option(metavar="VALUE|COLUMN", help="Relative error on alpha or the background."),
    ] = "0",
    with_: options.With = "",
    device: options.Device = "auto",
    overwrite: Overwrite = False,
    n_on: options.NOn = None,
    n_off: options.NOff = None,
    alpha: options.Alpha = None,
    background: Annotated[
        str | None,
        options.reading("COLUMN", "A known background in the on region, in place of off counts."),
    ] = None,
    containment: Annotated[
        str | None, options.reading("COLUMN|VALUE", "The source's share in the on region.")
    ] = None,
    leakage: Annotated[
        str | None, options.reading("COLUMN|VALUE", "The source's share in the off region.")
    ] = None,
    name: options.Name = None,
    exposure: Annotated[
        str | None,
        options.reading("COLUMN", "Add the estimate and bounds divided by this, as rates."),
    ] = None,
    group_by: options.GroupBy = None,
    stack: Annotated[bool, options.switch("--stack", "Sum all inputs into one row.")] = False,
    table: options.Table = None,
    energy: options.Energy = None,
    channels: Annotated[
        str | None, options.reading("FIRST:LAST", "A spectrum's channels, both ends included.")
    ] = None,
    energy_edges: Annotated[
        str | None, options.reading("EDGES", "One row for each band, as in 1,2,5,30TeV.")
    ] = None,
    time_bins: Annotated[
        str | None,
        options.reading("WIDTH|EDGES", "Sum the rows in bins of 30min, or between MJDs."),
    ] = None,
    background_file: options.BackgroundFile = None,
    rmf: options.Rmf = None,
    arf: options.Arf = None,
    drop_dubious: options.DropDubious = False,
    per_group: Annotated[
        bool, options.switch("--per-group", "One row for each group of a spectrum's channels.")
    ] = False,
    flux: Annotated[
        str | None,
        options.reading("MODEL", "Add fluxes for a spectrum such as 'power_law(index=2)'."),
    ] = None,
    flux_band: Annotated[
        str | None, options.reading("BAND", "The band of the fluxes; by default that of --energy.")
    ] = None,
    energy_flux: Annotated[
        bool, options.switch("--energy-flux", "Fluxes in erg, not in photons.")
    ] = False,
    shard: ShardText = None,
    scheduler: Scheduler = None,
    part_rows: PartRows = None,
) -> None:
    """Analyse whole catalogs into an HDF5 result file.

    If the run is interrupted, the same command continues it.
    """
    from onoff_jax.engine.startup import configure

    configure()

    from onoff_jax.batch import Shard, catalog_job
    from onoff_jax.batch.runner import check_run
    from onoff_jax.engine.pipeline import Analysis
    from onoff_jax.io.catalog import ReadOptions, open_catalog

    try:
        shared_error, error_column = float(alpha_sigma), None
    except ValueError:
        shared_error, error_column = 0.0, alpha_sigma
    analysis = Analysis(
        hpd=hpd,
        upper_limit=upper_limit,
        prior=prior,
        alpha_sigma=shared_error,
        grid=grid,
        methods=options.methods(with_),
        device=device,
    )
    share = None if shard is None else Shard.parse(shard)
    assumed = None
    if flux or flux_band or energy_flux:
        from onoff_jax.spectra import AssumedModel

        has_bands = energy_edges or (per_group and not (group_by or time_bins))
        if has_bands and flux_band:
            raise InputError("Each flux point has its own band; leave out --flux-band.")
        if not (flux and (has_bands or flux_band or energy)):
            raise InputError("Fluxes need --flux MODEL, and a band from --flux-band or --energy.")
        assumed = AssumedModel(flux, None if has_bands else flux_band or energy, energy_flux)
    reading = ReadOptions(
        n_on=n_on,
        n_off=n_off,
        alpha=alpha,
        background=background,
        containment=containment,
        leakage=leakage,
        name=name,
        exposure=exposure,
        group_by=group_by,
        table=table,
        energy=energy,
        channels=channels,
        per_group=per_group,
        flux=assumed,
        alpha_sigma=error_column,
        background_file=background_file,
        rmf=rmf,
        arf=arf,
        drop_dubious=drop_dubious,
        stack=stack,
        energy_edges=energy_edges,
        time_bins=time_bins,
    )
    options.check_quoted(inputs)
    check_run(output, inputs, shard=share, overwrite=overwrite)
    catalog = open_catalog(inputs, reading)
    say_columns(catalog)
    if catalog.left_out:
        left_out = printable(", ".join(catalog.left_out))
        typer.echo(f"Not kept, having no single value for each row: {left_out}")
    job = catalog_job(catalog, reading, analysis, part_rows)
    outcome = run_and_report(job, output, shard=share, scheduler=scheduler, overwrite=overwrite)
    if outcome.tally.largest_alpha > options.LARGE_ALPHA:
        typer.echo(options.LARGE_ALPHA_REMARK, err=True)
