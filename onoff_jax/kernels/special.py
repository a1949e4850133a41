"""Elementary and special functions, in the forms that keep their digits at large counts."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

LOG_2PI = math.log(2 * math.pi)

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_TO_52_BITS = 0x4330000000000000
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


def polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    """c₀ + c₁x + c₂x² + …"""
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


@jax.custom_jvp
@jax.jit
def log_near_one(x: Array, x_minus_one: Array) -> Array:
    """ln x for a finite x > 0, taking its digits from x − 1 where that is small.

    XLA's own logarithm is a scalar library call on the CPU, four times slower than this one.
    With x = 2ᵉ(1 + f) and t = f/(2 + f), ln x = e ln 2 + 2 artanh t.
    """
    bits = lax.bitcast_convert_type(x, jnp.int64)
    offset = bits - _SQRT_HALF_BITS
    # AVX2 cannot convert 64-bit integers, so the exponent is read off the mantissa of 2⁵².
    biased = lax.shift_right_logical(offset + (1023 << 52), jnp.int64(52))
    exponent = lax.bitcast_convert_type(biased | _TWO_TO_52_BITS, jnp.float64) - (2.0**52 + 1023)
    mantissa = lax.bitcast_convert_type(bits - (offset & (-1 << 52)), jnp.float64)
    f = jnp.where(exponent == 0, x_minus_one, mantissa - 1)
    t = f / (2 + f)
    square = t * t
    # Even and odd terms apart halve the chain of dependent operations.
    even = polynomial(tuple(2 / k for k in range(1, 20, 4)), square * square)
    odd = polynomial(tuple(2 / k for k in range(3, 20, 4)), square * square)
    return jnp.where(x > 0, exponent * math.log(2) + t * (even + square * odd), jnp.nan)


@log_near_one.defjvp
def _log_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    return log_near_one(*primals), tangents[0] / primals[0]


def log(x: Array) -> Array:
    """ln x for a finite x > 0, and NaN at or below 0."""
    return log_near_one(x, x - 1)


def log1p(x: Array) -> Array:
    """ln(1 + x) for a finite x > −1."""
    return log_near_one(1 + x, x)


@jax.jit
def deviance(count: Array, mean: Array, excess: Array) -> Array:
    """Half the Poisson deviance, n ln(n/μ) − (n − μ), given the excess n − μ to full precision."""
    seen = count > 0
    n, mu = jnp.where(seen, count, 1.0), jnp.where(seen, mean, 1.0)
    return -count * log_near_one(mu / n, jnp.where(seen, -excess / n, 0.0)) - excess


@jax.jit
def stirling_remainder(x: Array) -> Array:
    """ln Γ(x) − (x − ½) ln x + x − ½ ln 2π, for x > 0."""
    small = x < 8
    y = jnp.where(small, x + 8, x)
    series = polynomial(_STIRLING, 1 / (y * y)) / y
    # Γ(x + 8) = x (x + 1) … (x + 7) Γ(x), with the factors paired from both ends.
    z = jnp.where(small, x, 1.0)
    pair = z * (z + 7)
    rising = pair * (pair + 6) * (pair + 10) * (pair + 12)
    shift = (z - 0.5) * log(1 + 8 / z) + log((z + 8) ** 8 / rising) - 8
    return series + jnp.where(small, shift, 0.0)


@jax.jit
def normal_tail_quantile(log_tail: Array) -> Array:
    """The z ≥ 0 beyond which a standard normal has probability exp(log_tail) ≤ ½."""
    underflows = log_tail < -600
    near = -ndtri(jnp.exp(jnp.where(underflows, -1.0, log_tail)))
    # Far out, −2 ln P = z² + ln(2πz²) + 2/z² − 5/z⁴ + 74/(3z⁶) − …
    target = -2 * jnp.where(underflows, log_tail, -600.0) - LOG_2PI
    square = target
    for _ in range(3):
        square = target - log(square) - polynomial((0, 2, -5, 74 / 3), 1 / square)
    return jnp.where(underflows, jnp.sqrt(square), jnp.abs(near))
