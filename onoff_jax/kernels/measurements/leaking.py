"""A source with the share f of its counts in the on region, and g in the off region.

    n_on ~ Poisson(f s + α y)        n_off ~ Poisson(g s + y)

The posterior is that of s = (X − αY)/(f − αg), cut to s ≥ 0 and y ≥ 0 (Primini & Kashyap 2014).
Where the second cut removes nothing, the plain regimes take the row.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Regime, Solved, Statistic
from onoff_jax.kernels.measurements.derived import Given, in_whole_counts
from onoff_jax.kernels.measurements.kind import Kind
from onoff_jax.kernels.numerics.complex import arctan2
from onoff_jax.kernels.numerics.special import log
from onoff_jax.kernels.posterior.axes import furthest_point
from onoff_jax.kernels.posterior.shape import Law
from onoff_jax.kernels.posterior.two_cuts.ratio import NO_CUT, Ratio
from onoff_jax.kernels.posterior.two_cuts.solver import CUT_SOLVERS, CutSolver
from onoff_jax.kernels.statistics import binomial, posterior, profile, rolke, significance
from onoff_jax.kernels.statistics.inputs import CONTAINMENT, LEAKAGE, effective
from onoff_jax.kernels.statistics.posterior import Grid

_SHARES = CONTAINMENT, LEAKAGE


def _share(given: Given) -> Array:
    """f − αg, which is the excess for each count of the source."""
    return given["containment"] - given["alpha"] * given["leakage"]


def _inseparable(n_on: Array, n_off: Array, alpha: Array, *others: Array) -> Array:
    """Unless f > αg, the source looks like the background, or like a deficit."""
    containment, leakage = others[-2:]
    return containment <= alpha * leakage


def _whole(base: Statistic) -> Statistic:
    """The base with its signals divided by f − αg."""
    scaled = in_whole_counts(base, f"{base.name} of a source that leaks", _SHARES, _share)
    return replace(scaled, inseparable=_inseparable)


def _last_odds(alpha: Array, effective_alpha: Array, containment: Array, leakage: Array) -> Array:
    """The odds at the second cut. An error on α leaves f/αg as it is."""
    lost = alpha * leakage
    leaks = lost * NO_CUT > containment
    gap = (containment - lost) / jnp.where(leaks, lost, 1.0)
    return jnp.where(leaks, gap * effective_alpha / (1 + effective_alpha), NO_CUT)


def _is_whole(last: Array, law: Law, *_: Array) -> Array:
    return Ratio(*law[:3], last).is_whole


def _is_whole_at(last: Array, law: Law, signal: Array) -> Array:
    return Ratio(*law[:3], last).is_whole_at(signal)


def _is_whole_on_grid(last: Array, law: Law) -> Array:
    return _is_whole_at(last, law, furthest_point(law))


def _with_second_cut(
    base: Statistic, own: list[Regime], plain: Callable[..., Array] = _is_whole
) -> Statistic:
    """A statistic of the posterior: the base's regimes for the `plain` rows, and then its own."""

    def prepare(*given: Array) -> tuple[Any, ...]:
        law, *others = base.prepare(*given[:-2])
        return _last_odds(given[2], law.alpha, *given[-2:]), law, *others

    def if_plain(regime: Regime) -> Regime:
        def suits(last: Array, law: Law, *others: Array) -> Array:
            return plain(last, law, *others) & (
                regime.suits(law, *others) if regime.suits else True
            )

        return regime._replace(solve=lambda _, *row: regime.solve(*row), suits=suits)

    regimes = *map(if_plain, base.regimes), *own
    return _whole(Statistic(base.name, (*base.inputs, *_SHARES), base.outputs, regimes, prepare))


def _regimes(task: Callable[..., Solved]) -> list[Regime]:
    return [Regime(partial(task, solver), tile=solver.tile) for solver in CUT_SOLVERS]


@cache
def _grid(points: int) -> Grid:
    def transposed(*values: Array) -> tuple[Array, ...]:
        return tuple(x.T for x in values)

    own = [Regime(partial(x.grid, points), tile=2, expand=transposed) for x in CUT_SOLVERS]
    pairs = zip(posterior.grid(points), ([], own), strict=True)
    return Grid(*(_with_second_cut(*pair, _is_whole_on_grid) for pair in pairs))


def _prepare_odds(
    n_on: Array, n_off: Array, alpha: Array, alpha_sigma: Array, f: Array, g: Array
) -> tuple[Array, ...]:
    """arctan(1/√α) − arctan √(g/f), the effective measurement, and the odds at the second cut."""
    difference = (f - alpha * g) / (jnp.sqrt(f) + jnp.sqrt(alpha) * _root(g))
    angle = arctan2(difference, jnp.sqrt(alpha * f) + _root(g))
    row = effective(n_on, n_off, alpha, alpha_sigma)
    return angle, *row, _last_odds(alpha, row.alpha, f, g)


def _root(leakage: Array) -> Array:
    """Its slope at 0 must not spoil the other gradients."""
    return jnp.where(leakage > 0, jnp.sqrt(jnp.where(leakage > 0, leakage, 1.0)), 0.0)


def _plain_odds(angle: Array, n_on: Array, n_off: Array, alpha: Array, last: Array) -> Solved:
    values, finite = significance.with_z(significance.log_odds(angle, n_on, n_off, alpha))
    return Solved(values, finite & Ratio(n_on + 0.5, n_off + 0.5, alpha, last).is_whole)


def _cut_odds(
    solver: CutSolver, angle: Array, n_on: Array, n_off: Array, alpha: Array, last: Array
) -> Solved:
    (log_hazard,), accurate = solver.log_hazard(Ratio(n_on + 0.5, n_off + 0.5, alpha, last))
    log_b01 = log(significance.factor(angle, n_on + n_off, alpha)) + log_hazard
    values, finite = significance.with_z(significance.even_without_counts(log_b01, n_on + n_off))
    return Solved(values, finite & accurate)


_BAYES_FACTOR = Statistic(
    "Bayes factor of a source that leaks",
    (*significance.BAYES_FACTOR.inputs, *_SHARES),
    significance.BAYES_FACTOR.outputs,
    (Regime(_plain_odds, tile=1024), *_regimes(_cut_odds)),
    _prepare_odds,
    inseparable=_inseparable,
)

_VERSIONS = {
    significance.BAYES_FACTOR: _BAYES_FACTOR,
    posterior.SUMMARY: _with_second_cut(posterior.SUMMARY, _regimes(CutSolver.summary)),
    posterior.QUANTILE: _with_second_cut(posterior.QUANTILE, _regimes(CutSolver.quantile)),
    posterior.CDF: _with_second_cut(posterior.CDF, _regimes(CutSolver.cdf)),
    posterior.LOG_DENSITY: _with_second_cut(
        posterior.LOG_DENSITY, _regimes(CutSolver.log_density), _is_whole_at
    ),
    # Without a signal nothing leaks.
    binomial.Z_BI: binomial.Z_BI,
    **{x: _whole(x) for x in (significance.EXCESS, profile.ERRORS, rolke.UNBOUNDED, rolke.BOUNDED)},
}

LEAKING = Kind("`containment` and `leakage`", _VERSIONS, _grid)
