"""`onoff fit`: spectral models compared by their evidence."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from onoff_jax.cli import options
from onoff_jax.cli.output import Overwrite, PartRows, Scheduler, ShardText, run_and_report
from onoff_jax.errors import BadRowsWarning, InputError, printable


def fit(
    file: Annotated[
        Path,
        typer.Argument(help="A TOML file of models, priors and sources, or a finished result."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The result file to write (HDF5).")
    ] = None,
    device: options.Device = "auto",
    overwrite: Overwrite = False,
    shard: ShardText = None,
    scheduler: Scheduler = None,
    part_rows: PartRows = None,
) -> None:
    """Compare spectral models by their Bayesian evidence, on one source or a whole sample.

    If the run is interrupted, the same command continues it.
    Given a result file, as `onoff merge` makes of shards, it prints the comparison again.
    """
    from onoff_jax.engine.startup import configure

    configure()

    import h5py

    from onoff_jax.batch import Shard
    from onoff_jax.batch.runner import check_run
    from onoff_jax.spectra import read_config, read_fits
    from onoff_jax.spectra.job import fit_job

    if file.exists() and h5py.is_hdf5(file) == (output is not None):
        raise InputError("Give a TOML file with -o RESULT.h5 to fit, or a result file alone.")
    if output is not None:
        share = None if shard is None else Shard.parse(shard)
        check_run(output, [file], shard=share, overwrite=overwrite)
        with warnings.catch_warnings(record=True, action="always", category=BadRowsWarning) as said:
            job = fit_job(read_config(file, device=device), part_rows, share)
        for warning in said:
            typer.echo(printable(f"note: {warning.message}"), err=True)
        run_and_report(job, output, shard=share, scheduler=scheduler, overwrite=overwrite)
    fits = read_fits(output or file)
    if "shard" in fits.attributes:
        typer.echo(f"This is only shard {fits.attributes['shard']}; `onoff merge` joins them all.")
    else:
        typer.echo(str(fits.compare()))
