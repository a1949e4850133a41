"""How strongly a measurement speaks against background alone."""

import math

import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.beta import split_deviance
from onoff_jax.kernels.quick_beta import quick_tail
from onoff_jax.kernels.special import fitted, normal_tail_quantile


def log_bayes_factor(n_on: Array, n_off: Array, alpha: Array) -> Array:
    """ln B01 (Knoetig 2014): the log odds of background alone over a signal.

    With N = n_on + n_off, and f and Z from the beta tail at a = n_on + ½, b = n_off + ½,
    the paper's ratio of hypergeometric terms is

        B01 = (2/√π) arctan(1/√α) · (1 + α)/√α · Γ(N + ½)/Γ(N + 1) · f/Z.
    """
    total, root = n_on + n_off, jnp.sqrt(alpha)
    # arctan(1/√α) is twice the arctangent of this, which is below 1.
    t = 1 / (root + jnp.sqrt(1 + alpha))
    angle = 2 * t * fitted(_arctan_ratio, t * t, 1.0, 15)
    inverse = 1 / (total + 1)
    gammas = jnp.sqrt(inverse) * fitted(_gamma_ratio, inverse, 1.0, 22)
    factor = 2 / math.sqrt(math.pi) * angle * (1 + alpha) / root * gammas
    log_b01 = quick_tail(n_on + 0.5, n_off + 0.5, alpha).log_hazard(factor)
    # The constant is chosen so that no counts give B01 = 1; rounding should not tip that.
    return log_b01 - lax.stop_gradient(jnp.where(total == 0, log_b01, 0.0))


def _arctan_ratio(square: float) -> float:
    return math.atan(math.sqrt(square)) / math.sqrt(square)


def _gamma_ratio(inverse: float) -> float:
    """√(N + 1) Γ(N + ½)/Γ(N + 1), at N + 1 = 1/inverse."""
    return math.exp(math.lgamma(1 / inverse - 0.5) - math.lgamma(1 / inverse)) / math.sqrt(inverse)


def bayes_z(log_b01: Array) -> Array:
    """The Bayesian z-value √2 erfinv(1 − B01), and 0 where B01 ≥ 1."""
    favoured = log_b01 >= 0
    z = normal_tail_quantile(jnp.where(favoured, -1.0, log_b01) - math.log(2))
    return jnp.where(favoured, 0.0, z)


def li_ma(n_on: Array, n_off: Array, alpha: Array) -> Array:
    """Li & Ma (1983), eq. 17, with the sign of the excess."""
    root = jnp.sqrt(2 * jnp.maximum(split_deviance(n_on, n_off, alpha), 0.0))
    return jnp.where(n_on < alpha * n_off, -root, root)
