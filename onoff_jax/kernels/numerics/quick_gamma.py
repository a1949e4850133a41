"""The incomplete gamma function to about 1e-10: the limit of `quick_beta.py` at a large shape."""

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.numerics.quick_beta import STEPS, is_central, temme_coefficients, temme_sum
from onoff_jax.kernels.numerics.special import rsqrt


def gamma_width(a: Array, x: Array, distance: Array, deviance: Array) -> tuple[Array, Array]:
    """One tail of Gamma(a) at x over xᵃ e⁻ˣ/Γ(a), and whether it is the upper one.

    `distance` is x − a, and `deviance` is x − a − a ln(x/a).
    """
    central = is_central(a, deviance)
    upper = distance >= jnp.where(central, 0.0, 3.0)
    excess, sigma = jnp.where(upper, distance, -distance), rsqrt(a)
    u = jnp.where(upper, sigma, -sigma)
    factors = [float(row[0]) * u**k for k, row in enumerate(temme_coefficients())]
    near = temme_sum(factors, sigma, u, *(jnp.where(central, y, 0.0) for y in (excess, deviance)))
    far = _fraction(a, x, upper, jnp.where(central, a * sigma, excess))
    return jnp.where(central, near, far), upper


def _fraction(a: Array, x: Array, upper: Array, excess: Array) -> Array:
    """The continued fractions of both tails, in one recurrence. The upper one is Legendre's."""
    unit = 1 / (a + 1)
    scaled = x * unit

    def d(n: int) -> Array:
        return 1 + (2 * n - 2) * unit

    def numerator(n: int) -> Array:
        lower = n * scaled**2 * (a + (n - 1)) * d(n + 1) * (d(n - 1) if n > 1 else 1)
        return jnp.where(upper, n * (a - n), lower)

    def denominator(n: int) -> Array:
        shared = excess + (2 * n + 1)
        lower = n * d(n + 1) * (d(n) + scaled) + (1 + (n - 1) * unit) * d(n) * shared
        return jnp.where(upper, shared, lower)

    above, below = jnp.zeros_like(x), jnp.ones_like(x)
    for n in range(STEPS, 0, -1):
        above, below = numerator(n) * below, denominator(n) * below + above
    return below / (jnp.where(upper, 1.0, a * unit) * (excess + 1) * below + above)
