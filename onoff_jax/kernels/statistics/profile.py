"""The likelihood of the signal s, maximised over the background.

Half its deviance, h(s), is convex, with its minimum 0 at the excess n_on − α n_off. Where its slope
is λ, the fitted counts are n_on/(1 − λ) and n_off/(1 + αλ). Signals may be negative, as in gammapy.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.declaration import Input, Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.special import deviance, exp
from onoff_jax.kernels.statistics.inputs import (
    MEASUREMENT,
    UNCERTAIN_MEASUREMENT,
    effective_first,
    sigmas,
)
from onoff_jax.kernels.statistics.significance import ALPHA_SHIFT, shifted
from onoff_jax.status import MAX_COUNT

STEPS = (6, 32)
"""Newton steps that suffice for nearly all rows, and for all."""

SETTLED = 1e-6
"""A Newton step that changes a deviance by less than this part leaves the square of it."""

_TINY = 1e-200


class Fit(NamedTuple):
    """A measurement, its expected counts at some signal, and the slope of h there."""

    n_on: Array
    n_off: Array
    alpha: Array
    mu_on: Array
    mu_off: Array
    slope: Array

    def mirrored(self) -> "Fit":
        """The same with the regions swapped, which turns a signal s into −s/α."""
        n_on, n_off, alpha, mu_on, mu_off, slope = self
        return Fit(n_off, n_on, 1 / alpha, mu_off, mu_on, -alpha * slope)


def best_fit(n_on: Array, n_off: Array, alpha: Array) -> Fit:
    """The fit at the excess."""
    return Fit(n_on, n_off, alpha, n_on, n_off, jnp.zeros_like(alpha))


def fit_at(n_on: Array, n_off: Array, alpha: Array, signal: Array) -> Fit:
    """The fit at a signal ≥ 0. Its slope holds where mu_on > 0."""
    linear = alpha * (n_on + n_off) - (1 + alpha) * signal
    root = jnp.abs(linear) + jnp.sqrt(linear**2 + 4 * alpha * (1 + alpha) * n_off * signal)
    mu_off = jnp.where(linear >= 0, root / (2 * alpha * (1 + alpha)), 2 * n_off * signal / root)
    mu_on = signal + alpha * mu_off
    return Fit(n_on, n_off, alpha, mu_on, mu_off, (mu_on - n_on) / mu_on)


def significance(n_on: Array, n_off: Array, alpha: Array, mu_sig: Array) -> Solved:
    """√(2h) at a known signal, with the sign of the excess over it."""
    fit = fit_at(n_on, n_off, alpha, mu_sig)
    half = deviance(n_on, fit.mu_on, n_on - fit.mu_on)
    half += deviance(n_off, fit.mu_off, n_off - fit.mu_off)
    root = jnp.sqrt(2 * jnp.maximum(half, 0.0))
    return Solved((jnp.where(n_on - alpha * n_off < mu_sig, -root, root),), jnp.isfinite(root))


def rise(steps: int, *searches: tuple[Fit, Array]) -> tuple[Array, Array]:
    """How far above each fit's signal h has risen by its depth, and whether all were found.

    The fits are at or above the excess. Newton's method falls monotonically from an upper bound.
    Its step is δ ← (depth + K)/λ, with K the Legendre transform of h about the fit; no term of
    that cancels, even 1e14 counts into a deficit.
    """
    shape = searches[0][0].alpha.shape
    fit, depth = jax.tree.map(
        lambda *parts: jnp.stack([jnp.broadcast_to(x, shape) for x in parts]),
        *searches,
    )
    n_on, n_off, alpha, mu_on, mu_off, slope = fit
    variance = n_on + alpha**2 * n_off
    tilted = slope > 0
    rest = jnp.where(tilted, n_on / mu_on, 1.0)
    offset = slope * (mu_on + alpha**2 * mu_off)

    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        # With ρ = (1 + α)λ/(1 − λ) = p/q: n_on ρ² + (variance − d)ρ = d.
        d = (1 + alpha) * (offset + state[0])
        linear = variance - d
        root = jnp.abs(linear) + jnp.sqrt(linear**2 + 4 * n_on * d)
        p = jnp.where(linear >= 0, 2 * d, root)
        q = (1 + alpha) * jnp.where(linear >= 0, root, 2 * n_on)
        inverse = 1 / (p + q)
        new_slope, new_rest = p * inverse, jnp.maximum(q * inverse, _TINY)
        turn = jnp.where(slope > 0.5, rest - new_rest, new_slope - slope)
        transform = deviance(n_on, mu_on * new_rest, mu_on * turn)
        transform += deviance(n_off, mu_off * (1 + alpha * new_slope), -alpha * mu_off * turn)
        return (depth + transform) / new_slope, new_slope * state[0] - transform

    z = jnp.sqrt(2 * depth)
    # Within the depth, the off mean falls to between e⁻¹ and 1 times this part of n_off.
    left = exp(-depth / jnp.maximum(n_off, 1e-100))
    most = alpha * n_off * (1 - left / math.e) + z * jnp.sqrt(n_on)
    start = depth + jnp.minimum(z * jnp.sqrt(variance), most)
    start = jnp.where(tilted, jnp.minimum(start, depth / slope), start)
    distance, risen = lax.fori_loop(0, steps, step, (start, start))
    # Mirrored, a known background can make h too steep to follow, but the bounds then meet.
    met = ~tilted & (start - alpha * n_off * (1 - left) < 1e-9 * start)
    settled = met | (jnp.abs(risen - depth) <= SETTLED * depth)
    return jnp.where(met, start, distance), jnp.all(settled, axis=0)


def errors_and_limit(
    steps: int, n_on: Array, n_off: Array, alpha: Array, n_sigma: Array, n_sigma_ul: Array
) -> Solved:
    """The distances down and up to a deviance of n_sigma², and the signal at n_sigma_ul²."""
    fit, depth = best_fit(n_on, n_off, alpha), n_sigma**2 / 2
    (down, up, far), converged = rise(
        steps, (fit.mirrored(), depth), (fit, depth), (fit, n_sigma_ul**2 / 2)
    )
    return Solved((alpha * down, up, n_on - alpha * n_off + far), converged)


N_SIGMA, N_SIGMA_UL = sigmas("n_sigma", 1.0), sigmas("n_sigma_ul", 3.0)
_ERROR = "error on the excess, from the profile likelihood at 1 sigma{with_error}"

ERRORS = Statistic(
    "profile likelihood",
    (*UNCERTAIN_MEASUREMENT, N_SIGMA, N_SIGMA_UL),
    (
        Output("profile_errn", f"downward {_ERROR}", in_counts=True),
        Output("profile_errp", f"upward {_ERROR}", in_counts=True),
        Output(
            "profile_upper_limit",
            "one-sided {limit_percent}% upper limit of the profile likelihood "
            "(gammapy's n_sigma = {n_sigma_ul:.6g}); it may be negative{with_error}",
            in_counts=True,
        ),
    ),
    tuple(Regime(partial(errors_and_limit, steps)) for steps in STEPS),
    effective_first,
)

LI_MA_OVER_SIGNAL = Statistic(
    "Li & Ma over a known signal",
    (*MEASUREMENT, ALPHA_SHIFT, Input("mu_sig", 0, MAX_COUNT, option=True)),
    (Output("li_ma"),),
    (Regime(significance, tile=1024),),
    shifted,
)
