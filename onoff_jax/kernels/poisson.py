"""Poisson probabilities, for a mean that is known or that follows a gamma law.

A count is at most n exactly when X ~ Gamma(n + 1) exceeds its mean. For a mean αY with
Y ~ Gamma(b) that is the beta tail, and a known mean is its limit of large b.
"""

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.beta import beta_tail
from onoff_jax.kernels.special import LOG_2PI, deviance, log, stirling_remainder

KNOWN = 1e40
"""The shape b of a mean that is known."""

_LEAST_MEAN = 1e-200


def probability(count: Array, mean: Array) -> tuple[Array, Array]:
    """P(n = count), written with a deviance, since ln n! loses its digits at large counts."""
    n = jnp.maximum(count, 1.0)
    rest = deviance(n, jnp.maximum(mean, _LEAST_MEAN), n - mean) + stirling_remainder(n)
    seen = jnp.where(mean > 0, jnp.exp(-rest - 0.5 * (LOG_2PI + log(n))), 0.0)
    value = jnp.where(count > 0, seen, jnp.exp(-mean))
    return value, jnp.isfinite(value)


def tails(count: Array, mean: Array, shape: Array) -> tuple[Array, Array, Array]:
    """P(n ≤ count) and P(n > count), for a mean drawn from a gamma law of that mean and shape."""
    scale = jnp.maximum(mean, _LEAST_MEAN) / shape
    tail = beta_tail(jnp.maximum(count, 0) + 1, shape, scale, nodes=32)
    lesser, greater = jnp.exp(tail.log_lesser), -jnp.expm1(tail.log_lesser)
    below = jnp.where(tail.deficit, lesser, greater)
    above = jnp.where(tail.deficit, greater, lesser)
    certain = (count < 0) | (mean == 0)
    below = jnp.where(certain, count >= 0, below)
    above = jnp.where(certain, count < 0, above)
    return below, above, jnp.isfinite(below)
