"""Each command in a new process: on a small input, at first and later, and on a large one."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import catalog_files

from benchmarks.startup import python
from benchmarks.timing import duration, once

HEAD = ["command", "first time ever", "later", "large input", "its time"]
SURVEY = "--signal powerlaw:3:300:2 --fraction 0.1 --background loguniform:1:100 --alpha 0.2"
COMMANDS = {
    "run": ("{rows}.h5 -o {rows}-results.h5 --overwrite", 10**7),
    "show": ("{rows}-results.h5", 10**7),
    "export": ("{rows}-results.h5 table.parquet --overwrite", 10**7),
    "verify": ("{rows}-results.h5", 10**7),
    "plot": ("{rows}-results.h5 -o catalog.png --overwrite", 10**7),
    "simulate": (SURVEY + " --rows {rows}", 10**7),
    "population": ("{rows}.h5", 10**6),
    "calibrate": ("10 0.2 --signal 10,20", None),
    "plan": ("2 10 --time 1,10,100 --alpha 0.2", None),
}
SMALL = 1000


def table(quick: bool) -> Iterator[list[str]]:
    shrink = 20 if quick else 1
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for rows in {SMALL, *(many // shrink for _, many in COMMANDS.values() if many)}:
            catalog_files.write(Path(f"{rows}.h5"), rows)
        for name, (arguments, many) in COMMANDS.items():
            run = partial(_time, str(Path(folder, f"cache-{name}")), f"{name} {arguments}")
            line = [f"`{name}`", run(SMALL), run(SMALL)]
            if many:
                # More rows need more compiled code.
                if name in ("run", "simulate", "population"):
                    run(10**6 // shrink)
                yield [*line, f"{many // shrink:,} rows", run(many // shrink)]
            else:
                yield [*line, "", ""]


def _time(cache: str, command: str, rows: int) -> str:
    arguments = command.format(rows=rows).split()
    return duration(once(partial(python, cache, "-m", "onoff_jax", *arguments)).wall)
