"""The Bayesian analysis in memory, beside its peers and on other kinds of catalog."""

from collections.abc import Iterator
from functools import partial

import catalogs

import onoff_jax as oj
from benchmarks import peers
from benchmarks.timing import Line, warm

KINDS = {
    "sparse": "counts under 6",
    "large": "counts of 1e4 to 1e9",
    "fractional": "counts not whole",
    "deficits": "deep deficits",
}
LEVELS = ((0.9, 0.95), (0.1, 0.5), (0.9973, 0.9973), (1 - 5.7e-7, 1 - 2.9e-7))


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6

    def time(function, rows=size, kind="survey", repeats=3, **options):
        row = catalogs.make(kind, rows, seed=2027)
        return warm(partial(function, *row, **options), repeats).per(rows)

    analyze, gammapy = time(oj.analyze, repeats=5), time(peers.gammapy_analysis, size // 1000)
    yield Line("analyze", analyze, "gammapy", gammapy, 1500)
    if trolke := peers.trolke_time(*catalogs.make("survey", size)):
        yield Line("analyze", analyze, "TRolke, one interval", trolke.per(size), 2)
    for kind, words in KINDS.items():
        yield Line(f"analyze, {words}", time(oj.analyze, kind=kind), "analyze", analyze, 1 / 3)
    for hpd, limit in LEVELS:
        ours = time(oj.analyze, hpd=hpd, upper_limit=limit)
        yield Line(f"analyze, levels {hpd:.7g} and {limit:.7g}", ours, "analyze", analyze, 1 / 3)
    yield Line("analyze, repeated rows", time(oj.analyze, kind="sky_map"), "analyze", analyze)
    whole = time(oj.analyze, size // 10, "domain")
    yield Line("analyze, the whole domain's extremes", whole, "analyze", analyze)

    yield Line("log_bayes_factor", time(oj.log_bayes_factor), "SciPy", time(peers.log_b01), 4)
    yield Line("li_ma", time(oj.li_ma), "gammapy", time(peers.gammapy_li_ma), 4)
    grids = time(oj.posterior_grid, size // 5)
    yield Line("posterior_grid, 256 points", grids, "analyze", analyze, 1 / 3)

    def singly(function):
        return lambda *row: list(map(function, *(column.tolist() for column in row)))

    ours, theirs = (
        time(singly(function), 200) for function in (oj.analyze, peers.gammapy_analysis)
    )
    yield Line("analyze, one row a call", ours, "gammapy", theirs, 4)
