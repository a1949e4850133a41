"""The density of s = X − αY, for X ~ Gamma(a) and Y ~ Gamma(b), by direct quadrature.

    p(s) ∝ ∫ y^(b−1) (s + αy)^(a−1) exp(−s − (1 + α) y) dy

This is Tricomi's U in the paper's posterior. The integrand has one peak in ln y, and the trapezoid
rule there converges geometrically.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from onoff_jax.kernels.declaration import Solved
from onoff_jax.kernels.numerics.nodes import column, stored, stored_pair, total, weighted_sum
from onoff_jax.kernels.numerics.special import (
    LOG_2PI,
    exp,
    expm1,
    log,
    log1p,
    log_less_linear,
    log_near_one,
    stirling_remainder,
)
from onoff_jax.kernels.posterior.shape import Law

NODES = (40, 120)
"""Enough for most rows, and enough for all."""

_DEPTH = 30.0
_SMALLEST_Z = 1e-10


class Integral(NamedTuple):
    """The integral over ln y, relative to the integrand at y = `peak`."""

    peak: Array
    width: Array
    slope: Array
    """d ln p/ds."""
    error: Array
    """An estimate of the relative error of `width`."""


def peak_of_integrand(s: Array, a: Array, b: Array, alpha: Array) -> Array:
    """The y at which the integrand over ln y peaks."""
    linear = alpha * (a + b - 1) - (1 + alpha) * s
    root = jnp.sqrt(linear**2 + 4 * alpha * (1 + alpha) * b * s) + jnp.abs(linear)
    return jnp.where(linear > 0, root / (2 * alpha * (1 + alpha)), 2 * b * s / root)


def integrate(s: Array, a: Array, b: Array, alpha: Array, nodes: int) -> Integral:
    """The integral at s > 0."""
    peak = lax.stop_gradient(peak_of_integrand(s, a, b, alpha))
    x = s + alpha * peak
    share = alpha * peak / x
    # Below the knee the integrand is a plain power of y, so the nodes can thin out quickly.
    knee = lax.stop_gradient(jnp.minimum(log(s / (alpha * peak)), 0.0) - 2.0)
    thinning = jnp.exp(knee)

    def log_integrand(t: Array) -> tuple[Array, Array, Array]:
        stretch = thinning * expm1(-t)
        u = t - stretch
        growth = expm1(u)
        ratio = s / x + share * jnp.exp(u)
        value = b * u + (a - 1) * log_near_one(ratio, share * growth) - (1 + alpha) * peak * growth
        return value, 1 + thinning + stretch, ((a - 1 - x) / x - share * growth) / ratio

    def refine(_: int, t: Array) -> Array:
        fall, rate = jax.jvp(lambda t: -log_integrand(t)[0], (t,), (t,))
        fall = jnp.maximum(fall, 1e-3)
        power = jnp.maximum(rate / fall, 1.0)
        return jnp.clip(t * jnp.exp(log(_DEPTH / fall) / power), knee - 4.5, 4.5 - knee)

    curvature = b + (a - 1) * share**2
    reach = jnp.sqrt(2 * _DEPTH / jnp.maximum(curvature, 1e-3))
    start = jnp.stack(
        [jnp.maximum(-reach, knee - 4.5), jnp.minimum(reach, log(45 / ((1 + alpha) * peak) + 3))]
    )
    low, high = lax.stop_gradient(lax.fori_loop(0, 4, refine, start))

    step = (high - low) / (nodes - 1)
    value, jacobian, slope = log_integrand(low + step * column(np.arange(float(nodes)), step))
    terms = exp(value) * jacobian
    terms, slopes = stored_pair(terms, terms * slope)
    # A sum with phases of period 3 is the error of a rule with a third of the nodes. Ours is at
    # most about its cube.
    angle = 2 * np.pi / 3 * np.arange(3)
    thirds = [total(terms[k::3]) for k in range(3)]
    whole = total(thirds)
    real, imaginary = (weighted_sum(wave(angle), thirds) / whole for wave in (np.cos, np.sin))
    error = (real**2 + imaginary**2) * jnp.sqrt(real**2 + imaginary**2)
    error += (terms[0] + terms[-1]) / whole
    # That sum can vanish by chance on a long plateau, whose edge exp(−eᵗ) limits the step.
    error += jnp.exp(-(np.pi**2) / step)
    return Integral(peak, step * whole, total(slopes) / whole, lax.stop_gradient(error))


def log_density(nodes: int, law: Law, s: Array) -> Solved:
    """ln p(s) of the posterior, which is cut to s ≥ 0."""
    a, b, alpha, log_mass = law
    deficit = law.mean < 0
    inside = (s > 0) & (s < jnp.inf)
    positive = jnp.where(inside, s, 1.0)
    smallest = lax.stop_gradient(_SMALLEST_Z * alpha / (1 + alpha))
    at = jnp.where(positive < smallest, smallest, positive)
    integral = stored(integrate(at, a, b, alpha, nodes))

    # Measure from the likeliest (x₀, y₀) with x₀ ≥ αy₀, whose density is known in closed form.
    # In a deficit that cancels the huge ln Z exactly.
    shapes = a + b
    y0 = jnp.where(deficit, shapes / (1 + alpha), b)
    x0 = jnp.where(deficit, alpha * y0, a)
    log_origin = log(a * b) / 2 - LOG_2PI - stirling_remainder(a) - stirling_remainder(b) - log_mass
    y, x = integral.peak, at + alpha * integral.peak
    dy = y - y0
    dx = at - jnp.where(deficit, 0.0, a - alpha * b) + alpha * dy
    value = (
        log_origin
        + jnp.where(deficit, at * (a / x0 - 1), 0.0)
        + a * log_less_linear(x / x0, dx / x0)
        + b * log_less_linear(y / y0, dy / y0)
        + log(integral.width / x)
    )

    # Closer to 0 than the nodes resolve, p(s) is a constant plus a multiple of s^min(N, 1).
    power = jnp.clip(shapes - 1, 1e-30, 1.0)
    log_ratio = jnp.where(positive < smallest, log(positive) - log(smallest), 0.0)
    value += log1p(at * integral.slope * expm1(power * log_ratio) / power)

    outside = jnp.where(s == 0, law.log_density_at_zero, -jnp.inf)
    return Solved((jnp.where(inside, value, outside),), integral.error < 2e-10)
