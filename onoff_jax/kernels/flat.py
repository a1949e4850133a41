"""The Bayes factor for flat priors, with the signal in a stated range (Loredo 1992).

With the background integrated out, the likelihood of s is proportional to the flat-prior posterior
p(s), so B01 = (s_max − s_min) p(0) / ∫ p(s) ds over the range. A difference of distribution
functions would lose that integral whenever the range lies in a tail, so it is taken directly.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from onoff_jax.kernels import density, profile
from onoff_jax.kernels.beta import beta_tail
from onoff_jax.kernels.nodes import gauss_legendre
from onoff_jax.kernels.quick_beta import quick_tail
from onoff_jax.kernels.shape import gamma_reach
from onoff_jax.kernels.special import log, log1p

_PANEL_NODES = 40
_DEPTH = 30.0
_STEPS = 12


def log_bayes_factor_of_huge_range(
    n_on: Array, n_off: Array, alpha: Array, s_min: Array, s_max: Array
) -> tuple[Array, Array]:
    """ln B01 for a range from 0 that would hold the whole posterior even with no background."""
    a, b = n_on + 1, n_off + 1
    log_b01 = log(s_max) + density.log_density_at_zero(a, b, alpha, quick_tail(a, b, alpha))
    whole = (s_min == 0) & (s_max >= gamma_reach(_DEPTH, a))
    return log_b01, whole & jnp.isfinite(log_b01)


def log_bayes_factor_of_wide_range(
    n_on: Array, n_off: Array, alpha: Array, s_min: Array, s_max: Array
) -> tuple[Array, Array]:
    """ln B01 for a range that holds the whole posterior, where the integral is 1."""
    a, b = n_on + 1, n_off + 1
    low, _, high = _span(a, b, alpha, jnp.zeros_like(a), jnp.full_like(a, jnp.inf))
    log_b01 = log(s_max - s_min) + density.log_density_at_zero(a, b, alpha, beta_tail(a, b, alpha))
    return log_b01, (s_min <= low) & (high <= s_max) & jnp.isfinite(log_b01)


def log_bayes_factor(
    nodes: int, n_on: Array, n_off: Array, alpha: Array, s_min: Array, s_max: Array
) -> tuple[Array, Array]:
    """ln B01 for any range, given the number of nodes for each value of the density."""
    a, b = n_on + 1, n_off + 1
    low, peak, high = _span(a, b, alpha, s_min, s_max)

    # With few off counts and a large α, p has a sharp edge at s = n_on. Nodes crowd towards it.
    edge = jnp.clip(a, low, high)
    near, length = jnp.stack([peak, edge, edge]), jnp.stack([low - peak, peak - edge, high - edge])
    scale = jnp.sqrt(a) + jnp.abs(a - near)
    span = log1p(jnp.abs(length) / scale)
    x, weights = (np.reshape(table, (-1, 1, 1)) for table in gauss_legendre(_PANEL_NODES))
    # Counts that are not whole make p a power of s at 0, which this map of the nodes smooths.
    x, weights = x * (2 - x), weights * 2 * (1 - x)
    signal = near + jnp.sign(length) * scale * jnp.expm1(span * x)
    widths = weights * scale * span * jnp.exp(span * x) / (s_max - s_min)

    signal = jnp.concatenate([jnp.zeros_like(a)[None], signal.reshape(-1, len(a))])
    log_p, sound = density.log_density(nodes, a, b, alpha, jnp.maximum(signal, 0.0))
    widths = widths.reshape(-1, len(a))
    terms = jnp.where(widths > 0, log(widths) + (log_p[1:] - log_p[0]), -jnp.inf)
    log_b01 = -logsumexp(terms, axis=0)
    return log_b01, jnp.all(sound[1:] | (widths == 0), axis=0) & jnp.isfinite(log_b01)


def _span(
    a: Array, b: Array, alpha: Array, s_min: Array, s_max: Array
) -> tuple[Array, Array, Array]:
    """Where p matters within the range: from, about where it peaks, and to."""
    # The profile likelihood of one more count is wider than p, and so bounds it. Newton's steps
    # come from outside, so their result is safe before it has settled.
    peak = jnp.clip(a - alpha * b, s_min, s_max)
    fit, depth = profile.fit_at(a, b, alpha, peak), jnp.asarray(_DEPTH)
    (down, up), _ = profile.rise(_STEPS, (fit.mirrored(), depth), (fit, depth))
    low = jnp.where(peak > s_min, jnp.maximum(peak - alpha * down, s_min), s_min)
    high = jnp.where(peak < s_max, jnp.minimum(peak + up, s_max), s_max)
    return low, peak, high
