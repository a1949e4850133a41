"""Quantiles, the mode and the HPD interval of a posterior.

Each takes a fixed number of steps from a good start, which suits vector units and needs no
synchronisation on a GPU, and returns an estimate of its own error for the caller to judge.

Steps are continuous in their inputs, so there are no brackets. XLA recomputes a value in each loop
that uses it, with different rounding, and near a root a comparison could go one way for the step
and the other way for its error.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from onoff_jax.kernels.shape import Point, Posterior, Values, reach, width
from onoff_jax.kernels.special import expm1, log


class Root(NamedTuple):
    """A signal, and an estimate of its error."""

    value: Array
    error: Array


Signals = tuple[Array, ...]
Update = Callable[[Signals, list[Point]], tuple[Signals, Any]]


def _iterate(
    posterior: Posterior, update: Update, start: Signals, steps: int
) -> tuple[Signals, Any]:
    """Repeat `update`, from signals and the posterior there to new signals and a by-product.

    The sums are the loop's state. That is the one way to make XLA work them out just once, where
    it would otherwise repeat them for each of their uses.
    """

    def finish(signals: Signals, sums: list[Any]) -> tuple[Signals, Any]:
        return update(signals, list(map(posterior.point, signals, sums)))

    def advance(state: Any, first: Array) -> tuple[Any, None]:
        signals = jax.tree.map(partial(jnp.where, first), state[0], finish(*state)[0])
        return (signals, list(map(posterior.sums, signals))), None

    blank = jax.tree.map(jnp.ones_like, [jax.eval_shape(posterior.sums, s) for s in start])
    return finish(*lax.scan(advance, (start, blank), np.arange(steps) == 0)[0])


def quantile(posterior: Posterior, level: Array, steps: int) -> Root:
    """The signal below which the posterior has probability `level`."""
    low, high, scale = posterior.low, posterior.high, width(*posterior.row)

    def refine(signals: Signals, points: list[Point]) -> tuple[Signals, Any]:
        (s,), (point,) = signals, points
        # Below the median, ln(distribution function) is nearly a parabola in ln s.
        below = jnp.maximum(1 - point.survival, 1e-300)
        power, tilt = s * point.density / below, s * point.slope
        rate = 1 + tilt - power
        bend = rate * (rate - power) + tilt + s**2 * point.curvature
        upper = level >= 0.5
        shape = _log_survival(point, 1 - level), (below / level, power, rate, bend)
        step = _cubic_step(*jax.tree.map(partial(jnp.where, upper), *shape))
        step = jnp.where(upper, step, s * expm1(step))
        taken = jnp.clip(step, jnp.maximum(-0.97 * s, 0.97 * (low - s)), 0.9 * (high - s))
        error = _remaining(step, jnp.minimum(s, scale), 4) + jnp.abs(step - taken)
        return (s + taken,), (error + point.error / point.density)

    (s,), error = _iterate(posterior, refine, (_tail_guess(posterior, 1 - level),), steps)
    return Root(s, error)


def has_peak(a: Values, b: Values, alpha: Values) -> Values:
    """Whether the mode is above 0."""
    return (a > 1) & (a - 1 > alpha * (b - 1))


def mode(posterior: Posterior, steps: int) -> tuple[Root, Array]:
    """The mode, and d² ln p/ds² there."""
    a, b, alpha = posterior.row
    excess = a - 1 - alpha * (b - 1)
    low, high = posterior.low, jnp.maximum(a - 1, posterior.low)

    def refine(signals: Signals, points: list[Point]) -> tuple[Signals, Any]:
        (s,), (point,) = signals, points
        # Newton's method on 1/(1 + slope), which is linear in s for a gamma law.
        step = point.slope * (1 + point.slope) / jnp.abs(point.curvature)
        moved = jnp.clip(s + step, jnp.maximum(0.03 * s, low), high)
        return (moved,), (step, point.curvature, point.slope_error)

    # The density's differential equation gives mode = excess + α · mode · curvature.
    variance = jnp.clip(excess, 0.0, a - 1) + (1 + alpha) * jnp.minimum(alpha * b, a)
    ceiling = jnp.maximum(a - 1 - 0.3 * jnp.sqrt(a) * alpha / (2 + alpha), 0.3 * high)
    start = jnp.maximum(
        jnp.minimum(excess / (1 + alpha / jnp.maximum(variance, 0.5)), ceiling), low
    )
    (s,), (step, curvature, slope_error) = _iterate(posterior, refine, (start,), steps)

    # With a large α the posterior is wide and flat, and peaks just before the narrow edge of X.
    smooth = jnp.minimum(_smooth_within(s, posterior), jnp.sqrt(a) / 2)
    error = jnp.minimum(_remaining(step, smooth, 2) + slope_error / jnp.abs(curvature), high)
    # Where the density already falls at s, the peak is no further away than 0 is.
    error = jnp.where(step < 0, jnp.minimum(error, s - step), error)
    error = jnp.where((s <= low) & (low > 0), low, error)
    positive = has_peak(a, b, alpha)
    return Root(jnp.where(positive, s, 0.0), jnp.where(positive, error, 0.0)), curvature


def hpd(
    posterior: Posterior, level: Array, peak: Array, curvature: Array, steps: int
) -> tuple[Array, Array, Array]:
    """The ends of the highest-posterior-density interval, and an estimate of their error.

    They leave 1 − level outside, and have equal density unless the lower one is 0.
    """
    outside, floor, scale = 1 - level, posterior.low, width(*posterior.row)
    _, b, alpha = posterior.row
    # ln p rises about linearly in ln(s + offset), so the lower end moves in that variable.
    offset = alpha * jnp.maximum(b - 0.5, 0.05) / (1 + alpha)

    def refine(signals: Signals, points: list[Point]) -> tuple[Signals, Any]:
        (low, high), (left, right) = signals, points
        low_step, high_step = _interval_step(left, right, outside, low + offset, scale)
        from_zero = (peak == 0) | (low + low_step <= floor)
        low_step = jnp.where(from_zero, floor - low, low_step)
        high_step = jnp.where(from_zero, _cubic_step(*_log_survival(right, outside)), high_step)
        low_taken = jnp.minimum(low_step, 0.75 * jnp.maximum(peak - low, 0.0))
        high_taken = jnp.clip(high_step, 0.75 * (peak - high), 0.9 * (posterior.high - high))

        # An end between 0 and the floor cannot be found, and the mass there is left out.
        hidden = (peak > 0) & (posterior.at_zero < right.density)
        error_at_zero = low - floor + hidden * floor * (1 + left.density / right.density)
        error_inside = (
            _remaining(low_step, _smooth_within(low, posterior), 3)
            + (low_step - low_taken)
            + left.error / right.density
        )
        error = (
            jnp.where(from_zero, error_at_zero, error_inside)
            + _remaining(high_step, jnp.minimum(high - peak, scale), 3)
            + jnp.abs(high_step - high_taken)
            + right.error / right.density
        )
        return (jnp.where(from_zero, floor, low + low_taken), high + high_taken), error

    start = _interval_guess(posterior, level, peak, curvature, offset)
    (low, high), error = _iterate(posterior, refine, start, steps)
    return jnp.where(low <= floor, 0.0, low), high, error


def _interval_step(
    left: Point, right: Point, outside: Array, lever: Array, scale: Array
) -> tuple[Array, Array]:
    """Chebyshev's third-order step in u = Δ ln(lever) on the left and d = Δs on the right."""
    gap_u = lever * left.slope
    gap_uu = gap_u + lever**2 * left.curvature
    mass = jnp.maximum(1 - left.survival, 0.0) + right.survival
    mass_u, mass_d = lever * left.density / mass, right.density / mass
    determinant = mass_u * right.slope - gap_u * mass_d

    def solve(gap: Array, excess: Array) -> tuple[Array, Array]:
        """Cancel a gap between the ends' ln p and an excess of ln(mass outside)."""
        u = (gap * mass_d - excess * right.slope) / determinant
        return u, (gap * mass_u - excess * gap_u) / determinant

    excess = log(mass / outside)
    u, d = solve(log(left.density / right.density), excess)
    du, dd = solve(
        (gap_uu * u**2 - right.curvature * d**2) / 2,
        (mass_u * (1 + gap_u) * u**2 - mass_d * right.slope * d**2 - excess**2) / 2,
    )
    # Far from the root the second-order term is no guide.
    size = (u * lever) ** 2 + d**2 + (1e-20 * scale) ** 2
    trust = 1 / (1 + du**2 / (u**2 + size / jnp.maximum(scale, lever) ** 2) + dd**2 / size)
    return lever * expm1(u + trust * du), d + trust * dd


def _interval_guess(
    posterior: Posterior, level: Array, peak: Array, curvature: Array, offset: Array
) -> tuple[Array, Array]:
    """The interval of a gamma law with the peak's curvature and the posterior's skewness."""
    a, b, alpha = posterior.row
    z = jnp.sqrt(2.0) * lax.erf_inv(level)
    variance = a + alpha**2 * b
    half = z / jnp.sqrt(jnp.maximum(-curvature, 1 / variance))
    skew = jnp.maximum(z**2 * (a - alpha**3 * b) / (3 * variance), -half / 2)
    low = peak - half / (1 + skew / half)
    # Close to 0 the density is a power of s + offset: solve y − 1 + exp(−y) = t²/2 roughly.
    t = half / (peak + offset)
    y = t**2 / 2 + t * (1 + 0.3 * t) / (1 + t * (0.633 + 0.3 * t))
    low = jnp.where(low > 0.2 * peak, low, (peak + offset) * jnp.exp(-y) - offset)

    two_sided = (peak > 0) & (low > 0)
    one_sided_high = jnp.maximum(_tail_guess(posterior, 1 - level), 1.5 * peak)
    high = jnp.where(two_sided, peak + half + skew, one_sided_high)
    return jnp.maximum(low * two_sided, posterior.low), jnp.minimum(
        high, (peak + 3 * posterior.high) / 4
    )


def _tail_guess(posterior: Posterior, tail: Array) -> Array:
    """Roughly the signal above which the posterior has probability `tail`."""
    a, b, alpha = posterior.row
    depth = -log(tail)
    # A normal tail is thinner than its exponent alone says; an exponential one is not.
    sigmas = (a - alpha * b) / jnp.sqrt(a + alpha**2 * b)
    thinner = jnp.clip(0.5 + 0.2 * sigmas, 0.0, 1.0) * 0.5 * log(2 + 12 * depth)
    guess = reach(jnp.maximum(depth - thinner, 0.25 * depth), a, b, alpha)
    # Where α is large the right tail is far shorter than the variance suggests.
    peak = jnp.maximum(a - alpha * b, 0.0)
    return jnp.clip(guess, posterior.low, peak + 0.75 * (posterior.high - peak))


def _log_survival(point: Point, tail: Array) -> tuple[Array, Array, Array, Array]:
    """ln(survival/tail), which is nearly a parabola in s, as `_cubic_step` takes it."""
    survival = jnp.maximum(point.survival, 1e-300)
    hazard = point.density / survival
    rate = hazard + point.slope
    return survival / tail, -hazard, rate, rate * (rate + hazard) + point.curvature


def _cubic_step(ratio: Array, slope: Array, second: Array, third: Array) -> Array:
    """The step to the zero of ln(ratio), given its slope and the next derivatives over that slope.

    It goes to the parabola's nearer zero, or twice as far as Newton's if there is none. The cubic
    term then corrects it, by a quarter at most.
    """
    newton = -log(ratio) / slope
    flattening = jnp.sqrt(jnp.maximum(1 + 2 * newton * second, 0.0))
    step = 2 * newton / (1 + flattening)
    cubic = third * step**2 / 6
    return step * (1 - cubic * flattening / (flattening**2 + 4 * cubic**2 + 1e-300))


def _smooth_within(s: Array, posterior: Posterior) -> Array:
    """The distance over which the density near s is smooth; with few counts 0 is singular."""
    a, b, alpha = posterior.row
    to_singularity = s + jnp.where(a + b > 6, alpha * b / (1 + alpha), 1e-30)
    return jnp.minimum(to_singularity, width(a, b, alpha))


def _remaining(step: Array, scale: Array, order: int) -> Array:
    """The error left by the last step of a method of that order."""
    return scale * (jnp.abs(step) / scale) ** order
