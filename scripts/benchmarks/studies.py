"""Simulation, exact error rates and populations."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import onoff_jax as oj
from benchmarks.timing import Line, Time, warm

SURVEY = "loguniform:1:1000", "loguniform:0.1:1000", "loguniform:0.02:1"
"""The benchmark catalog's signal, background and alpha."""


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6
    simulate = partial(oj.simulate, *SURVEY, rows=size, fraction=0.2, seed=0)
    drawn = simulate().results
    rows = drawn.n_on, drawn.n_off, drawn.alpha
    analyze = warm(partial(oj.analyze, *rows)).per(size)
    ours = warm(lambda: simulate().report()).per(size)
    yield Line("simulate, with its report", ours, "analyze", analyze, 0.7)

    ours = warm(lambda: oj.population_evidence(*rows).log_b01).per(size)
    yield Line("population_evidence", ours, "analyze", analyze, 0.1)
    ours = warm(lambda: repr(oj.population_evidence(*rows)), repeats=1).per(size)
    yield Line("population_evidence, with the fraction and the bias", ours, "analyze", analyze)

    background, allowed = np.geomspace(0.1, 1e3, 100)[:, None], Time(10.0, 20.0)
    maps = {
        "signal": (np.geomspace(1, 300, 100), background, 0.2),
        "alpha": (0, background, np.geomspace(0.02, 1, 100)),
    }
    for axis, rates in maps.items():
        ours = warm(partial(oj.detection_rate, *rates), repeats=1)
        work = f"detection_rate, 100 backgrounds × 100 of {axis}"
        yield Line(work, ours, "ten seconds", allowed, 1.0, "map")
