"""`onoff map`: an image in, a map or forced photometry out."""

from typing import Annotated

import typer

from onoff_jax.cli import options
from onoff_jax.cli.output import Output, Overwrite, PartRows, Scheduler, ShardText, run_and_report
from onoff_jax.errors import printable

_BACKGROUND, _FLUXES, _POSITIONS = "The background", "Fluxes", "Forced photometry"


def map(
    image: Annotated[
        str,
        typer.Argument(
            help="Counts as a FITS image or cube, or gammapy's MapDataset or MapDatasetOnOff. "
            r"Name an extension as in file.fits\[SCI]."
        ),
    ],
    output: Output,
    radius: Annotated[
        str,
        typer.Option(metavar="LENGTH", help="Of the on aperture, as in 0.1deg, 20arcsec or 5pix."),
    ],
    ring: Annotated[
        str | None,
        options.in_panel(_BACKGROUND, "INNER:OUTER", "The off region, as in 0.5:0.8deg."),
    ] = None,
    background: Annotated[
        str | None, options.in_panel(_BACKGROUND, "IMAGE", "The known background, in counts.")
    ] = None,
    acceptance: Annotated[
        str | None,
        options.in_panel(
            _BACKGROUND, "IMAGE", "The background's shape; by default that of --exposure."
        ),
    ] = None,
    usable: Annotated[
        str | None, options.in_panel(_BACKGROUND, "IMAGE", "Zero where no off counts may be taken.")
    ] = None,
    correlate_off: Annotated[
        bool,
        typer.Option(
            "--correlate-off",
            help="Sum a MapDatasetOnOff's off counts over the aperture; not if they are ring sums.",
            rich_help_panel=_BACKGROUND,
        ),
    ] = False,
    exposure: Annotated[
        str | None,
        options.in_panel(_FLUXES, "IMAGE", "Add the estimate and bounds divided by this."),
    ] = None,
    index: Annotated[
        float | None,
        options.in_panel(
            _FLUXES, "NUMBER", "The photon index for a dataset's fluxes; by default 2."
        ),
    ] = None,
    at: Annotated[
        str | None,
        options.in_panel(_POSITIONS, "POSITIONS", "A table; gives one row for each position."),
    ] = None,
    coordinates: Annotated[
        str | None, options.in_panel(_POSITIONS, "COLUMN,COLUMN", "By default ra,dec or the like.")
    ] = None,
    frame: Annotated[
        str | None,
        options.in_panel(
            _POSITIONS, "FRAME", "icrs, fk5, fk4, galactic or pixel; by default by the names."
        ),
    ] = None,
    hpd: options.Hpd = 0.68,
    upper_limit: options.UpperLimit = 0.99,
    grid: options.Grid = None,
    prior: options.Prior = "jeffreys",
    alpha_sigma: options.AlphaSigma = 0.0,
    with_: options.With = "",
    device: options.Device = "auto",
    overwrite: Overwrite = False,
    shard: ShardText = None,
    scheduler: Scheduler = None,
    part_rows: PartRows = None,
) -> None:
    """Analyse an aperture about every pixel of an image, or about given positions.

    If the run is interrupted, the same command continues it.
    """
    from onoff_jax.engine.startup import configure

    configure()

    from onoff_jax.batch import Shard
    from onoff_jax.batch.runner import check_run
    from onoff_jax.engine.pipeline import Analysis
    from onoff_jax.sky.inputs import MapOptions
    from onoff_jax.sky.job import SkyAnalysis

    analysis = Analysis(
        hpd=hpd,
        upper_limit=upper_limit,
        prior=prior,
        alpha_sigma=alpha_sigma,
        grid=grid,
        methods=options.methods(with_),
        device=device,
    )
    share = None if shard is None else Shard.parse(shard)
    reading = MapOptions(
        radius=radius,
        ring=ring,
        background=background,
        acceptance=acceptance,
        usable=usable,
        correlate_off=correlate_off,
        exposure=exposure,
        index=index,
        at=at,
        coordinates=coordinates,
        frame=frame,
    )
    sky = SkyAnalysis.open(image, reading, analysis)
    check_run(output, sky.given.stamps, shard=share, overwrite=overwrite)
    for line in sky.description():
        typer.echo(printable(line))
    job = sky.job(part_rows)
    outcome = run_and_report(job, output, shard=share, scheduler=scheduler, overwrite=overwrite)
    if outcome.tally.largest_alpha > options.LARGE_ALPHA:
        typer.echo(
            "note: in places alpha is above 2, as little of the ring is usable; "
            "bayes_z runs high there.",
            err=True,
        )
