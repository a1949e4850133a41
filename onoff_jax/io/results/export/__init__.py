"""Export a result file's table, with the input's other columns, in flat memory."""

import warnings
from pathlib import Path

from onoff_jax.errors import ExportWarning, InputError
from onoff_jax.io.atomic import atomic_write, check_output
from onoff_jax.io.results.export.fits import FITS
from onoff_jax.io.results.export.gadf import append_flux_points
from onoff_jax.io.results.export.images import write_images
from onoff_jax.io.results.export.parquet import PARQUET
from onoff_jax.io.results.export.table import ExportTable
from onoff_jax.io.results.export.text import CSV, ECSV
from onoff_jax.io.results.reader import read_results

_FORMATS = {".csv": CSV, ".ecsv": ECSV, ".fits": FITS, ".parquet": PARQUET}


def export_results(source: str | Path, output: str | Path, *, overwrite: bool = False) -> int:
    """Write the format that `output`'s ending names, and return the number of rows.

    As FITS a map gets an image extension for each column, and one source's fluxes a GADF table too.
    One `ExportWarning` names the columns that the format could not hold as they were.
    """
    target = _FORMATS.get(Path(output).suffix.lower())
    if target is None:
        raise InputError(f"{output} names no format; end it in one of {', '.join(_FORMATS)}.")
    results = read_results(source)
    check_output(output, overwrite=overwrite, inputs=[source, *results.input_files])
    if target is FITS and results.kind == "map":
        with atomic_write(output, overwrite=overwrite) as stream:
            write_images(results, stream)
        return len(results)
    table = ExportTable(results, target)
    with atomic_write(output, overwrite=overwrite) as stream:
        target.write(table, stream)
        if target is FITS:
            append_flux_points(results, stream)
    if changes := table.changes():
        message = f"{output} cannot hold all columns as they are, so {'; '.join(changes)}"
        warnings.warn(message, ExportWarning, stacklevel=2)
    return len(results)
