"""Make a table of reference rows with the independent mpmath check.

    python scripts/make_reference.py fresh.csv --rows 5 --seed 1 --family survey deficit

tests/data/README.md describes the families and the columns.
"""

import argparse
import csv
import math
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from onoff_jax.status import MAX_ALPHA, MAX_COUNT, MAX_LEVEL, MIN_ALPHA, MIN_LEVEL
from onoff_jax.verification.posterior import SHAPE_OFFSETS, ExactPosterior
from onoff_jax.verification.rows import ExactRow

INPUTS = ("family", "hpd_level", "limit_level", "n_on", "n_off", "alpha")
VALUES = (
    *("log_b01", "bayes_z", "mode", "hpd_low", "hpd_high", "upper_limit"),
    *("median", "logpdf_at_median"),
)

Row = tuple[float, float, float]  # n_on, n_off, alpha


class Settings(NamedTuple):
    hpd: float
    upper_limit: float
    prior: str


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A log-uniform draw, to six digits so that it is easy to type."""
    return float(f"{low * (high / low) ** rng.random():.6g}")


def whole(rng: Generator, high: float) -> int:
    """A count from 0 to `high`, about log-uniform."""
    return int(log_uniform(rng, 0.5, high))


def survey(rng: Generator, _: Settings) -> Row:
    alpha, background = log_uniform(rng, 0.02, 1), log_uniform(rng, 0.1, 1e3)
    signal = log_uniform(rng, 1, 1e3) if rng.random() < 0.3 else 0
    return rng.poisson(background + signal), rng.poisson(background / alpha), alpha


def sparse(rng: Generator, _: Settings) -> Row:
    return int(rng.integers(6)), int(rng.integers(6)), log_uniform(rng, 1e-4, 30)


def wide(rng: Generator, _: Settings) -> Row:
    return whole(rng, 1e7), whole(rng, 1e7), log_uniform(rng, MIN_ALPHA, MAX_ALPHA)


def large(rng: Generator, _: Settings) -> Row:
    n_off, alpha = round(log_uniform(rng, 1e4, MAX_COUNT)), log_uniform(rng, 1e-3, 10)
    sigma = math.sqrt(alpha * (1 + alpha) * n_off)
    return round(alpha * n_off + rng.uniform(-4, 7) * sigma), n_off, alpha


def fractional(rng: Generator, _: Settings) -> Row:
    return log_uniform(rng, 0.01, 30), log_uniform(rng, 0.01, 30), log_uniform(rng, 1e-3, 30)


def corner(rng: Generator, _: Settings) -> Row:
    n_on, n_off = rng.choice([0, 1e-9, 0.5, 1, 2, 100, 1e8, MAX_COUNT], 2).tolist()
    return n_on, n_off, float(rng.choice([MIN_ALPHA, 1, MAX_ALPHA]))


def deficit(rng: Generator, _: Settings) -> Row:
    n_off, alpha = round(log_uniform(rng, 100, MAX_COUNT)), log_uniform(rng, 1e-3, MAX_ALPHA)
    background = alpha * n_off
    room = background - 5 * math.sqrt(background * (1 + alpha))
    n_on = whole(rng, max(room, 1)) if rng.random() < 0.5 else int(rng.random() * room)
    return (n_on if room > 0 else -1), n_off, alpha


def tiny_alpha(rng: Generator, _: Settings) -> Row:
    n_on, n_off = (log_uniform(rng, 1e-3, 4) * (rng.random() < 0.85) for _ in range(2))
    return n_on, n_off, log_uniform(rng, MIN_ALPHA, 1e-3)


def large_alpha(rng: Generator, _: Settings) -> Row:
    n_off = whole(rng, 30) if rng.random() < 0.7 else log_uniform(rng, 0.01, 10)
    alpha = log_uniform(rng, 1, MAX_ALPHA)
    return 20 + round(alpha * (n_off + 1) * log_uniform(rng, 0.03, 100)), n_off, alpha


def mode_edge(rng: Generator, settings: Settings) -> Row:
    """Just past a − 1 = max(0, α(b − 1)), where the mode leaves 0."""
    shift = 1 - SHAPE_OFFSETS[settings.prior]
    n_off, alpha = whole(rng, 1e5), log_uniform(rng, 1e-3, 100)
    edge = max(0, alpha * (n_off - shift))
    return shift + edge + log_uniform(rng, 1e-7, 0.1) * math.sqrt(1 + edge), n_off, alpha


def hpd_edge(rng: Generator, settings: Settings) -> Row:
    """Just under the alpha at which p(0) = p(one-sided limit), where the interval leaves 0."""
    n_on, n_off = 1 + whole(rng, 1e4), whole(rng, 1e4)

    @cache
    def imbalance(log_alpha: float) -> float:
        posterior = ExactPosterior(n_on, n_off, math.exp(log_alpha), settings.prior)
        return posterior.logpdf(0) - posterior.logpdf(posterior.quantile(settings.hpd))

    high = math.log(n_on / (n_off + 0.1))
    if imbalance(high) <= 0:
        return n_on, n_off, math.nan
    step = math.sqrt(1 / n_on + 1 / (n_off + 1))
    while imbalance(high - step) > 0:
        high, step = high - step, 2 * step
    edge = brentq(imbalance, high - step, high, xtol=1e-7 * step)
    return n_on, n_off, math.exp(edge - step * log_uniform(rng, 1e-6, 0.1))


FAMILIES: dict[str, Callable[[Generator, Settings], Row]] = {
    family.__name__: family
    for family in (
        *(survey, sparse, wide, large, fractional, corner),
        *(deficit, tiny_alpha, large_alpha, mode_edge, hpd_edge),
    )
}


def draw(family: str, rows: int, seed: int, settings: Settings) -> Iterator[Row]:
    """Rows inside the domain. A family's rows do not depend on which others are drawn."""
    rng = np.random.default_rng([seed, zlib.crc32(family.encode())])
    while rows > 0:
        n_on, n_off, alpha = row = FAMILIES[family](rng, settings)
        if 0 <= n_on <= MAX_COUNT and n_off <= MAX_COUNT and MIN_ALPHA <= alpha <= MAX_ALPHA:
            rows -= 1
            yield row


def write(path: Path, rows: Iterator[tuple[str, Row]], settings: Settings) -> None:
    """A new table of each row, with its family, and its exact values."""
    with path.open("x", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(INPUTS + VALUES)
        for family, row in rows:
            exact = ExactRow(*row, **settings._asdict())
            values = [exact[column] for column in VALUES]
            table.writerow([family, settings.hpd, settings.upper_limit, *row, *values])


def level(text: str) -> float:
    if not MIN_LEVEL <= float(text) <= MAX_LEVEL:
        raise argparse.ArgumentTypeError(f"give a level from {MIN_LEVEL} to {MAX_LEVEL}")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Make a table of reference rows with mpmath.")
    parser.add_argument("output", type=Path, help="the CSV file to write; it must be new")
    parser.add_argument("--rows", type=int, default=5, help="rows in each family")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--hpd", type=level, default=0.68)
    parser.add_argument("--upper-limit", type=level, default=0.99)
    parser.add_argument("--prior", choices=SHAPE_OFFSETS, default="jeffreys")
    options = parser.parse_args()
    if options.output.exists():
        parser.error(f"{options.output} exists: remove it or give another name")
    settings = Settings(options.hpd, options.upper_limit, options.prior)

    rows = (
        (family, row)
        for family in options.family
        for row in draw(family, options.rows, options.seed, settings)
    )
    write(options.output, rows, settings)


if __name__ == "__main__":
    main()
