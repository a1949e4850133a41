"""The on count at which a measurement reaches a given significance."""

import math
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import log_ndtr

from onoff_jax.kernels.declaration import Input, Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.beta import split_deviance
from onoff_jax.kernels.numerics.nodes import stored
from onoff_jax.kernels.numerics.special import log_near_one
from onoff_jax.kernels.statistics import known, systematic
from onoff_jax.kernels.statistics.inputs import ALPHA, ALPHA_SIGMA, N_OFF, effective, sigmas
from onoff_jax.kernels.statistics.profile import SETTLED, STEPS
from onoff_jax.kernels.statistics.significance import log_bayes_factor
from onoff_jax.status import MAX_COUNT


def li_ma_count(
    steps: int, least: Array, n_off: Array, alpha: Array, z: Array
) -> tuple[Array, Array]:
    """The smallest n_on ≥ least > 0 whose Li & Ma significance is at least z ≠ 0.

    The deviance is convex in n_on on either side of the background, so Newton's method is safe.
    """
    background, depth = alpha * n_off, z**2 / 2
    # A floor beyond the background would be on the wrong side of it for a deficit.
    floor = jnp.where(z < 0, jnp.minimum(least, background / 2), least)

    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        n_on = state[0]
        expected = alpha * (n_on + n_off)
        slope = log_near_one(n_on * (1 + alpha) / expected, (n_on - background) / expected)
        miss = split_deviance(n_on, n_off, alpha) - depth
        return jnp.maximum(n_on - miss / slope, floor), miss

    start = background + z * jnp.sqrt(background * (1 + alpha))
    start += jnp.where(z > 0, depth / log_near_one(1 + 1 / alpha, 1 / alpha), 0.0)
    start = jnp.maximum(start, floor)
    n_on, miss = lax.fori_loop(0, steps, step, (start, start))
    return jnp.maximum(n_on, least), (jnp.abs(miss) <= SETTLED * depth) | (n_on <= floor)


def li_ma_excess(steps: int, n_off: Array, alpha: Array, z: Array) -> Solved:
    """The excess with a Li & Ma significance of z > 0."""
    n_on, converged = li_ma_count(steps, alpha * n_off, n_off, alpha, z)
    return Solved((n_on - alpha * n_off,), converged)


def bayes_excess(steps: int, n_off: Array, alpha: Array, z: Array, sigma: Array) -> Solved:
    """The excess with a Bayesian z-value of z > 0, given a relative error on alpha."""

    def statistic(n_on: Array) -> Array:
        return log_bayes_factor(n_on, n_off, alpha, sigma)

    return _excess(steps, statistic, _log_b01_at(z), *effective(n_off, n_off, alpha, sigma)[1:], z)


def systematic_excess(steps: int, n_off: Array, alpha: Array, z: Array, sigma: Array) -> Solved:
    """The excess with a Li & Ma significance of z > 0, given a relative error on alpha."""

    def statistic(n_on: Array) -> Array:
        return systematic.significance(n_on, n_off, alpha, sigma).values[0]

    return _excess(steps, statistic, z, n_off, alpha, z)


def known_bayes_excess(steps: int, background: Array, z: Array, sigma: Array) -> Solved:
    """The same as `bayes_excess`, over a known background."""
    statistic = partial(known.log_bayes_factor, error=sigma)
    return _known_excess(steps, statistic, _log_b01_at(z), background, z, sigma)


def cash_excess(steps: int, background: Array, z: Array) -> Solved:
    """The excess with a Cash significance of z > 0."""
    return _known_excess(steps, known.cash, z, background, z, jnp.zeros(()))


def known_systematic_excess(steps: int, background: Array, z: Array, sigma: Array) -> Solved:
    """The same, given a relative error on the background."""
    statistic = partial(known.cash_with_error, error=sigma)
    return _known_excess(steps, statistic, z, background, z, jnp.zeros(()))


def _known_excess(
    steps: int,
    statistic: Callable[[Array, Array], Array],
    target: Array,
    background: Array,
    z: Array,
    sigma: Array,
) -> Solved:
    """Over a background of 0, any excess reaches any significance."""
    empty = background == 0
    mean = jnp.where(empty, 1.0, background)
    _, n_off, alpha = known.as_on_off(mean, mean, sigma)
    (excess,), converged = _excess(steps, lambda n: statistic(n, mean), target, n_off, alpha, z)
    return Solved((jnp.where(empty, 0.0, excess),), converged)


def _log_b01_at(z: Array) -> Array:
    return jnp.add(math.log(2), log_ndtr(-z))


def _excess(
    steps: int,
    statistic: Callable[[Array], Array],
    target: Array,
    n_off: Array,
    alpha: Array,
    z: Array,
) -> Solved:
    """Where a function of n_on meets its target, by Newton's method from Li & Ma's count at z."""

    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        # A difference quotient compiles in half the time of the derivative.
        n_on = state[0]
        nudge = 1e-4 * jnp.sqrt(n_on * jnp.minimum(n_on, 1.0))
        here, there = stored(statistic(stored(jnp.stack([n_on, n_on + nudge]))))
        move = nudge * (target - here) / (there - here)
        return jnp.maximum(n_on + move, n_on / 16), here - target

    start, _ = li_ma_count(steps, alpha * n_off, n_off, alpha, z)
    n_on, miss = lax.fori_loop(0, steps, step, (start, start))
    return Solved((n_on - alpha * n_off,), jnp.abs(miss) <= SETTLED * jnp.abs(target))


def _sensitivity(solve: Callable[..., Solved], *others: Input) -> Statistic:
    return Statistic(
        solve.__name__,
        (N_OFF, ALPHA, sigmas("threshold", 5.0), *others),
        (Output("excess"),),
        tuple(Regime(partial(solve, steps)) for steps in STEPS),
        too_large=lambda n_off, alpha, *_: alpha * n_off > MAX_COUNT,
    )


FOR_BAYES_Z = _sensitivity(bayes_excess, ALPHA_SIGMA)
FOR_LI_MA = _sensitivity(li_ma_excess)
FOR_LI_MA_WITH_ERROR = _sensitivity(systematic_excess, ALPHA_SIGMA)
