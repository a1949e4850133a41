"""Both tails of a Poisson count, whose mean may itself be uncertain.

A count is at most n exactly when X ~ Gamma(n + 1) exceeds its mean. For a mean αY with
Y ~ Gamma(b) that is the beta tail, and a known mean is its limit of large b.
"""

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.beta import beta_tail

KNOWN = 1e40
"""The shape b of a mean that is known."""


def tails(count: Array, mean: Array, shape: Array) -> tuple[Array, Array, Array]:
    """P(n ≤ count) and P(n > count), for a mean drawn from a gamma law of that mean and shape."""
    tail = beta_tail(jnp.maximum(count, 0) + 1, shape, jnp.maximum(mean, 1e-200) / shape, nodes=48)
    lesser, greater = jnp.exp(tail.log_lesser), -jnp.expm1(tail.log_lesser)
    below = jnp.where(tail.deficit, lesser, greater)
    above = jnp.where(tail.deficit, greater, lesser)
    certain = (count < 0) | (mean == 0)
    below = jnp.where(certain, count >= 0, below)
    above = jnp.where(certain, count < 0, above)
    return below, above, jnp.isfinite(below)
