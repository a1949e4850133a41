"""`analyze` on ever more rows, each size in a new process."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import catalogs
import numpy as np

import onoff_jax as oj
from benchmarks.startup import call
from benchmarks.timing import duration, once

HEAD = ["rows", "wall, a row", "CPU, a row", "peak memory beyond inputs and outputs"]
_ROW_BYTES = 3 * 8 + 11 * 8 + 1


def table(quick: bool) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as cache:
        call(cache, _report, 10**4)  # Compiling has a peak of its own.
        for power in range(4, 7 if quick else 9):
            yield [f"1e{power}", *call(cache, _report, 10**power).splitlines()]


def _report(rows: int) -> None:
    oj.keep_compiled()
    some = catalogs.make("survey", 2 * 10**5)
    oj.analyze(*some)
    row = [np.resize(column, rows) for column in some]
    times = sorted(once(lambda: oj.analyze(*row)) for _ in range(5 if rows < 10**7 else 1))
    # The peak that `resource` gives would include the parent's. This one needs Linux.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    peak -= rows * _ROW_BYTES
    print(*map(duration, times[len(times) // 2].per(rows)), f"{peak / 1e6:.0f} MB", sep="\n")
