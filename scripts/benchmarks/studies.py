"""Simulation, exact error rates, populations and hardness ratios."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import onoff_jax as oj
from benchmarks.timing import Line, Time, compare, warm

SURVEY = "loguniform:1:1000", "loguniform:0.1:1000", "loguniform:0.02:1"
"""The benchmark catalog's signal, background and alpha."""


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6
    simulate = partial(oj.simulate, *SURVEY, rows=size, fraction=0.2, seed=0)
    drawn = simulate().results
    rows = drawn.n_on, drawn.n_off, drawn.alpha
    analyze = "analyze", (partial(oj.analyze, *rows), size)
    yield compare("simulate, with its report", (lambda: simulate().report(), size), *analyze, 0.7)

    evidence = partial(oj.population_evidence, *rows)
    yield compare("population_evidence", (evidence, size), *analyze, 0.1, repeats=3)
    whole = "population_evidence, with the fraction and the bias"
    yield compare(whole, (lambda: repr(evidence()), size), *analyze, repeats=1)

    yield hardness(size // 10)

    background, allowed = np.geomspace(0.1, 1e3, 100)[:, None], Time(10.0, 20.0)
    maps = {
        "signal": (np.geomspace(1, 300, 100), background, 0.2),
        "alpha": (0, background, np.geomspace(0.02, 1, 100)),
    }
    for axis, rates in maps.items():
        ours = warm(partial(oj.detection_rate, *rates), repeats=1)
        work = f"detection_rate, 100 backgrounds × 100 of {axis}"
        yield Line(work, ours, "ten seconds", allowed, 1.0, "map")


def hardness(size):
    """fasthr's cost grows with the counts, so these are under 60. Its table is made beforehand."""
    from fasthr import main as peer

    rng, shares = np.random.default_rng(0), np.linspace(0, 1, 101)
    n_on, n_off = rng.poisson(rng.uniform(0, 30, (2, size))), rng.poisson(20, (2, size))
    table = peer.tabul_lnI(60, 60, shares, 1, 1)

    def theirs():
        for (soft, hard), off in zip(n_on.T[:200], n_off.T, strict=False):
            source = peer.fasthr(soft, hard, 1, 1, 1, 0, 1, 0, *off, 1, 0, 1, 0, 10, 10)
            source.init_hrcdf("unfixed")
            ratios, below = source.calc_hrcdf(shares, table)
            np.interp([0.16, 0.5, 0.84], below, ratios)

    ours = partial(oj.hardness_ratio, *zip(n_on, n_off, (0.1, 0.1), strict=True))
    line = compare("hardness_ratio", (ours, size), "fasthr", (theirs, 200), 30, 3)
    return line._replace(unit="source", on_cpu_time=True)
