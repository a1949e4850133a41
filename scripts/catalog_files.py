"""The benchmark catalog as a file of any length, and `onoff run` on it in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import catalogs
import h5py
import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

FORMATS = ("h5", "parquet", "fits", "csv")
_RECORD = np.dtype([("n_on", "i8"), ("n_off", "i8"), ("alpha", "f8")])
_BLOCK_ROWS = 10**6
_FITS_BLOCK = 2880


def _blocks(rows):
    for start in range(0, rows, _BLOCK_ROWS):
        columns = catalogs.make("survey", min(_BLOCK_ROWS, rows - start), seed=start)
        yield start, np.rec.fromarrays(columns, dtype=_RECORD)


def write(path: Path, rows: int) -> Path:
    """Write the format that the name ends in, a block at a time."""
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            table = file.create_dataset("catalog", (rows,), _RECORD)
            for start, block in _blocks(rows):
                table[start : start + len(block)] = block
    elif path.suffix == ".fits":
        from astropy.io import fits

        header = fits.BinTableHDU(np.zeros(0, _RECORD)).header
        header["NAXIS2"] = rows
        with path.open("wb") as file:
            file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
            for _, block in _blocks(rows):
                file.write(block.astype(_RECORD.newbyteorder(">")).tobytes())
            file.write(bytes(-file.tell() % _FITS_BLOCK))
    else:
        schema = pa.schema((name, pa.from_numpy_dtype(_RECORD[name])) for name in _RECORD.names)
        with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(
            path, schema
        ) as out:
            for _, block in _blocks(rows):
                out.write_table(pa.table([block[name] for name in _RECORD.names], schema=schema))
    return path


def run(catalog: Path, *options: str):
    """Run the command, remove its result, and return the resources that it used."""
    output = catalog.with_name("results.h5")
    command = [sys.executable, "-m", "onoff_jax", "run", catalog, "-o", output, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    output.unlink()
    return usage
