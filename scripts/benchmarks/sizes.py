"""Each function of rows: its first call in a new process, then on few rows and on many."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import catalogs
import numpy as np

import onoff_jax as oj
from benchmarks import peers
from benchmarks.startup import python
from benchmarks.timing import duration, once, warm

HEAD = ["function", "first call", "1 row", "1,000 rows", "many rows", "a row", "baseline, a row"]


def _near_the_excess(function):
    return lambda n, m, alpha: function(np.abs(n - alpha * m) + 1, n, m, alpha)


def _cases():
    """Our function, its large size, and a baseline with the rows that it is timed on."""
    gammapy = "gammapy", peers.gammapy_analysis, 300
    return {
        "analyze": (oj.analyze, 10**7, *gammapy),
        "log_bayes_factor": (oj.log_bayes_factor, 10**7, "SciPy", peers.log_b01, 10**6),
        "li_ma": (oj.li_ma, 10**7, "gammapy", peers.gammapy_li_ma, 10**6),
        "posterior_logpdf": (
            *(_near_the_excess(oj.posterior_logpdf), 10**7),
            *("SciPy, 24 nodes", _near_the_excess(peers.logpdf), 10**5),
        ),
        "posterior_cdf": (
            *(_near_the_excess(oj.posterior_cdf), 10**7),
            *("SciPy, 24 nodes", _near_the_excess(peers.cdf), 10**5),
        ),
        "posterior_quantile": (
            *(partial(oj.posterior_quantile, 0.9), 10**7),
            *("SciPy, 24 nodes", partial(peers.quantile, 0.9), 10**4),
        ),
        "posterior_grid": (oj.posterior_grid, 10**6, "SciPy, 24 nodes", peers.grid, 10**3),
        "posterior_samples": (oj.posterior_samples, 10**4, "NumPy", peers.samples, 10**3),
        "z_bi": (oj.z_bi, 10**7, "SciPy", peers.z_bi, 10**6),
        "rolke_interval": (oj.rolke_interval, 10**7, "SciPy's ln B01", peers.log_b01, 10**6),
        "profile_likelihood": (oj.profile_likelihood, 10**7, *gammapy),
        "flat_log_bayes_factor": (
            *(partial(oj.flat_log_bayes_factor, s_max=1e4), 10**7),
            *("SciPy", partial(peers.flat_log_b01, s_max=1e4), 10**6),
        ),
        "sensitivity": (
            *(lambda _, *off: oj.sensitivity(*off, statistic="li_ma"), 10**7),
            *("gammapy", peers.gammapy_sensitivity, 300),
        ),
    }


def _time(function, rows, repeats=3):
    return warm(partial(function, *catalogs.make("survey", rows, seed=rows)), repeats).wall


def table(quick: bool) -> Iterator[list[str]]:
    for name, (ours, many, peer, theirs, few) in _cases().items():
        many //= 100 if quick else 1
        with tempfile.TemporaryDirectory() as cache:
            script = (
                f"import sys; sys.path[:] = {sys.path}; import {__name__} as m; m.first('{name}')"
            )
            first = float(python(cache, "-c", script))
        small, large = [_time(ours, rows, 9) for rows in (1, 1000)], _time(ours, many, 1)
        yield [
            f"`{name}`",
            *map(duration, [first, *small]),
            f"{many:,}: {duration(large)}",
            duration(large / many),
            f"{peer}: {duration(_time(theirs, few) / few)}",
        ]


def first(name: str) -> None:
    """Print the time of a process's first call, on 1,000 rows."""
    print(once(partial(_cases()[name][0], *catalogs.make("survey", 1000))).wall)
