"""The kernels for users' own JAX programs: each is a statistic's declaration, with a signature."""

from collections import namedtuple
from functools import cache
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from onoff_jax.kernels.declaration import Statistic
from onoff_jax.kernels.measurements import kind_of, measurement
from onoff_jax.kernels.settings import kernel_settings, require_x64
from onoff_jax.kernels.statistics import (
    binomial,
    posterior,
    profile,
    rolke,
    sampling,
    significance,
)
from onoff_jax.kernels.statistics.inputs import MEASUREMENT
from onoff_jax.kernels.statistics.methods import ANALYSIS
from onoff_jax.kernels.statistics.posterior import shape_offset
from onoff_jax.kernels.transforms import as_floats, call
from onoff_jax.status import Status


@cache
def _result_type(*measured: str) -> Any:
    columns = [*measured, *(x.name for each in ANALYSIS for x in each.outputs), "status"]
    result = cast("Any", namedtuple)("Result", columns, module=__name__)
    result.__doc__ = "The columns of `onoff_jax.analyze`, as JAX arrays."
    return result


Result = _result_type(*(x.name for x in MEASUREMENT))


class Summary(NamedTuple):
    """The posterior's peak, its highest-density interval and an upper limit."""

    mode: Array
    hpd_low: Array
    hpd_high: Array
    upper_limit: Array


def _version(statistic: Statistic, **given: ArrayLike) -> tuple[Array, ...]:
    """The outputs of the statistic's version for the kind of measurement that is given."""
    return call(kind_of(given).version(statistic), **given).values


def _posterior(prior: str, alpha_sigma: ArrayLike) -> dict[str, ArrayLike]:
    return {"alpha_sigma": alpha_sigma, "shape_offset": shape_offset(prior)}


def analyze(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    hpd: ArrayLike = 0.68,
    upper_limit: ArrayLike = 0.99,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> Any:
    """The whole analysis, as a `Result` with the columns of `onoff_jax.analyze`."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    inputs = row | _posterior(prior, alpha_sigma) | {"hpd": hpd, "upper_limit": upper_limit}
    found = [call(kind_of(inputs).version(each), **inputs) for each in ANALYSIS]
    with kernel_settings():
        status = jnp.stack(jnp.broadcast_arrays(*(each.status for each in found))).max(axis=0)
        given = [jnp.broadcast_to(as_floats(x), status.shape) for x in row.values()]
        # A bad option makes a bad row of every column, not only of those that use it.
        bad = (status != 0) & (status != int(Status.NOT_CONVERGED))
        values = [jnp.where(bad, jnp.nan, x) for each in found for x in each.values]
    return _result_type(*row)(*given, *values, status)


def log_bayes_factor(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    alpha_sigma: ArrayLike = 0.0,
) -> Array:
    """ln B01, the log odds of background alone over a signal."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage) | {
        "alpha_sigma": alpha_sigma
    }
    return call(kind_of(row).version(significance.BAYES_FACTOR).only("log_b01"), **row).values[0]


def bayes_z(log_b01: ArrayLike) -> Array:
    """The Bayesian z-value √2 erfinv(1 − B01), and 0 where B01 ≥ 1."""
    require_x64()
    with kernel_settings():
        return significance.bayes_z(as_floats(log_b01))


def li_ma(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
) -> Array:
    """The significance of Li & Ma (1983), or Cash's, with the sign of the excess."""
    row = measurement(n_on, n_off, alpha, background)
    return call(kind_of(row).version(significance.EXCESS).only("li_ma"), **row).values[0]


def posterior_logpdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> Array:
    """The log posterior density of the signal. It has a gradient for signal > 0."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _version(posterior.LOG_DENSITY, **row, **_posterior(prior, alpha_sigma), signal=signal)[
        0
    ]


def posterior_cdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> Array:
    """The posterior probability that the signal is below the given one."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _version(posterior.CDF, **row, **_posterior(prior, alpha_sigma), signal=signal)[0]


def posterior_quantile(
    q: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> Array:
    """The signal below which the posterior has probability q."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _version(posterior.QUANTILE, **row, **_posterior(prior, alpha_sigma), q=q)[0]


def posterior_summary(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    hpd: ArrayLike = 0.68,
    upper_limit: ArrayLike = 0.99,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> Summary:
    """The mode, the HPD interval and the upper limit, from one pass."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    row |= _posterior(prior, alpha_sigma)
    return Summary(*_version(posterior.SUMMARY, **row, hpd=hpd, upper_limit=upper_limit))


def posterior_grid(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    points: int = 256,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> tuple[Array, ...]:
    """Signals that span each row's own posterior, unevenly, and the log density there."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    row |= _posterior(prior, alpha_sigma)
    grid = kind_of(row).grid(points)
    values, status = call(grid.by_weights, **row)
    with kernel_settings():
        left = status == int(Status.NOT_CONVERGED)
        rest = call(grid.by_points, **row | {"n_on": jnp.where(left, n_on, jnp.nan)}).values
        return tuple(jnp.where(left[..., None], *pair) for pair in zip(rest, values, strict=True))


def z_bi(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
) -> Array:
    """The exact binomial or Poisson test as a one-sided z, which is −inf for n_on = 0."""
    return _version(binomial.Z_BI, **measurement(n_on, n_off, alpha, background))[0]


def profile_likelihood(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    n_sigma: ArrayLike = 1.0,
    n_sigma_ul: ArrayLike = 3.0,
) -> tuple[Array, ...]:
    """The downward and upward errors on the excess, and the upper limit, as in gammapy."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _version(profile.ERRORS, **row, n_sigma=n_sigma, n_sigma_ul=n_sigma_ul)


def rolke_interval(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    level: ArrayLike = 0.9,
    bounded: ArrayLike = False,
) -> tuple[Array, ...]:
    """The ends of TRolke's interval at a two-sided level."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)

    def ends(bounded: bool) -> tuple[Array, ...]:
        statistic = rolke.BOUNDED if bounded else rolke.UNBOUNDED
        return _version(statistic, **row, level=level)

    if isinstance(bounded, bool):
        return ends(bounded)
    pairs = zip(ends(True), ends(False), strict=True)
    with kernel_settings():
        return tuple(jnp.where(bounded, *pair) for pair in pairs)


def poisson(key: Array, rate: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """Poisson counts, as floats, for rates from 0 to 1e10. Any other rate gives NaN.

    A count depends only on the key, its rate and its place in the flattened result, whose `shape`
    is by default that of the rates.
    """
    require_x64()
    with kernel_settings():
        rate = lax.stop_gradient(as_floats(rate))
        if shape is not None:
            rate = jnp.broadcast_to(rate, shape)
        high, low = jax.random.bits(key, (2,), jnp.uint32)
        rows = jnp.arange(rate.size, dtype=jnp.float64).reshape(rate.shape)
    return call(sampling.POISSON, rate, high, low, rows).values[0]
