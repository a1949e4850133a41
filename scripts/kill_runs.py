"""Kill `onoff run` at random moments, and check that nothing is lost or left half written.

    python scripts/kill_runs.py --kills 200

Each round runs one command again and again, killing it each time, until it finishes. After every
kill, the parts that were finished before must be untouched, and the output must be absent, the
earlier file, or the whole result. At the end of a round it must equal an unbroken run's.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

PARTS = 16
PART_ROWS = 500
START_UP_SECONDS = 2
EARLIER = b"an earlier result"
# Batch shape changes the last bits, and this is a hundredth of the stated accuracy.
TOLERANCE = 1e-10


def write_catalog(path: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows = PARTS * PART_ROWS
    alpha, background = rng.uniform(0.02, 1, rows), rng.uniform(100, 1000, rows)
    with h5py.File(path, "w") as file:
        file["name"] = np.array([f"source {index}" for index in range(rows)], "S")
        file["n_on"], file["n_off"] = rng.poisson(background), rng.poisson(background / alpha)
        file["alpha"], file["ra"] = alpha, rng.uniform(0, 360, rows)


def contents(path: Path) -> dict[str, np.ndarray]:
    with h5py.File(path) as file:
        table = file["results"][:]
        others = {name: file[name][:] for name in ("grid/signal", "grid/logpdf", "input/ra")}
    return {name: table[name] for name in table.dtype.names} | others


def check_equal(path: Path, expected: dict[str, np.ndarray]) -> None:
    found = contents(path)
    np.testing.assert_equal(list(found), list(expected))
    for name, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, TOLERANCE, TOLERANCE, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, err_msg=name)


def in_parts(output: Path, pattern: str) -> dict[Path, int]:
    """When each such file among the run's parts was written."""
    try:
        paths = output.parent.glob(f"{output.name}.parts/*/{pattern}")
        return {path: path.stat().st_mtime_ns for path in paths}
    except FileNotFoundError:  # The run is clearing them away.
        return {}


def finished_parts(output: Path) -> dict[Path, int]:
    return in_parts(output, "[0-9]*.h5")


def wait_for_a_moment(process: subprocess.Popen, output: Path, rng: random.Random) -> bool:
    """Wait for a random moment, and tell whether the run was seen to begin joining its parts.

    Most of a small run is start-up, so most moments are counted from a random later step: the end
    of a part, or the start of the join.
    """

    def joins() -> set[Path]:
        return set(in_parts(output, f".{output.name}.*"))

    if rng.random() < 0.15:
        time.sleep(rng.uniform(0, START_UP_SECONDS))
        return False
    part, earlier_joins = len(finished_parts(output)) + rng.randint(1, PARTS), joins()
    joining = False
    while process.poll() is None and not joining and len(finished_parts(output)) < part:
        time.sleep(0.002)
        joining = bool(joins() - earlier_joins)
    time.sleep(rng.expovariate(1 / 0.03))
    return joining


def kill_runs(folder: Path, kills: int, seed: int = 0) -> Counter[str]:
    """Deliver this many kills, and count them by how far the run had come."""
    rng = random.Random(seed)
    catalog, output = folder / "catalog.h5", folder / "results.h5"
    write_catalog(catalog, seed)
    command = [sys.executable, "-m", "onoff_jax", "run", str(catalog), "-o", str(output)]
    command += ["--grid", "32", "--part-rows", str(PART_ROWS)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    expected = contents(output)

    landed: Counter[str] = Counter()
    while landed.total() < kills:
        output.unlink()
        overwrite = ["--overwrite"] * rng.randint(0, 1)
        if overwrite:
            output.write_bytes(EARLIER)
        published = False
        while not published or Path(f"{output}.parts").exists():
            before = finished_parts(output)
            with subprocess.Popen(command + overwrite, stdout=subprocess.DEVNULL) as process:
                number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
                if landed.total() < kills:
                    joining = wait_for_a_moment(process, output, rng)
                    process.send_signal(number)
            if process.returncode not in (0, -number, 128 + number):
                raise AssertionError(f"the run failed with status {process.returncode}")

            after = finished_parts(output)
            published = output.read_bytes() != EARLIER if overwrite else output.exists()
            if published:
                check_equal(output, expected)
            elif process.returncode == 0 or not before.items() <= after.items():
                raise AssertionError("finished work was lost, or was done again")
            if process.returncode:
                stage = "among the parts" if after != before else "before a new part"
                landed["once whole" if published else "while joining" if joining else stage] += 1
        np.testing.assert_equal(sorted(folder.iterdir()), [catalog, output], "files were left")
    return landed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stages = kill_runs(Path(scratch), arguments.kills, arguments.seed)
    for stage, count in stages.most_common():
        print(f"{count:4} kills {stage}")
    print(f"{stages.total()} kills lost nothing and left no partial file.")
