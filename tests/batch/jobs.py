"""A small NumPy job, whose right result is plain to see. Workers and subprocesses import it."""

import errno
import math
import os
import signal
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from onoff_jax.batch import Job, catalog_job
from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.catalog import ReadOptions, open_catalog
from onoff_jax.io.files import reading
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows

ROWS, STEP = 103, 10


@dataclass(frozen=True)
class Span:
    start: int
    stop: int

    def read(self):
        return np.arange(self.start, self.stop)


@dataclass(frozen=True)
class Square:
    """Squares row numbers. On the piece that starts at row `at`, it meets with `fault`."""

    fault: object = None
    at: int = 50

    def __call__(self, numbers):
        if self.fault and self.at in numbers[:1]:
            self.fault()
        columns = {
            "name": np.array([f"é{number}".encode() for number in numbers], "S"),
            "square": numbers**2.0,
            "status": (numbers % 40 == 37).astype(np.uint8),
            "samples/draws": numbers[:, None] + np.arange(300.0),
        }
        return Rows(columns, {"km/s": Column(-numbers, numbers == 77, "km / s")})


def make_job(function=None, rows=ROWS, **changes):
    spans = [Span(start, min(start + STEP, rows)) for start in range(0, rows, STEP)]
    return Job(lambda: spans, function or Square(), **{"settings": {"power": 2}} | changes)


def deny(path):
    with reading(path):
        raise PermissionError(errno.EACCES, "Permission denied")


def cut(numbers, start, stop):
    return numbers[math.ceil(start * len(numbers)) : math.ceil(stop * len(numbers))]


def copying_job(sources, **options):
    """The job of `onoff run` in parts of ten rows, which only copies the on counts."""
    from onoff_jax.engine.pipeline import Analysis

    reading = ReadOptions(**options)
    job = catalog_job(open_catalog(sources, reading), reading, Analysis(), 10)
    return replace(job, function=copy_counts)


def copy_counts(block):
    return Rows({"n_on": block.n_on, "status": np.zeros(len(block), np.uint8)})


def check_whole(path, masked=77):
    results, numbers = read_results(path), np.arange(ROWS)
    assert results["name"].tolist() == [f"é{number}" for number in numbers]
    assert results["square"].tolist() == [number * number for number in range(ROWS)]
    assert np.array_equal(results.arrays["samples/draws"], np.add.outer(numbers, np.arange(300)))
    speed = results.to_table()["km/s"]
    assert speed.tolist() == [None if number == masked else -number for number in numbers]
    assert speed.unit == "km / s"
    tally = results.attrs["tally"]
    assert (tally["rows"], tally["bad"], tally["first_bad"]) == (ROWS, {"1": 2}, [37, 1])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def interrupt():
    raise KeyboardInterrupt


def bad_input():
    raise InputError("Line 52 is cut short.")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        die()
