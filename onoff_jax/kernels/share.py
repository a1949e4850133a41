"""The likelihood of a signal's share of the counts, given their total.

If a part φ of all expected counts is signal, a count is on with chance φ + (1 − φ) α/(1 + α). So,
whatever the background, the likelihood over that of no signal is (1 + φ/α)ⁿ (1 − φ)ᵐ.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from onoff_jax.kernels.nodes import column
from onoff_jax.kernels.special import exp, log1p


def log_ratios(
    n_on: Array, n_off: Array, alpha: Array, first: Array, step: Array, *, points: int
) -> tuple[Array, Array]:
    """The log ratio at φ = 0, and then at ln(φ/(1 − φ)) = first, first + step, …"""
    nodes = column(np.arange(points) - 1.0, first)
    odds = jnp.where(nodes < 0, 0.0, exp(first + step * nodes))
    value = n_on * log1p(odds / ((1 + odds) * alpha)) - n_off * log1p(odds)
    return value, jnp.isfinite(value[-1])
