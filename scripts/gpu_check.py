"""Check accuracy, speed and memory on the device that is present. It needs no network.

    python scripts/gpu_check.py [--rows 2e7]

The exit status is 0 only if every result is within the promised accuracy.
"""

import argparse
import importlib.util
import resource
import sys
import time
from pathlib import Path
from unittest.mock import patch

# A checkout is enough: the package need not be installed.
sys.path.append(str(Path(__file__).parents[1]))

import catalogs
import jax
import numpy as np
import references
from benchmarks.timing import warm

import onoff_jax as oj
from onoff_jax.engine import devices, programs, startup
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.verification.tolerance import tolerance

COLUMNS = ("log_b01", "bayes_z", "li_ma", "mode", "hpd_low", "hpd_high", "upper_limit")


def reference_error():
    """On the tables at the usual levels; other levels would only add time to compile."""
    tables = (path for path in references.TABLES if path.stem.endswith(("68_99", "corners")))
    return np.max([e.max() for path in tables for e in references.errors(path).values()])


def cpu_difference():
    row = catalogs.make("domain", 4000, seed=2)
    here, cpu = oj.analyze(*row), oj.analyze(*row, device="cpu")

    def difference(name):
        expected = getattr(cpu, name)
        allowed = tolerance(name, expected, *row[:2], width=cpu.hpd_high - cpu.hpd_low)
        return np.abs(getattr(here, name) - expected) / allowed

    return np.max(list(map(difference, COLUMNS)))


def time_on_device(row):
    """Replay the kernels of one `analyze`, with their inputs already sorted and on the device."""
    calls, get = [], programs.get

    def recording(plan, upcoming):
        program = get(plan, upcoming)

        def call(*arguments):
            calls.append((program, jax.device_put(arguments, plan.device)))
            return program(*arguments)

        return call

    with patch.object(programs, "get", recording):
        oj.analyze(*row)
    with kernel_settings():
        return warm(lambda: jax.block_until_ready([program(*inputs) for program, inputs in calls]))


def peak_memory():
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peaks = [(d.memory_stats() or {}).get("peak_bytes_in_use") for d in jax.local_devices()]
    return f"host {host / 1e9:.2f} GB" + "".join(f", device {p / 1e9:.2f} GB" for p in peaks if p)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=float, help="for the rates: 2e7 on a GPU, 1e6 on a CPU")
    rows = parser.parse_args().rows
    start = time.perf_counter()
    startup.configure()

    def report(label, text):
        print(f"{time.perf_counter() - start:5.0f} s  {label:<28}{text}", flush=True)

    gpu = jax.default_backend() != "cpu"
    report("device", f"{devices.describe('auto')}, JAX {jax.__version__}")
    errors = [reference_error()]
    report("reference tables", f"worst error {errors[-1]:.2g} of the tolerance")
    if gpu:
        errors.append(cpu_difference())
        report("against the CPU", f"worst difference {errors[-1]:.2g} of the tolerance")
    else:
        report("against the CPU", "not compared: there is no other device")

    size = int(rows or (2e7 if gpu else 1e6))
    row = catalogs.make("survey", size)
    report("analyze, host to host", f"{size / warm(lambda: oj.analyze(*row)).wall:,.0f} rows/s")
    report("peak memory", peak_memory())
    report("its kernels, on the device", f"{size / time_on_device(row).wall:,.0f} rows/s")

    if importlib.util.find_spec("blackjax"):
        from benchmarks.spectra import small_batch

        report("spectra", small_batch())
    if not np.max(errors) <= 1:
        sys.exit("FAILED: some results are outside the promised accuracy")
    report("passed", "")


if __name__ == "__main__":
    main()
