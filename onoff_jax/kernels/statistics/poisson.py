"""Poisson probabilities, for a mean that is known or that follows a gamma law.

A count is at most n exactly when X ~ Gamma(n + 1) exceeds its mean. For a mean αY with
Y ~ Gamma(b) that is the beta tail, and a known mean is its limit of large b.
"""

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.beta import beta_tail
from onoff_jax.kernels.numerics.nodes import stored
from onoff_jax.kernels.numerics.special import LOG_2PI, deviance, log, stirling_remainder
from onoff_jax.kernels.statistics.inputs import free

_LEAST_MEAN = 1e-200


def log_probability(count: Array, mean: Array) -> Array:
    """ln P(n = count), written with a deviance, since ln n! loses its digits at large counts."""
    n = jnp.maximum(count, 1.0)
    rest = deviance(n, jnp.maximum(mean, _LEAST_MEAN), n - mean) + stirling_remainder(n)
    seen = jnp.where(mean > 0, -rest - 0.5 * (LOG_2PI + log(n)), -jnp.inf)
    return jnp.where(count > 0, seen, -mean)


def probability(count: Array, mean: Array) -> Solved:
    """P(n = count)."""
    value = jnp.exp(log_probability(count, mean))
    return Solved((value,), jnp.isfinite(value))


def tails(count: Array, mean: Array, shape: Array) -> Solved:
    """P(n ≤ count) and P(n > count), for a mean drawn from a gamma law of that mean and shape."""
    scale = jnp.maximum(mean, _LEAST_MEAN) / shape
    tail = beta_tail(jnp.maximum(count, 0) + 1, shape, scale, nodes=32)
    log_lesser = stored(tail.log_lesser)
    lesser, greater = jnp.exp(log_lesser), -jnp.expm1(log_lesser)
    below = jnp.where(tail.deficit, lesser, greater)
    above = jnp.where(tail.deficit, greater, lesser)
    certain = (count < 0) | (mean == 0)
    below = jnp.where(certain, count >= 0, below)
    above = jnp.where(certain, count < 0, above)
    return Solved((below, above), jnp.isfinite(below))


PROBABILITY = Statistic(
    "Poisson probability",
    free("count", "mean"),
    (Output("probability"),),
    (Regime(probability, tile=1024),),
)
TAILS = Statistic(
    "Poisson tails",
    free("count", "mean", "shape"),
    (Output("below"), Output("above")),
    (Regime(tails, tile=128),),
)
