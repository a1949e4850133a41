"""The exact test of Cousins, Linnemann & Tucker (2008).

Without a signal, n_on is binomial given the total count. The chance of at least n_on is
p = I_{α/(1+α)}(n_on, n_off + 1), which is 1 − Z for the beta tail at those shapes.
"""

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.beta import beta_tail
from onoff_jax.kernels.numerics.nodes import column, gauss_legendre, stored, weighted_sum
from onoff_jax.kernels.numerics.special import log, log1p, normal_tail_quantile
from onoff_jax.kernels.statistics.inputs import UNCERTAIN_MEASUREMENT, effective_first

LEAST_COUNT = 0.5
"""The smallest n_on, other than 0, that `z_bi` takes."""


def z_bi(n_on: Array, n_off: Array, alpha: Array) -> Solved:
    """The z whose upper normal tail is p. No on counts have p = 1, and so −inf."""
    tail = beta_tail(jnp.maximum(n_on, LEAST_COUNT), n_off + 1, alpha)
    z = stored(normal_quantile(stored(tail.log_lesser)))
    z = jnp.where(n_on == 0, -jnp.inf, jnp.where(tail.deficit, z, -z))
    return Solved((z,), (n_on == 0) | ((n_on >= LEAST_COUNT) & ~jnp.isnan(z)))


def z_bi_of_fraction(n_on: Array, n_off: Array, alpha: Array) -> Solved:
    """The same for a fraction of one count, where the beta density is flat up to α = 1/b.

    Z is the tail beyond that knee, plus the integral over ln α from the row's own α to it.
    """
    b = n_off + 1
    knee = jnp.maximum(alpha, 1 / b)
    tail = beta_tail(n_on, b, knee)
    x, weights = gauss_legendre(40)
    span = log(knee / alpha)
    v = -span * column(x, span)
    density = jnp.exp(n_on * v - (n_on + b) * log1p(knee / (1 + knee) * jnp.expm1(v)))
    plateau = jnp.exp(tail.log_hazard()) * span * weighted_sum(weights, stored(density))
    z = normal_quantile(tail.log_mass + log1p(plateau))
    return Solved((z,), jnp.isfinite(z))


def normal_quantile(log_probability: Array) -> Array:
    """The z below which a standard normal has that probability."""
    log_complement = log(-jnp.expm1(log_probability))
    z: Array = normal_tail_quantile(jnp.minimum(log_probability, log_complement))
    return jnp.where(log_probability < log_complement, -z, z)


Z_BI = Statistic(
    "z_bi",
    UNCERTAIN_MEASUREMENT,
    (Output("z_bi", "one-sided z of the exact binomial test; -inf for n_on = 0{with_error}"),),
    (Regime(z_bi), Regime(z_bi_of_fraction, tile=64)),
    effective_first,
)
