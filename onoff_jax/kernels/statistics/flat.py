"""The Bayes factor for flat priors, with the signal in a stated range (Loredo 1992).

With the background integrated out, the likelihood of s is proportional to the flat-prior posterior
p(s), so B01 = (s_max − s_min) p(0) / ∫ p(s) ds over the range. A difference of distribution
functions would lose that integral whenever the range lies in a tail, so it is taken directly.
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from onoff_jax.kernels.declaration import Input, Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.nodes import gauss_legendre
from onoff_jax.kernels.numerics.special import log, log1p
from onoff_jax.kernels.posterior import density
from onoff_jax.kernels.posterior.shape import Law, gamma_reach
from onoff_jax.kernels.statistics import profile
from onoff_jax.kernels.statistics.inputs import UNCERTAIN_MEASUREMENT, effective_first

_PANEL_NODES = 40
_DEPTH = 30.0
_STEPS = 12


def log_bayes_factor_of_huge_range(law: Law, s_min: Array, s_max: Array) -> Solved:
    """ln B01 for a range from 0 that would hold the whole posterior even with no background."""
    log_b01 = log(s_max) + law.log_density_at_zero
    whole = (s_min == 0) & (s_max >= gamma_reach(_DEPTH, law.a))
    return Solved((log_b01,), whole & jnp.isfinite(log_b01))


def log_bayes_factor_of_wide_range(law: Law, s_min: Array, s_max: Array) -> Solved:
    """ln B01 for a range that holds the whole posterior, where the integral is 1."""
    a, b, alpha, _ = law
    low, _, high = _span(a, b, alpha, jnp.zeros_like(a), jnp.full_like(a, jnp.inf))
    log_b01 = log(s_max - s_min) + law.log_density_at_zero
    return Solved((log_b01,), (s_min <= low) & (high <= s_max) & jnp.isfinite(log_b01))


def log_bayes_factor(
    log_density: Callable[[Law, Array], Solved], law: Law, s_min: Array, s_max: Array
) -> Solved:
    """ln B01 for any range, given a way to evaluate the density."""
    a, b, alpha, _ = law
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
    (log_p,), converged = log_density(law, jnp.maximum(signal, 0.0))
    widths = widths.reshape(-1, len(a))
    terms = jnp.where(widths > 0, log(widths) + (log_p[1:] - log_p[0]), -jnp.inf)
    log_b01 = -logsumexp(terms, axis=0)
    converged = jnp.all(converged[1:] | (widths == 0), axis=0)
    return Solved((log_b01,), converged & jnp.isfinite(log_b01))


def by_quadrature(log_density: Callable[[Law, Array], Solved]) -> Regime:
    """The regime for any range."""
    return Regime(partial(log_bayes_factor, log_density), tile=8)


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


def _prepare(*inputs: Array) -> tuple[Law | Array, ...]:
    n_on, n_off, alpha, s_min, s_max = effective_first(*inputs)
    return Law.of(n_on + 1, n_off + 1, alpha), s_min, s_max


BAYES_FACTOR = Statistic(
    "flat Bayes factor",
    (*UNCERTAIN_MEASUREMENT, Input("s_min", 0, 1e15, 0.0), Input("s_max", 0, 1e15)),
    (Output("log_b01"),),
    (
        Regime(log_bayes_factor_of_huge_range, tile=512),
        Regime(log_bayes_factor_of_wide_range),
        *(by_quadrature(partial(density.log_density, nodes)) for nodes in density.NODES),
    ),
    _prepare,
)
