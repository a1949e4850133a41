"""The Bayesian analysis in memory, beside its peers and on other kinds of catalog."""

from collections.abc import Iterator
from functools import partial

import catalogs
import numpy as np

import onoff_jax as oj
from benchmarks import peers
from benchmarks.timing import Line, compare

KINDS = {
    "sparse": "counts under 6",
    "large": "counts of 1e4 to 1e9",
    "fractional": "counts not whole",
    "deficits": "deep deficits",
    "bright": "bright sources on a faint background",
}
LEVELS = ((0.9, 0.95), (0.1, 0.5), (0.9973, 0.9973), (1 - 5.7e-7, 1 - 2.9e-7))


def _singly(function):
    return lambda *row: list(map(function, *(column.tolist() for column in row)))


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6

    def on(function, rows=size, kind="survey", **options):
        return partial(function, *catalogs.make(kind, rows, seed=2028), **options), rows

    analyze = on(oj.analyze)
    yield compare("analyze", analyze, "gammapy", on(peers.gammapy_analysis, 1000), 2500, repeats=7)
    if peers.has_root():
        yield peers.beside_trolke("analyze", oj.analyze, size, 2)
    others = [(words, on(oj.analyze, kind=kind), 1 / 3) for kind, words in KINDS.items()]
    hard = {"strong": "strong signals, alpha 2 to 50", "under_one": "counts under 1"}
    others += [(words, on(oj.analyze, kind=kind), 1 / 4) for kind, words in hard.items()]
    others += [
        (f"{words}alpha_sigma {error}", on(oj.analyze, kind=kind, alpha_sigma=error), 1 / 4)
        for kind, words in (("survey", ""), ("large", "counts of 1e4 to 1e9, "))
        for error in (0.15, 1)
    ]
    others += [
        (f"levels {hpd:.7g} and {limit:.7g}", on(oj.analyze, hpd=hpd, upper_limit=limit), 1 / 3)
        for hpd, limit in LEVELS
    ]
    others.append(("repeated rows", on(oj.analyze, kind="sky_map"), None))
    others.append(("the whole domain's extremes", on(oj.analyze, kind="domain"), 1 / 4))
    for words, ours, target in others:
        yield compare(f"analyze, {words}", ours, "analyze", analyze, target, repeats=3)

    n_on, background = catalogs.known(size, seed=2028)
    ours = partial(oj.analyze, n_on, background=background), size
    theirs = partial(peers.known_upper_limit, n_on, background), size
    yield compare("analyze, known backgrounds", ours, "SciPy, one limit", theirs, 1)
    leaking = on(oj.analyze, size // 10, containment=0.9, leakage=0.05)
    yield compare("analyze, leakage 0.05", leaking, "analyze", analyze, repeats=3)

    yield compare("log_bayes_factor", on(oj.log_bayes_factor), "SciPy", on(peers.log_b01), 4)
    yield compare("li_ma", on(oj.li_ma), "gammapy", on(peers.gammapy_li_ma), 4, repeats=15)
    grids = on(oj.posterior_grid, size // 5)
    yield compare("posterior_grid, 256 points", grids, "analyze", analyze, 1 / 3, repeats=11)
    ones = partial(np.ones, (2, size // 5, 256)), size // 5
    yield compare("posterior_grid, 256 points", grids, "np.ones of its size", ones)
    ours, theirs = (on(_singly(function), 200) for function in (oj.analyze, peers.gammapy_analysis))
    yield compare("analyze, one row a call", ours, "gammapy", theirs, 4)
