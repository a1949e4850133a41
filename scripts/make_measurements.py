"""Make reference rows of known backgrounds, or of sources that leak, with the mpmath check.

    python scripts/make_measurements.py known known_68_99.csv --rows 5 --seed 1

tests/data/README.md describes the families and the columns.
"""

import argparse
import csv
import math
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import make_reference as plain
import numpy as np
from make_reference import VALUES, Settings, level, log_uniform, whole
from numpy.random import Generator

from onoff_jax.status import MAX_COUNT
from onoff_jax.verification.posterior import SHAPE_OFFSETS
from onoff_jax.verification.rows import ExactRow

Row = dict[str, float]


def _near(rng: Generator, background: float) -> tuple[float, float]:
    return max(round(background + rng.uniform(-5, 7) * math.sqrt(background)), 0), background


def _just_peaked(rng: Generator, background: float) -> tuple[float, float]:
    return background + 0.5 + log_uniform(rng, 1e-7, 1) * math.sqrt(1 + background), background


KNOWN: dict[str, Callable[[Generator], tuple[float, float]]] = {
    "survey": lambda rng: _near(rng, log_uniform(rng, 0.1, 1e3)),
    "sparse": lambda rng: (int(rng.integers(6)), log_uniform(rng, 1e-4, 30)),
    "wide": lambda rng: (whole(rng, MAX_COUNT), log_uniform(rng, 1e-8, MAX_COUNT)),
    "large": lambda rng: _near(rng, log_uniform(rng, 1e3, 0.99 * MAX_COUNT)),
    "fractional": lambda rng: (log_uniform(rng, 0.01, 40), log_uniform(rng, 0.01, 40)),
    "tiny": lambda rng: (log_uniform(rng, 1e-3, 4), log_uniform(rng, 1e-45, 1e-3)),
    "mode_edge": lambda rng: _just_peaked(rng, log_uniform(rng, 1e-6, 1e6)),
    "corner": lambda rng: (
        float(rng.choice([0, 1e-9, 0.5, 1, 2, 100, 1e8, MAX_COUNT])),
        float(rng.choice([0, 0, 1e-200, 1e-9, 1, 1e8, MAX_COUNT])),
    ),
}
"""Each gives n_on and the background."""

LEAKING = [name for name in plain.FAMILIES if not name.endswith("_edge")]


def known_rows(family: str, rng: Generator, _: Settings) -> Iterator[Row]:
    """Every second row has an error on its background."""
    while True:
        for error in (0, log_uniform(rng, 1e-6 if rng.random() < 0.3 else 0.01, 1)):
            n_on, background = KNOWN[family](rng)
            yield {"n_on": n_on, "background": background, "alpha_sigma": error}


def leaking_rows(family: str, rng: Generator, settings: Settings) -> Iterator[Row]:
    """Plain rows, with a second cut that is near the data, near the first cut, or anywhere."""
    for n_on, n_off, alpha in plain.draw(family, 10**9, int(rng.integers(2**32)), settings):
        scatter = math.sqrt(1 / (n_on + 0.5) + 1 / (n_off + 0.5))
        near = (n_on + 0.5) / (n_off + 0.5) * math.exp(rng.uniform(-5, 5) * scatter)
        cuts = near, near, *(alpha * (1 + log_uniform(rng, *x)) for x in ((1e-6, 1), (1, 1e12)))
        ratio = cuts[rng.integers(4)]
        containment = min(ratio, 1) * log_uniform(rng, 0.1, 1)
        if ratio > alpha * (1 + 1e-6) and containment >= 1e-8:
            error = log_uniform(rng, 0.01, 0.3) if rng.random() < 0.15 else 0
            shares = {"containment": containment, "leakage": containment / ratio}
            yield {"n_on": n_on, "n_off": n_off, "alpha": alpha, **shares, "alpha_sigma": error}


KINDS = {"known": (known_rows, list(KNOWN)), "leaking": (leaking_rows, LEAKING)}


def draw(kind: str, rows: int, seed: int, settings: Settings) -> Iterator[tuple[str, Row]]:
    """So many rows of each family."""
    source, families = KINDS[kind]
    for family in families:
        rng = np.random.default_rng([seed, zlib.crc32(family.encode())])
        for _, row in zip(range(rows), source(family, rng, settings), strict=False):
            yield family, row


def main() -> None:
    parser = argparse.ArgumentParser(description="Make a table of reference rows with mpmath.")
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("output", type=Path, help="the CSV file to write; it must be new")
    parser.add_argument("--rows", type=int, default=5, help="rows in each family")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--hpd", type=level, default=0.68)
    parser.add_argument("--upper-limit", type=level, default=0.99)
    parser.add_argument("--prior", choices=SHAPE_OFFSETS, default="jeffreys")
    options = parser.parse_args()
    if options.output.exists():
        parser.error(f"{options.output} exists: remove it or give another name")
    settings = Settings(options.hpd, options.upper_limit, options.prior)

    with options.output.open("x", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        for family, row in draw(options.kind, options.rows, options.seed, settings):
            if not file.tell():
                table.writerow(["family", "hpd_level", "limit_level", *row, *VALUES, "width"])
            exact = ExactRow(**row, **settings._asdict())
            values = [*(exact[column] for column in VALUES), exact.posterior.width]
            table.writerow([family, settings.hpd, settings.upper_limit, *row.values(), *values])


if __name__ == "__main__":
    main()
