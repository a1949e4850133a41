"""Quantiles of the hardness ratio (H − S)/(H + S) = tanh(D/2), where D = ln H − ln S.

A band's ln signal is a smooth, rising function u(z) of a standard normal z, even at zero counts.
It is interpolated through the posterior's quantiles at a few nodes. In the rotated variables

    z_H = (w + v)/√2,  z_S = (w − v)/√2

D rises with v, so P(D < d) = E_w Φ(v(w, d)). That v never changes faster than w does, however
unlike the two posteriors are, so a few Gauss-Hermite nodes in w will do.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtr
from numpy.polynomial import hermite_e, polynomial
from scipy import special

from onoff_jax.kernels.declaration import Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.nodes import chebyshev_nodes, stored, weighted_sum
from onoff_jax.kernels.numerics.special import exp, log
from onoff_jax.kernels.statistics.inputs import free

_NODES, _REACH = 14, 3.5
_HERMITE_NODES, _STEPS = 7, 5
_SETTLED = 1e-4
_LEVELS = {"low": 0.16, "median": 0.5, "high": 0.84}

PROBABILITIES = special.ndtr(_REACH * chebyshev_nodes(_NODES))
"""Where each band's quantiles are needed."""


def _coefficients(quantiles: Sequence[Array]) -> list[Array]:
    """Of u as a polynomial in z / reach."""
    fit = np.linalg.inv(polynomial.polyvander(chebyshev_nodes(_NODES), _NODES - 1))
    logs = stored([log(quantile) for quantile in quantiles])
    return stored([weighted_sum(weights, logs) for weights in fit])


def _log_signal(coefficients: Sequence[Array], z: Array) -> tuple[Array, Array]:
    """u and du/dz, which continue as a line beyond the nodes."""
    t = jnp.clip(z / _REACH, -1, 1)
    value = slope = jnp.zeros_like(t)
    for coefficient in reversed(coefficients):
        slope = slope * t + value
        value = value * t + jnp.broadcast_to(coefficient, t.shape)
    slope = slope / _REACH
    return value + slope * (z - _REACH * t), slope


def _solve(*quantiles: Array) -> Solved:
    """Newton's method on d and on each node's v at once. Axes: nodes × levels × rows."""
    soft, hard = _coefficients(quantiles[:_NODES]), _coefficients(quantiles[_NODES:])
    nodes, weights = hermite_e.hermegauss(_HERMITE_NODES)
    weights = weights / weights.sum()
    w, level = jnp.asarray(nodes[:, None, None]), np.array([*_LEVELS.values()])[:, None]
    shape = len(nodes), len(level), len(quantiles[0])

    def step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        v, previous = state[:2]
        log_hard, hard_slope = _log_signal(hard, (w + v) / math.sqrt(2))
        log_soft, soft_slope = _log_signal(soft, (w - v) / math.sqrt(2))
        difference, slope = stored((log_hard - log_soft, (hard_slope + soft_slope) / math.sqrt(2)))
        density = exp(-(v**2) / 2) / (math.sqrt(2 * math.pi) * slope)
        missing = jnp.asarray(level) - weighted_sum(weights, ndtr(v))
        d = (missing + weighted_sum(weights, density * difference)) / weighted_sum(weights, density)
        return v + jnp.clip((d[None] - difference) / slope, -1, 1), d, previous

    start = jnp.broadcast_to(special.ndtri(level)[None], shape)
    _, d, previous = lax.fori_loop(0, _STEPS, step, (start, start[0], start[0]))
    return Solved(tuple(jnp.tanh(d / 2)), (jnp.abs(d - previous) < _SETTLED).all(axis=0))


HARDNESS = Statistic(
    "hardness ratio",
    free(*(f"{band} {node}" for band in ("soft", "hard") for node in range(_NODES))),
    tuple(map(Output, _LEVELS)),
    (Regime(_solve, tile=64),),
)
