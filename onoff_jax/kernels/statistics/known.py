"""Significances over a known background B, which is the limit α → 0 at α n_off = B.

A relative error k on B makes it the on/off measurement n_off = 1/k², α = k²B. Below the least
background that the kernels take, every likelihood goes as Bⁿ, and that power is put back by hand.
"""

import math

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import log_ndtr

from onoff_jax.kernels.declaration import Solved, Values
from onoff_jax.kernels.numerics.special import deviance, log
from onoff_jax.kernels.posterior.shape import KNOWN, LEAST_BACKGROUND
from onoff_jax.kernels.statistics import binomial, significance, systematic
from onoff_jax.kernels.statistics.inputs import Measurement

_NEGLIGIBLE = 1e-9
"""A relative error k changes results by the part k² (n + B) or so, which is left out below this."""


def as_on_off(
    n_on: Values, background: Values, error: Values, least: float = LEAST_BACKGROUND
) -> Measurement:
    """The on/off measurement that stands for a background of at least `least`."""
    xp = background.__array_namespace__()
    exact = error**2 * (n_on + background + 1e3) < _NEGLIGIBLE
    n_off = xp.where(exact, KNOWN, xp.where(exact, 1.0, error) ** -2)
    alpha = xp.where(background < least, least, background) / n_off
    return Measurement(*xp.broadcast_arrays(n_on, n_off, alpha))


def shortfall(power: Array, background: Array, least: float = LEAST_BACKGROUND) -> Array:
    """ln (B/least)^power for a background below `least`, and otherwise 0."""
    low = background < least
    ratio = jnp.where(low & (background > 0), background / least, 1.0)
    endless = lax.stop_gradient(jnp.where(power > 0, -jnp.inf, jnp.where(power < 0, jnp.inf, 0.0)))
    return jnp.where(background == 0, endless, power * log(ratio))


def log_bayes_factor(n_on: Array, background: Array, error: Array) -> Array:
    """ln B01, which without an error is that of √π Bⁿ exp(−B) / Γ(n + ½, B)."""
    log_b01 = significance.log_odds(math.pi / 2, *as_on_off(n_on, background, error))
    empty = (n_on == 0) & (background < LEAST_BACKGROUND)
    return jnp.where(empty, 0.0, log_b01) + shortfall(n_on, background)


def cash(n_on: Array, background: Array) -> Array:
    """√(2 [n ln(n/B) − (n − B)]) (Cash 1979), with the sign of the excess."""
    mean = jnp.where(background < LEAST_BACKGROUND, LEAST_BACKGROUND, background)
    half = deviance(n_on, mean, n_on - background) - shortfall(n_on, background)
    root = jnp.sqrt(2 * jnp.maximum(half, 0.0))
    return jnp.where(n_on < background, -root, root)


def cash_with_error(n_on: Array, background: Array, error: Array) -> Array:
    """The same with a normal error on B, as `systematic.py` has for one on α."""
    (z,), _ = systematic.significance(*as_on_off(n_on, background, jnp.zeros(())), error)
    low = background < LEAST_BACKGROUND
    lacking = jnp.where(low, jnp.maximum(z, 0.0) ** 2 - 2 * shortfall(n_on, background), 1.0)
    return jnp.where(low, jnp.sqrt(lacking), z)


def z_below_least(log_factor: Array, z: Array) -> Array:
    """The z whose upper normal tail is that of the given one, times a factor of at most 1."""
    finite = jnp.isfinite(log_factor) & (log_factor < 0)
    log_tail = log_ndtr(-jnp.where(finite, z, 0.0)) + jnp.where(finite, log_factor, 0.0)
    lowered = jnp.where(finite, -binomial.normal_quantile(log_tail), jnp.inf)
    return jnp.where(log_factor < 0, lowered, z)


def settled(*values: Array) -> Solved:
    """Results in closed form, which may be infinite over a background of 0."""
    return Solved(values, ~jnp.isnan(values[-1]))
