"""The posterior of the signal: its summary, quantiles, distribution function, density and grid."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from jax import Array

from onoff_jax.errors import InputError, check_count
from onoff_jax.kernels.declaration import Input, Output, Regime, Solved, Statistic
from onoff_jax.kernels.posterior import density, grids, regimes
from onoff_jax.kernels.posterior.regimes import Solver
from onoff_jax.kernels.posterior.shape import Law
from onoff_jax.kernels.statistics.inputs import UNCERTAIN_MEASUREMENT, effective, level

HPD, UPPER_LIMIT = level("hpd", 0.68), level("upper_limit", 0.99)
_INPUTS = *UNCERTAIN_MEASUREMENT, Input("shape_offset", default=0.5, option=True, checked=False)


def shape_offset(prior: str) -> float:
    """What a prior adds to the counts to give the shapes of the two gamma laws."""
    if prior not in ("jeffreys", "flat"):
        raise InputError(f"the prior must be 'jeffreys' or 'flat', not {prior!r}")
    return 0.5 if prior == "jeffreys" else 1.0


def _prepare(
    n_on: Array, n_off: Array, alpha: Array, alpha_sigma: Array, offset: Array, *others: Array
) -> tuple[Law | Array, ...]:
    n_on, n_off, alpha = effective(n_on, n_off, alpha, alpha_sigma)
    return Law.of(n_on + offset, n_off + offset, alpha), *others


def regimes_of(task: Callable[..., Solved], solvers: tuple[Solver, ...]) -> tuple[Regime, ...]:
    """One regime for each solver."""
    return tuple(
        Regime(partial(task, each), each.suits, each.tile, shortcut=each.is_shortcut)
        for each in solvers
    )


_INTERVAL = "{hpd_percent}% highest-posterior-density interval ({prior} prior)"

SUMMARY = Statistic(
    "posterior summary",
    (*_INPUTS, HPD, UPPER_LIMIT),
    (
        Output("mode", "most probable signal, in {signal_counts} ({prior} prior)", True),
        Output("hpd_low", f"lower end of the {_INTERVAL}", True),
        Output("hpd_high", f"upper end of the {_INTERVAL}", True),
        Output("upper_limit", "{limit_percent}% quantile of the signal ({prior} prior)", True),
    ),
    regimes_of(Solver.summary, regimes.SOLVERS),
    _prepare,
)

# Those for falling posteriors would save only the steps to the mode and the interval.
_GENERAL = tuple(solver for solver in regimes.SOLVERS if solver.mode_steps)

QUANTILE = Statistic(
    "posterior quantile",
    (*_INPUTS, Input("q", 0, 1, option=True, wording="probabilities")),
    (Output("quantile", in_counts=True),),
    regimes_of(Solver.quantile, _GENERAL),
    _prepare,
)

CDF = Statistic(
    "posterior cdf",
    (*_INPUTS, Input("signal")),
    (Output("cdf"),),
    regimes_of(Solver.cdf, _GENERAL),
    _prepare,
)

LOG_DENSITY = Statistic(
    "posterior logpdf",
    CDF.inputs,
    (Output("logpdf"),),
    tuple(Regime(partial(density.log_density, nodes), tile=64) for nodes in density.NODES),
    _prepare,
)


class Grid(NamedTuple):
    """Signals that span each posterior, and the log density there."""

    by_weights: Statistic
    by_points: Statistic
    """For the rows on which the other does not converge."""


def check_points(points: int, name: str = "points") -> int:
    """The number of a grid's points."""
    return check_count(name, points, 16, 2**14)


@cache
def grid(points: int) -> Grid:
    """The statistics for a grid of that many points."""
    signal = Output("grid/signal", in_counts=True, points=points)
    plain = signal, Output("grid/logpdf", points=points)
    weighted = tuple(x._replace(basis=y) for x, y in zip(plain, grids.bases(points), strict=True))
    return Grid(
        Statistic(f"weights of {points}", _INPUTS, weighted, grids.by_weights(points), _prepare),
        Statistic(f"grid of {points}", _INPUTS, plain, grids.by_points(points), _prepare),
    )
