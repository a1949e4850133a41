"""Counts over a known background: n_on ~ Poisson(f s + B), for a `containment` f."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Input, Regime, Solved, Statistic
from onoff_jax.kernels.measurements.derived import Given, Outputs, derived, in_whole_counts
from onoff_jax.kernels.measurements.kind import Kind
from onoff_jax.kernels.numerics.nodes import stored
from onoff_jax.kernels.posterior import gamma, grids, regimes
from onoff_jax.kernels.posterior.regimes import Solver
from onoff_jax.kernels.posterior.shape import LEAST_BACKGROUND
from onoff_jax.kernels.statistics import (
    binomial,
    flat,
    known,
    posterior,
    profile,
    rolke,
    sensitivity,
    significance,
    systematic,
)
from onoff_jax.kernels.statistics.inputs import BACKGROUND, CONTAINMENT
from onoff_jax.kernels.statistics.posterior import Grid

_SMALL = 1e-20
"""Where both the signal and the background are less, the density is a power of their scale."""
_LEAST_FOR_Z_BI = 1e-10
"""For a fraction of a count, the binomial test integrates over ln B from here."""


def _inputs(base: Statistic) -> tuple[Input, ...]:
    """The base's inputs, with the background in place of `n_off` and `alpha`."""
    return tuple(BACKGROUND if x.name == "n_off" else x for x in base.inputs if x.name != "alpha")


def _named(base: Statistic) -> str:
    return f"{base.name} over a known background"


def _as_limit(
    base: Statistic,
    finish: Callable[[Array, Outputs], Outputs] = lambda _, values: values,
    least: float = LEAST_BACKGROUND,
) -> Statistic:
    """The base at the on/off measurement that stands for the background."""

    def convert(given: Given) -> tuple[Given, Array]:
        n_on, background = given["n_on"], given["background"]
        on_off = known.as_on_off(n_on, background, given["alpha_sigma"], least)._asdict()
        no_error = {"alpha_sigma": jnp.zeros(())}
        return given | on_off | no_error, known.shortfall(n_on, background, least)

    return derived(base, _named(base), _inputs(base), convert, finish)


def _contained(base: Statistic) -> Statistic:
    return in_whole_counts(base, base.name, [CONTAINMENT], itemgetter("containment"))


def _directly(base: Statistic, solve: Callable[..., Solved], *meanings: str) -> Statistic:
    """A statistic in closed form, with the base's outputs."""
    statistic = Statistic(_named(base), _inputs(base), base.outputs, (Regime(solve, tile=1024),))
    return _worded(statistic, *meanings)


def _worded(base: Statistic, *meanings: str) -> Statistic:
    first = (x._replace(meaning=text) for x, text in zip(base.outputs, meanings, strict=False))
    return replace(base, outputs=(*first, *base.outputs[len(meanings) :]))


def _bayes_factor(n_on: Array, background: Array, error: Array) -> Solved:
    log_b01 = stored(known.log_bayes_factor(n_on, background, error))
    certain = log_b01 == -jnp.inf
    z = significance.bayes_z(jnp.where(certain, -1.0, log_b01))
    return Solved((log_b01, jnp.where(certain, jnp.inf, z)), log_b01 < jnp.inf)


def _excess(n_on: Array, background: Array, shift: Array) -> Solved:
    background = background * (1 + shift)
    return known.settled(n_on - background, stored(known.cash(n_on, background)))


def _cash_over_signal(n_on: Array, background: Array, shift: Array, mu_sig: Array) -> Solved:
    return known.settled(known.cash(n_on, background * (1 + shift) + mu_sig))


def _cash_with_error(n_on: Array, background: Array, shift: Array, error: Array) -> Solved:
    return known.settled(known.cash_with_error(n_on, background * (1 + shift), error))


def _plus(shortfall: Array, values: Outputs) -> Outputs:
    return (values[0] + shortfall,)


def _flat(base: Statistic) -> Statistic:
    """The closed form goes after the shortcuts for wide ranges, and before the quadratures."""
    closed = flat.by_quadrature(gamma.log_density)._replace(suits=gamma.is_exact)
    return _as_limit(replace(base, regimes=(*base.regimes[:2], closed, *base.regimes[2:])), _plus)


def _sensitivity(base: Statistic, solve: Callable[..., Solved]) -> Statistic:
    tries = tuple(Regime(partial(solve, steps)) for steps in profile.STEPS)
    return Statistic(_named(base), _inputs(base), base.outputs, tries)


_SHARED = {
    significance.BAYES_FACTOR: _directly(significance.BAYES_FACTOR, _bayes_factor),
    significance.EXCESS: _contained(
        _directly(
            significance.EXCESS,
            _excess,
            "n_on - background{over_share}",
            "significance of Cash (1979), with the sign of the excess{without_error}",
        )
    ),
    profile.LI_MA_OVER_SIGNAL: _directly(profile.LI_MA_OVER_SIGNAL, _cash_over_signal),
    systematic.LI_MA_WITH_ERROR: _directly(systematic.LI_MA_WITH_ERROR, _cash_with_error),
    binomial.Z_BI: _worded(
        _as_limit(binomial.Z_BI, lambda x, z: (known.z_below_least(x, *z),), _LEAST_FOR_Z_BI),
        "one-sided z of the exact Poisson test; -inf for n_on = 0{with_error}",
    ),
    flat.BAYES_FACTOR: _flat(flat.BAYES_FACTOR),
    **{x: _contained(_as_limit(x)) for x in (profile.ERRORS, rolke.UNBOUNDED, rolke.BOUNDED)},
    **{
        base: _sensitivity(base, solve)
        for base, solve in (
            (sensitivity.FOR_BAYES_Z, sensitivity.known_bayes_excess),
            (sensitivity.FOR_LI_MA, sensitivity.cash_excess),
            (sensitivity.FOR_LI_MA_WITH_ERROR, sensitivity.known_systematic_excess),
        )
    },
}


def _log_density(base: Statistic) -> Statistic:
    """The density, which near 0 is homogeneous of degree a − 1 in the signal and the background."""
    limit = _as_limit(base)

    def convert(given: Given) -> tuple[Given, Array]:
        signal, background = given["signal"], given["background"]
        total = jnp.abs(signal) + background
        factor = jnp.where((total < _SMALL) & (total > 0), total / _SMALL, 1.0)
        raised = jnp.where(total == 0, _SMALL, background / factor)
        power = given["n_on"] + (given["shape_offset"] - 1)
        scaled = {"signal": signal / factor, "background": raised}
        return given | scaled, known.shortfall(power, total, _SMALL)

    return derived(limit, limit.name, limit.inputs, convert, _plus)


def _kind(name: str, *, with_error: bool) -> Kind:
    """With an error, the rows that the closed form does not cover go on to the on/off regimes."""

    def first(base: Statistic, *closed: Regime) -> Statistic:
        others = base.regimes if with_error else ()
        return replace(base, name=f"{name} {base.name}", regimes=(*closed, *others))

    def solved(
        base: Statistic, task: Callable[..., Solved], solvers: tuple[Solver, ...]
    ) -> Statistic:
        return _contained(_as_limit(first(base, *posterior.regimes_of(task, solvers))))

    @cache
    def grid(points: int) -> Grid:
        own = grids.by_weights(points, grids.KNOWN_BY_WEIGHTS)
        faint = (grids.FAINT_BY_POINTS,) if with_error else ()
        rest = grids.by_points(points, (*grids.KNOWN_BY_POINTS, *faint))
        pairs = zip(posterior.grid(points), (own, rest), strict=True)
        return Grid(*(_contained(_as_limit(first(base, *closed))) for base, closed in pairs))

    peaked = regimes.KNOWN_SOLVERS[1:]
    density = first(posterior.LOG_DENSITY, Regime(gamma.log_density, gamma.is_exact, tile=1024))
    versions = {
        posterior.SUMMARY: solved(posterior.SUMMARY, Solver.summary, regimes.KNOWN_SOLVERS),
        posterior.QUANTILE: solved(posterior.QUANTILE, Solver.quantile, peaked),
        posterior.CDF: solved(posterior.CDF, Solver.cdf, peaked[-1:]),
        posterior.LOG_DENSITY: _contained(_log_density(density)),
    }
    return Kind("a known `background`", _SHARED | versions, grid)


EXACT = _kind("exact", with_error=False)
"""Without an error on the background. It spares a user's `jit` the other regimes."""
UNCERTAIN = _kind("uncertain", with_error=True)
