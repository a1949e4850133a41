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

from onoff_jax.kernels.beta import BetaTail, beta_tail
from onoff_jax.kernels.nodes import apply, column
from onoff_jax.kernels.special import (
    LOG_2PI,
    expm1,
    log,
    log1p,
    log_less_linear,
    log_near_one,
    stirling_remainder,
)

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


def integrate(s: Array, a: Array, b: Array, alpha: Array, nodes: int) -> Integral:
    """The integral at s > 0."""
    linear = alpha * (a + b - 1) - (1 + alpha) * s
    root = jnp.sqrt(linear**2 + 4 * alpha * (1 + alpha) * b * s) + jnp.abs(linear)
    peak = lax.stop_gradient(
        jnp.where(linear > 0, root / (2 * alpha * (1 + alpha)), 2 * b * s / root)
    )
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
    terms = jnp.exp(value) * jacobian
    # A sum with phases of period 3 is the error of a rule with a third of the nodes. Ours is at
    # most about its cube.
    angle = 2 * np.pi / 3 * np.arange(nodes)
    total, real, imaginary = apply(np.stack([np.ones(nodes), np.cos(angle), np.sin(angle)]), terms)
    error = (jnp.hypot(real, imaginary) / total) ** 3 + (terms[0] + terms[-1]) / total
    # That sum can vanish by chance on a long plateau, whose edge exp(−eᵗ) limits the step.
    error += jnp.exp(-(np.pi**2) / step)
    return Integral(peak, step * total, apply(np.ones(nodes), terms * slope) / total, error)


def log_density_at_zero(a: Array, b: Array, alpha: Array, tail: BetaTail) -> Array:
    """ln p(0) of the posterior, which is f (1 + α) / (Z α (a + b − 1)): infinite with no counts."""
    counts = a + b - 1
    finite = tail.log_hazard((1 + alpha) / (alpha * jnp.where(counts > 0, counts, 1.0)))
    return jnp.where(counts > 0, finite, jnp.inf)


def log_density(nodes: int, a: Array, b: Array, alpha: Array, s: Array) -> tuple[Array, Array]:
    """ln p(s) of the posterior, which is cut to s ≥ 0, and whether the nodes were enough."""
    tail = beta_tail(a, b, alpha)
    inside = (s > 0) & (s < jnp.inf)
    positive = jnp.where(inside, s, 1.0)
    smallest = lax.stop_gradient(_SMALLEST_Z * alpha / (1 + alpha))
    at = jnp.where(positive < smallest, smallest, positive)
    integral = integrate(at, a, b, alpha, nodes)

    # Measure from the likeliest (x₀, y₀) with x₀ ≥ αy₀, whose density is known in closed form.
    # In a deficit that cancels the huge ln Z exactly.
    total = a + b
    y0 = jnp.where(tail.deficit, total / (1 + alpha), b)
    x0 = jnp.where(tail.deficit, alpha * y0, a)
    log_origin = jnp.where(
        tail.deficit,
        tail.log_hazard(jnp.sqrt(total)) - LOG_2PI / 2 - stirling_remainder(total),
        0.5 * log(a * b) - LOG_2PI - stirling_remainder(a) - stirling_remainder(b) - tail.log_mass,
    )
    y, x = integral.peak, at + alpha * integral.peak
    dy = y - y0
    dx = at - jnp.where(tail.deficit, 0.0, a - alpha * b) + alpha * dy
    value = (
        log_origin
        + jnp.where(tail.deficit, at * (a / x0 - 1), 0.0)
        + a * log_less_linear(x / x0, dx / x0)
        + b * log_less_linear(y / y0, dy / y0)
        + log(integral.width / x)
    )

    # Closer to 0 than the nodes resolve, p(s) is a constant plus a multiple of s^min(N, 1).
    power = jnp.clip(total - 1, 1e-30, 1.0)
    log_ratio = jnp.where(positive < smallest, log(positive) - log(smallest), 0.0)
    value += log1p(at * integral.slope * expm1(power * log_ratio) / power)

    outside = jnp.where(s == 0, log_density_at_zero(a, b, alpha, tail), -jnp.inf)
    return jnp.where(
        inside, value, jnp.where(jnp.isnan(s), jnp.nan, outside)
    ), integral.error < 2e-10
