"""`onoff export`: a result file as a table for other programs."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from onoff_jax.cli.output import Overwrite, ResultFile, plural
from onoff_jax.errors import ExportWarning, printable


def export(
    results: ResultFile,
    table: Annotated[
        Path, typer.Argument(help="The file to write: .csv, .ecsv, .fits or .parquet.")
    ],
    overwrite: Overwrite = False,
) -> None:
    """Write the results, and the input's other columns, as CSV, ECSV, FITS or Parquet.

    As FITS a map gets an image extension for each column, with the WCS.
    """
    from onoff_jax.io.results.export import export_results

    with warnings.catch_warnings(record=True, action="always", category=ExportWarning) as caught:
        rows = export_results(results, table, overwrite=overwrite)
    for warning in caught:
        typer.echo(printable(f"warning: {warning.message}."), err=True)
    typer.echo(f"Wrote {table}: {plural(rows, 'row')}.")
