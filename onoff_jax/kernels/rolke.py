"""The interval of Rolke, López & Conrad (2005), by the rules of ROOT's TRolke."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.beta import split_deviance
from onoff_jax.kernels.profile import best_fit, fit_at, rise
from onoff_jax.kernels.sensitivity import li_ma_count


def interval(
    steps: int, bounded: bool, n_on: Array, n_off: Array, alpha: Array, z: Array
) -> tuple[Array, ...]:
    """The signals ≥ 0 whose deviance is within z² of the best fit's.

    If `bounded`, the best fit is itself ≥ 0. Otherwise n_on is raised by whole counts until the
    interval is not empty. For n_on = 0 the upper end is extrapolated from n_on = 1 and 2.
    """
    depth, background = z**2 / 2, alpha * n_off
    first = jnp.where(n_on == 0, 1.0, n_on)
    count, counted = first, jnp.array(True)
    if not bounded:
        empty = (first < background) & (split_deviance(first, n_off, alpha) >= depth)
        least, found = li_ma_count(steps, first, n_off, alpha, -z)
        count += jnp.where(empty, jnp.floor(least - first) + 1, 0.0)
        counted = found | ~empty

    fits, signals = [], []
    for n in (count, count + 1):
        fit, signal = best_fit(n, n_off, alpha), n - background
        if bounded:
            at_zero = fit_at(n, n_off, alpha, jnp.zeros_like(n))
            fit = jax.tree.map(partial(jnp.where, signal < 0), at_zero, fit)
            signal = jnp.maximum(signal, 0.0)
        fits.append(fit)
        signals.append(signal)
    mirrored = best_fit(count, n_off, alpha).mirrored()
    (up, next_up, down), sound = rise(steps, *((fit, depth) for fit in (*fits, mirrored)))
    low = jnp.maximum(count - background - alpha * down, 0.0)
    high = jnp.maximum(signals[0] + up, 0.0)

    extrapolated = jnp.maximum(2 * high - (signals[1] + next_up), 0.0)
    zero = (n_on == 0) & (count == 1) & ((extrapolated > 0) | bounded)
    return jnp.where(zero, 0.0, low), jnp.where(zero, extrapolated, high), sound & counted
