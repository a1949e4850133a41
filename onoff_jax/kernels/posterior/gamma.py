"""The posterior over a known background B, which is the law of X − B cut to s ≥ 0.

p(s) = xᵃ⁻¹ e⁻ˣ / Γ(a, B)        survival(s) = Γ(a, x) / Γ(a, B)        x = B + s
"""

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Solved
from onoff_jax.kernels.numerics.quick_gamma import gamma_width
from onoff_jax.kernels.numerics.special import (
    LOG_2PI,
    exp,
    jit,
    log,
    log_less_linear,
    stirling_remainder,
)
from onoff_jax.kernels.posterior.shape import KNOWN, Law, Point, Posterior, reach

_ERROR = 1e-10
"""The relative error of the lesser tail."""
_NEGLIGIBLE = 1e-20
"""A posterior has a probability of at most 1e-10 below this many counts."""


def covers(law: Law, *_: Array) -> Array:
    """Whether the background is known, or so small that its error moves nothing."""
    return (law.b >= KNOWN) | (law.alpha * law.b < _NEGLIGIBLE)


def is_exact(law: Law, *_: Array) -> Array:
    """Whether the background is known. Any error matters to the density at 0."""
    return law.b >= KNOWN


def closed_form(law: Law) -> Posterior:
    """The method."""
    a, b, alpha, log_mass = law
    background = alpha * b
    # Exponents are measured from x = max(a, B). In a deficit that cancels the huge ln Γ(a, B).
    origin, rise = jnp.maximum(a, background), jnp.maximum(law.mean, 0.0)
    unit, depth = 1 / origin, law.depth
    whole = exp(depth - log_mass)
    rate = jnp.maximum(-law.mean, 0.0) * unit
    log_top = (log(a) - LOG_2PI) / 2 - stirling_remainder(a) - log_mass

    @jit
    def at(s: Array) -> Point:
        x = background + s
        fall = rate * s - a * log_less_linear(x * unit, (s - rise) * unit)
        height = exp(log_top - fall)
        width, upper = gamma_width(a, x, s - law.mean, depth + fall)
        tail, inverse = height * width, 1 / x
        survival = jnp.where(upper, tail, whole - tail)
        return Point(
            survival=survival,
            density=height * inverse,
            log_density=log_top - fall - log(x),
            slope=(a - 1 - background - s) * inverse,
            curvature=(1 - a) * inverse**2,
            error=_ERROR * jnp.minimum(tail, survival),
            density_error=jnp.zeros_like(x),
            slope_error=jnp.zeros_like(x),
        )

    return Posterior(law, at, jnp.maximum(_NEGLIGIBLE - background, 0.0), reach(40.0, a, b, alpha))


def log_density(law: Law, s: Array) -> Solved:
    """ln p(s)."""
    inside = (s >= 0) & (s < jnp.inf)
    value = closed_form(law).at(jnp.where(inside, s, 1.0)).log_density
    return Solved((jnp.where(inside, value, -jnp.inf),), jnp.isfinite(value))
