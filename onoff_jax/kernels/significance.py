"""How strongly a measurement speaks against background alone."""

import math

import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.beta import beta_tail, split_deviance
from onoff_jax.kernels.special import log, log1p, normal_tail_quantile, stirling_remainder


def log_bayes_factor(n_on: Array, n_off: Array, alpha: Array) -> Array:
    """ln B01 (Knoetig 2014): the log odds of background alone over a signal.

    With N = n_on + n_off, and f and Z from the beta tail at a = n_on + ½, b = n_off + ½,
    the paper's ratio of hypergeometric terms is

        B01 = (2/√π) arctan(1/√α) · (1 + α)/√α · Γ(N + ½)/Γ(N + 1) · f/Z.
    """
    half = n_on + n_off + 0.5
    log_gamma_ratio = (
        0.5 - half * log1p(0.5 / half) + (stirling_remainder(half) - stirling_remainder(half + 0.5))
    )
    constant = jnp.arctan(1 / jnp.sqrt(alpha)) * (1 + alpha) * 2 / jnp.sqrt(math.pi * alpha * half)
    log_b01 = (
        log(constant)
        + log_gamma_ratio
        + beta_tail(n_on + 0.5, n_off + 0.5, alpha, nodes=24).log_hazard
    )
    # The constant is chosen so that no counts give B01 = 1; rounding should not tip that.
    return log_b01 - lax.stop_gradient(jnp.where(half == 0.5, log_b01, 0.0))


def bayes_z(log_b01: Array) -> Array:
    """The Bayesian z-value √2 erfinv(1 − B01), and 0 where B01 ≥ 1."""
    favoured = log_b01 >= 0
    z = normal_tail_quantile(jnp.where(favoured, -1.0, log_b01) - math.log(2))
    return jnp.where(favoured, 0.0, z)


def li_ma(n_on: Array, n_off: Array, alpha: Array) -> Array:
    """Li & Ma (1983), eq. 17, with the sign of the excess."""
    root = jnp.sqrt(2 * jnp.maximum(split_deviance(n_on, n_off, alpha), 0.0))
    return jnp.where(n_on < alpha * n_off, -root, root)
