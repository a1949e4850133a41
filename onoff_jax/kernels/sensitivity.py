"""The on count at which a measurement reaches a given significance."""

import math

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import log_ndtr

from onoff_jax.kernels.beta import split_deviance
from onoff_jax.kernels.profile import SETTLED
from onoff_jax.kernels.significance import log_bayes_factor
from onoff_jax.kernels.special import log_near_one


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


def li_ma_excess(steps: int, _: Array, n_off: Array, alpha: Array, z: Array) -> tuple[Array, Array]:
    """The excess with a Li & Ma significance of z > 0."""
    n_on, sound = li_ma_count(steps, alpha * n_off, n_off, alpha, z)
    return n_on - alpha * n_off, sound


def bayes_excess(steps: int, _: Array, n_off: Array, alpha: Array, z: Array) -> tuple[Array, Array]:
    """The excess with a Bayesian z-value of z > 0, starting from that of Li & Ma."""
    target = math.log(2) + log_ndtr(-z)

    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        # A difference quotient compiles in half the time of the derivative.
        n_on = state[0]
        nudge = 1e-4 * jnp.sqrt(n_on + 0.01)
        here, there = log_bayes_factor(jnp.stack([n_on, n_on + nudge]), n_off, alpha)
        move = nudge * (target - here) / (there - here)
        return jnp.maximum(n_on + move, n_on / 16), here - target

    start, _ = li_ma_count(steps, alpha * n_off, n_off, alpha, z)
    n_on, miss = lax.fori_loop(0, steps, step, (start, start))
    return n_on - alpha * n_off, jnp.abs(miss) <= SETTLED * -target
