"""Whether the population results keep their promises, on many simulated catalogs.

    python scripts/population_checks.py [--seeds 200]

The counts are drawn here with NumPy, and every setting is the default. It exits with 1 if empty
fields give ln B01 < -3 in over 5% of the seeds, or half-sigma sources ever stay above -20.
"""

import argparse
import sys
from itertools import product

import numpy as np
from catalogs import log_uniform
from markdown_table import print_table

import onoff_jax as oj

ROWS = 10_000
FIELDS = list(product((0.1, 1, 100), (0.05, 0.2, 1)))
"""The background in the on region, and alpha."""
FALSE_DISCOVERY_RATES = (0.05, 0.2)


def counts(rng, signal, background, alpha):
    return rng.poisson(signal + background, ROWS), rng.poisson(background / alpha, ROWS), alpha


def mixed(rng):
    """A background and an alpha for each row, as in the benchmark catalog."""
    return log_uniform(rng, 0.1, 1e3, ROWS), log_uniform(rng, 0.02, 1, ROWS)


def half_sigma(background, alpha):
    return 0.5 * np.sqrt(background * (1 + alpha))


def evidence(rng, fields, seeds):
    """ln B01 of empty catalogs, and of catalogs of half-sigma sources."""
    return [
        np.array([oj.population_evidence(*counts(rng, s, *fields)).log_b01 for _ in range(seeds)])
        for s in (0.0, half_sigma(*fields))
    ]


def flux(rng, fields, true, exposure, seeds):
    """The rms of the mode less the summed excess, over the latter's error; and both coverages."""
    background, alpha = fields
    exposure = np.broadcast_to(exposure, ROWS)
    error = np.sqrt(np.sum(true * exposure + background * (1 + alpha))) / exposure.sum()
    found = []
    for _ in range(seeds):
        n_on, n_off, _ = counts(rng, true * exposure, background, alpha)
        joint = oj.joint_flux(n_on, n_off, alpha, exposure=exposure)
        gap = (joint.mode - np.sum(n_on - alpha * n_off) / exposure.sum()) / error
        found.append([gap**2, joint.hpd_low <= true <= joint.hpd_high, true <= joint.upper_limit])
    square, interval, limit = np.mean(found, axis=0)
    return np.sqrt(square), interval, limit


def discoveries(rng, fraction, seeds):
    """For each rate the mean false part and the part of the sources found; the fitted fraction."""
    found, fitted = [], []
    for _ in range(seeds):
        real = rng.random(ROWS) < fraction
        rows = counts(rng, real * log_uniform(rng, 1, 1e3, ROWS), *mixed(rng))
        population = oj.population_evidence(*rows)
        chosen = np.array([population.select(rate) for rate in FALSE_DISCOVERY_RATES])
        false = (chosen & ~real).sum(axis=1) / np.maximum(chosen.sum(axis=1), 1)
        found.append([false, (chosen & real).sum(axis=1) / max(real.sum(), 1)])
        fitted.append(population.fraction.quantile([0.16, 0.5, 0.84]))
    low, median, high = np.transpose(fitted)
    covered = np.mean((low <= fraction) & (fraction <= high))
    error = np.std(found, axis=0)[0] / np.sqrt(seeds)
    return *np.mean(found, axis=0), error, median.mean(), covered


def print_evidence_and_flux(seeds):
    """And say whether the evidence kept its bounds."""
    rng, kept, lines = np.random.default_rng(0), True, []
    for given in [*FIELDS, None]:
        fields = given or mixed(rng)
        empty, shining = evidence(rng, fields, seeds)
        kept &= np.mean(empty < -3) <= 0.05 and shining.max() < -20
        exposure = 1.0 if given else log_uniform(rng, 0.1, 10, ROWS)
        true = half_sigma(*given) if given else 0.2
        gap, interval, limit = flux(rng, fields, true, exposure, 5 * seeds)
        cells = f"{np.mean(empty < -3):.1%}", f"{shining.max():.0f}", f"{gap:.3f}"
        lines.append([*(given or ["mixed"] * 2), *cells, f"{interval:.1%}", f"{limit:.1%}"])
    head = "empty: ln B01 < −3", "sources: highest ln B01", "flux − excess, rms in σ"
    print_table(["background", "alpha", *head, "68% covers", "99% covers"], lines)
    return kept


def print_discoveries(seeds):
    rng, lines = np.random.default_rng(1), []
    for fraction in (0, 0.01, 0.2):
        false, complete, error, median, covered = discoveries(rng, fraction, seeds)
        cells = (
            f"{part:.3f} ± {sigma:.3f}" + f" ({found:.0%} found)" * bool(fraction)
            for part, sigma, found in zip(false, error, complete, strict=True)
        )
        lines.append(
            [fraction, *cells, *([f"{median:.4f}", f"{covered:.0%}"] if fraction else "--")]
        )
    head = (f"false at a rate of {rate}" for rate in FALSE_DISCOVERY_RATES)
    print_table(["true fraction", *head, "mean fitted fraction", "68% covers"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--seeds",
        type=int,
        default=200,
        help="five times as many for the flux, and half for the selection",
    )
    oj.keep_compiled()
    seeds = parser.parse_args().seeds
    kept = print_evidence_and_flux(seeds)
    print_discoveries(seeds // 2)
    sys.exit(not kept)
