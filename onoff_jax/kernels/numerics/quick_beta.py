"""The incomplete beta function of `beta.py` to about 1e-10, at a fifth of the cost.

With many counts near the peak it takes Temme's uniform expansion, and elsewhere the continued
fraction of DiDonato & Morris (1992). Each has a fixed length.
"""

from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from onoff_jax.kernels.numerics.beta import BetaTail, beta_remainder, peak_height, split_deviance
from onoff_jax.kernels.numerics.nodes import Table
from onoff_jax.kernels.numerics.special import jit, mills_ratio, polynomial

STEPS = 14
_TERMS = 14
_LEAST_SHAPE, _MOST_SIGMAS = 20.0, 3.7


@jit
def quick_tail(a: Array, b: Array, alpha: Array) -> BetaTail:
    """Z for shapes of at least ½."""
    deviance = split_deviance(a, b, alpha)
    central = is_central(jnp.minimum(a, b), deviance)
    # The fraction is quickest for the lesser tail, or one that is not much greater.
    upper = jnp.where(central, a <= alpha * b, a + 3 <= alpha * (b + 3))
    p, q = jnp.where(upper, b, a), jnp.where(upper, a, b)
    x, y = jnp.where(upper, 1, alpha) / (1 + alpha), jnp.where(upper, alpha, 1) / (1 + alpha)
    excess = p * y - q * x
    near = _expansion(p, q, jnp.where(central, excess, 0.0), jnp.where(central, deviance, 0.0))
    far = _fraction(p, q, x, y, jnp.where(central, jnp.sqrt(p), excess))
    width = jnp.where(central, near, far)
    return BetaTail(peak_height(a, b), deviance, beta_remainder(a, b), width, upper)


def is_central(shape: Array, deviance: Array) -> Array:
    """Whether the expansion serves."""
    return (shape > _LEAST_SHAPE) & (deviance < _MOST_SIGMAS**2 / 2)


def _fraction(p: Array, q: Array, x: Array, y: Array, excess: Array) -> Array:
    """I_x(p, q) B(p, q)/(xᵖ y^q), with the fraction's terms cleared of their denominators."""
    unit = 1 / (p + 1)

    def d(n: int) -> Array:
        return (p + (2 * n - 1)) * unit

    def numerator(n: int) -> Array:
        rising = (p + (n - 1)) * unit * ((p + q + (n - 1)) * x * unit)
        return rising * (n * (q - n) * x) * d(n + 1) * (d(n - 1) if n > 1 else 1)

    def denominator(n: int) -> Array:
        own = n * d(n + 1) * (d(n) + (q - n) * x * unit)
        return own + (p + n) * unit * d(n) * (excess + 1 + n * (1 + y))

    above, below = jnp.zeros_like(p), jnp.ones_like(p)
    for n in range(STEPS, 0, -1):
        above, below = numerator(n) * below, denominator(n) * below + above
    return below / (p * unit * (excess + 1) * below + above)


def _expansion(p: Array, q: Array, excess: Array, deviance: Array) -> Array:
    """The same as σ ∫ g(η) exp((z² − η²)/2) dη beyond z, where z²/2 is the deviance."""
    w = 1 / (p + q)
    sigma = jnp.sqrt((p + q) / (p * q))
    u = (p - q) * w * sigma
    factors = [
        sum(float(row[j]) * u ** (k - 2 * j) * w**j for j in range(k // 2 + 1))
        for k, row in enumerate(temme_coefficients())
    ]
    return temme_sum(factors, sigma, u, excess, deviance)


def temme_sum(factors: list[Any], sigma: Array, u: Array, excess: Array, deviance: Array) -> Array:
    """The expansion's integral, given the factor of each power of η in g."""
    tau = excess * sigma
    # Close to the peak the root of the deviance has no gradient, but its series has.
    close = tau < 1e-4
    z = jnp.where(close, tau - u * tau**2 / 3, jnp.sqrt(2 * jnp.where(close, 1.0, deviance)))
    # Integrating by parts leaves a polynomial in z and a multiple of Mills's ratio.
    h = list(factors)
    for k in range(_TERMS - 2, -1, -1):
        h[k] += (k + 1) * h[k + 2]
    mills: Array = h[0] * mills_ratio(z)
    return sigma * (mills + polynomial(h[1:], z))


@cache
def temme_coefficients() -> Table:
    """The factor of ηᵏ u^(k−2j) wʲ in g = η/τ, where τ dτ/dη = η (1 + uτ − wτ²)."""
    size = _TERMS + 2

    def times(first: Table, second: Table) -> Table:
        return np.convolve(first, second)[:size]

    tau, square, g = np.zeros((3, size + 1, size))
    tau[1, 0] = square[2, 0] = g[0, 0] = 1
    for k in range(2, size):
        square[k + 1] = 2 / (k + 1) * (tau[k - 1] - np.roll(square[k - 1], 1))
        tau[k] = (square[k + 1] - sum(times(tau[i], tau[k + 1 - i]) for i in range(2, k))) / 2
        g[k - 1] = -sum(times(tau[i + 1], g[k - 1 - i]) for i in range(1, k))
    return np.asarray(g[: _TERMS + 1])
