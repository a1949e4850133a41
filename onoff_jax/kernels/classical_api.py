"""The frequentist kernels for users' own JAX programs. They broadcast, as those of `api` do."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri
from jax.typing import ArrayLike

from onoff_jax.kernels import binomial, profile, rolke
from onoff_jax.kernels.api import _kernel, _rows
from onoff_jax.status import MAX_LEVEL, MIN_LEVEL

_STEPS = profile.STEPS[-1]


@_kernel
def z_bi(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike) -> Array:
    """The exact binomial test as a one-sided z, which is −inf for n_on = 0."""
    good, rows = _rows(n_on, n_off, alpha)
    z, sound = binomial.z_bi(*rows)
    return jnp.where(good, jnp.where(sound, z, binomial.z_bi_of_fraction(*rows)[0]), jnp.nan)


@_kernel
def profile_likelihood(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    n_sigma: ArrayLike = 1.0,
    n_sigma_ul: ArrayLike = 3.0,
) -> tuple[Array, ...]:
    """The downward and upward errors on the excess, and the upper limit, as in gammapy."""
    good, rows = _rows(n_on, n_off, alpha, n_sigma, n_sigma_ul)
    *values, sound = profile.errors_and_limit(_STEPS, *rows)
    good &= sound & (jnp.minimum(*rows[3:]) > 0)
    return tuple(jnp.where(good, value, jnp.nan) for value in values)


@_kernel
def rolke_interval(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    level: ArrayLike = 0.9,
    bounded: ArrayLike = False,
) -> tuple[Array, ...]:
    """The ends of TRolke's interval at a two-sided level."""
    good, (n, m, ratio, mass) = _rows(n_on, n_off, alpha, level)
    z = -ndtri((1 - mass) / 2)
    both = rolke.interval(_STEPS, True, n, m, ratio, z), rolke.unbounded(_STEPS, n, m, ratio, z)
    *ends, sound = (jnp.where(bounded, one, other) for one, other in zip(*both, strict=True))
    good &= sound & (mass >= MIN_LEVEL) & (mass <= MAX_LEVEL)
    return tuple(jnp.where(good, end, jnp.nan) for end in ends)
