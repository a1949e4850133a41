"""Each function of rows: its first call in a new process, then on few rows and on many."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import catalogs
import numpy as np

import onoff_jax as oj
from benchmarks import peers
from benchmarks.startup import call
from benchmarks.timing import duration, once, warm

HEAD = ["function", "first call", "1 row", "some rows", "many rows", "a row", "baseline, a row"]


class Case(NamedTuple):
    """A function of a catalog's three columns, its large size, and a baseline with its own size."""

    ours: Callable
    many: int
    peer: str = ""
    theirs: Callable | None = None
    few: int = 10**6


def _at_signal(function):
    return lambda n, m, alpha: function(np.abs(n - alpha * m) + 1, n, m, alpha)


def _of_rates(function, count=3):
    """For a function of the last `count` of mu_sig, mu_bkg and alpha, with rates like the row's."""
    return lambda n, m, alpha: function(*(np.sqrt(n) + 1, alpha * (m + 1), alpha)[-count:])


def _of_two_rates(function):
    return _of_rates(lambda mu_sig, mu_bkg, _: function(mu_sig, mu_bkg))


def _cases():
    gammapy, nodes, big = ("gammapy", peers.gammapy_analysis, 300), "SciPy, 24 nodes", 10**7
    return {
        "analyze": Case(oj.analyze, big, *gammapy),
        "log_bayes_factor": Case(oj.log_bayes_factor, big, "SciPy", peers.log_b01),
        "li_ma": Case(oj.li_ma, big, "gammapy", peers.gammapy_li_ma),
        "posterior_logpdf": Case(
            _at_signal(oj.posterior_logpdf), big, nodes, _at_signal(peers.logpdf), 10**5
        ),
        "posterior_cdf": Case(
            _at_signal(oj.posterior_cdf), big, nodes, _at_signal(peers.cdf), 10**5
        ),
        "posterior_quantile": Case(
            partial(oj.posterior_quantile, 0.9), big, nodes, partial(peers.quantile, 0.9), 10**4
        ),
        "posterior_grid": Case(oj.posterior_grid, 10**6, nodes, peers.grid, 1000),
        "posterior_samples": Case(oj.posterior_samples, 10**4, "NumPy", peers.samples, 1000),
        "z_bi": Case(oj.z_bi, big, "SciPy", peers.z_bi),
        "rolke_interval": Case(oj.rolke_interval, big, "SciPy's ln B01", peers.log_b01),
        "profile_likelihood": Case(oj.profile_likelihood, big, *gammapy),
        "flat_log_bayes_factor": Case(
            partial(oj.flat_log_bayes_factor, s_max=1e4),
            big,
            "SciPy",
            partial(peers.flat_log_b01, s_max=1e4),
        ),
        "sensitivity": Case(
            lambda _, *off: oj.sensitivity(*off, statistic="li_ma"),
            big,
            "gammapy",
            peers.gammapy_sensitivity,
            300,
        ),
        "simulate": Case(_of_rates(oj.simulate), big),
        "detection_rate": Case(
            _of_rates(oj.detection_rate), 10**4, "SciPy", _of_rates(peers.detection_rate), 30
        ),
        "detection_threshold": Case(
            _of_rates(partial(oj.detection_threshold, false_alarm=1e-3), 2), 300
        ),
        "coverage": Case(_of_rates(oj.coverage), 300),
        "expected_limit": Case(_of_rates(oj.expected_limit, 2), 100),
        "distinguishability": Case(
            _of_two_rates(oj.distinguishability),
            big,
            "SciPy",
            _of_two_rates(peers.distinguishability),
        ),
        "time_to_distinguish": Case(_of_two_rates(oj.time_to_distinguish), 10**5),
        "time_to_detect": Case(_of_rates(oj.time_to_detect), 100),
        "population_evidence": Case(oj.population_evidence, big),
        "joint_flux": Case(oj.joint_flux, big),
    }


def _bound(function, rows):
    return partial(function, *catalogs.make("survey", rows, seed=rows))


def _some(case):
    return min(1000, case.many // 10)


def table(quick: bool) -> Iterator[list[str]]:
    for name, case in _cases().items():
        many = max(case.many // (20 if quick else 1), _some(case))
        with tempfile.TemporaryDirectory() as cache:
            first = float(call(cache, _first, name))
        one, some = (warm(_bound(case.ours, rows)).wall for rows in (1, _some(case)))
        _bound(case.ours, many // 10)()
        large = once(_bound(case.ours, many)).wall
        theirs = case.theirs and warm(_bound(case.theirs, case.few)).wall / case.few
        yield [
            f"`{name}`",
            duration(first),
            duration(one),
            f"{_some(case):,}: {duration(some)}",
            f"{many:,}: {duration(large)}",
            duration(large / many),
            f"{case.peer}: {duration(theirs)}" if theirs else "",
        ]


def _first(name: str) -> None:
    """Print the time of a process's first call, on some rows."""
    case = _cases()[name]
    print(once(_bound(case.ours, _some(case))).wall)
