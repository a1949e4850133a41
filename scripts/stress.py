"""Run random rows of the whole domain, and count those that fail or break a rule.

python scripts/stress.py --rows 1e7 --seed 1
"""

import argparse
import sys
from collections import Counter

import catalogs
import numpy as np

import onoff_jax as oj

PART = 250_000
GRID_SHARE = 25


def faults(row, **options):
    """Which rows have each fault. Grids are made for the first few."""
    r = oj.analyze(*row, **options)
    ordered = (r.hpd_low >= 0) & (r.hpd_low <= r.mode) & (r.mode < r.hpd_high) & (r.upper_limit > 0)
    signal, logpdf = oj.posterior_grid(
        *(column[: len(column) // GRID_SHARE] for column in row), prior=options["prior"]
    )
    return {
        "failed status": r.status != 0,
        "not finite": ~np.isfinite(list(r.columns().values())).all(axis=0),
        "out of order": ~ordered,
        "grid not increasing": ~(np.diff(signal) > 0).all(axis=1),
        "grid mass off by 1e-3": ~(np.abs(np.trapezoid(np.exp(logpdf), signal) - 1) < 1e-3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=float, default=1e7)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hpd", type=float, default=0.68)
    parser.add_argument("--upper-limit", type=float, default=0.99)
    parser.add_argument("--prior", default="jeffreys")
    options = vars(parser.parse_args())
    rows, seed = int(options.pop("rows")), options.pop("seed")

    counts = Counter()
    for start in range(0, rows, PART):
        row = catalogs.make("domain", min(PART, rows - start), [seed, start])
        for name, bad in faults(row, **options).items():
            counts[name] += int(bad.sum())
            for index in np.flatnonzero(bad)[:3]:
                print(f"{name}: {[float(column[index]) for column in row]}", flush=True)
    print(f"{rows:,} rows and {rows // GRID_SHARE:,} grids:", dict(counts))
    sys.exit(any(counts.values()))


if __name__ == "__main__":
    main()
