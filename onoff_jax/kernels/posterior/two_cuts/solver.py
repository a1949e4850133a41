"""What the posterior with two cuts gives: its summary, quantiles, density and grid."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from onoff_jax.kernels.declaration import Solved
from onoff_jax.kernels.numerics.brackets import Root, Trial, root
from onoff_jax.kernels.numerics.nodes import column
from onoff_jax.kernels.numerics.special import log, log1p, rsqrt
from onoff_jax.kernels.posterior.shape import Law, tolerance
from onoff_jax.kernels.posterior.two_cuts.integrals import Quadrature
from onoff_jax.kernels.posterior.two_cuts.ratio import Ratio, rule_error

_CLOSE = 1e-5
"""A step of Newton's method from so small a miss leaves about its square."""
_RESOLUTION = 1e-9
"""In standard deviations."""
_TINY = 1e-300
_KNOTS = np.array([NormalDist().cdf(z) for z in np.linspace(-4.5, 4.5, 25)])
"""A grid's points are even in ln d between these quantiles."""


@dataclass(frozen=True)
class CutSolver:
    """The quadrature with some number of nodes. Its tasks take the odds at the second cut first."""

    nodes: int
    tile: int

    def summary(self, last: Array, law: Law, hpd: Array, limit: Array) -> Solved:
        """The mode, the HPD interval's ends and the upper limit."""
        posterior = self._posterior(last, law)
        levels = jnp.stack(jnp.broadcast_arrays(hpd, limit, law.a)[:2])
        (one_sided, upper), _, errors = _quantile(posterior, levels, 1 - levels)
        peak, peak_error = _mode(posterior, law.has_peak)
        low, high, error = _interval(posterior, hpd, peak, one_sided)
        error = jnp.maximum(jnp.maximum(error, peak_error), errors.max(axis=0))
        return Solved((peak, low, high, upper), _accurate(law, error))

    def quantile(self, last: Array, law: Law, q: Array) -> Solved:
        """The signal below which the posterior has probability q, for q from 0 to 1."""
        end = (q == 0) | (q == 1)
        level = jnp.where(end, 0.5, q)
        value, _, error = _quantile(self._posterior(last, law), level, 1 - level)
        value = jnp.where(q == 0, 0.0, jnp.where(q == 1, jnp.inf, value))
        return Solved((value,), _accurate(law, error) | end)

    def cdf(self, last: Array, law: Law, d: Array) -> Solved:
        """The posterior probability of a signal below d."""
        posterior = self._posterior(last, law)
        low, high = posterior.support
        inside = (d > low) & (d < high)
        point = posterior.at(jnp.where(inside, d, posterior.mean))
        value = jnp.where(inside, jnp.clip(point.below, 0.0, 1.0), jnp.where(d < high, 0.0, 1.0))
        return Solved((value,), _accurate(law, point.error))

    def log_density(self, last: Array, law: Law, d: Array) -> Solved:
        """ln p(d)."""
        posterior, inside = self._posterior(last, law), (d > 0) & (d < jnp.inf)
        value, error = posterior.log_density(jnp.where(inside, d, posterior.mean))
        outside = jnp.where(d == 0, posterior.log_density_at_zero, -jnp.inf)
        converged = _accurate(law, error) & jnp.isfinite(value)
        return Solved((jnp.where(inside, value, outside),), converged)

    def grid(self, points: int, last: Array, law: Law) -> Solved:
        """Signals and ln p, on a first axis."""
        posterior, levels = self._posterior(last, law), column(_KNOTS, law.a)
        knots, _, misses = _quantile(posterior, jnp.asarray(levels), jnp.asarray(1 - levels))
        place = np.linspace(0, len(_KNOTS) - 1, points)
        index = np.minimum(place.astype(int), len(_KNOTS) - 2)
        start, stop = knots[index], knots[index + 1]
        signal = start * jnp.exp(column(place - index, law.a) * log1p((stop - start) / start))
        logpdf, errors = posterior.log_density(signal)
        error = jnp.maximum(errors.max(axis=0), misses.max(axis=0))
        return Solved((signal, logpdf), _accurate(law, error))

    def log_hazard(self, ratio: Ratio) -> Solved:
        """ln of the density of v at 0, over its integral between the cuts."""
        _, terms = ratio.terms(self.nodes, *ratio.window())
        value = -ratio.fall(ratio.cuts[0]) - log(terms.sum(axis=0))
        return Solved((value,), rule_error(terms) < 1e-10)

    def _posterior(self, last: Array, law: Law) -> Quadrature:
        return Quadrature.of(self.nodes, Ratio(*jnp.broadcast_arrays(*law[:3], last)))


CUT_SOLVERS = CutSolver(48, tile=8), CutSolver(256, tile=4)
"""Enough nodes for most rows, and enough for all."""


def _accurate(law: Law, error: Array) -> Array:
    """The promise is a hundred times the plain posterior's, so this leaves a factor of ten."""
    return error < 10 * tolerance(law.a, law.b)


def _guess(posterior: Quadrature, below: Array, above: Array) -> Array:
    """A quantile of the gamma law with the same mean and variance, after Wilson & Hilferty."""
    z = math.sqrt(2) * lax.erf_inv(jnp.clip(below - above, -1 + 1e-15, 1 - 1e-15))
    third = posterior.deviation / (3 * posterior.mean)
    return posterior.mean * jnp.maximum(1 - third**2 + z * third, 0.1) ** 3


def _quantile(
    posterior: Quadrature,
    below: Array,
    above: Array,
    start: Array | None = None,
    wanted: Array | bool = True,
) -> Root:
    """The signal with these probabilities on its two sides."""

    def attempt(d: Array, _: Array) -> Trial:
        point = posterior.at(d)
        lower, upper = jnp.maximum(point.below, _TINY), jnp.maximum(point.above, _TINY)
        miss = log(lower / below) - log(upper / above)
        return Trial(miss, point.density / (lower * upper), jnp.abs(miss) < _CLOSE, point.error)

    start = _guess(posterior, below, above) if start is None else start
    # Where the density is singular at 0, a small quantile needs digits of its own.
    resolution = _RESOLUTION * posterior.deviation * below**2
    return root(attempt, start, *posterior.support, resolution, wanted=wanted)


def _mode(posterior: Quadrature, has_peak: Array) -> tuple[Array, Array]:
    """The mode and its error. The second cut can move a peak to 0, but never from there."""
    low, high = posterior.support
    resolution = _RESOLUTION * posterior.deviation

    def attempt(d: Array, _: Array) -> Trial:
        def slope_at(d: Array) -> tuple[Array, Array]:
            point = posterior.at(d)
            return point.slope, point.error

        slope, curvature, error = jax.jvp(slope_at, (d,), (jnp.ones_like(d),), has_aux=True)
        close = jnp.abs(slope) < -curvature * _CLOSE * jnp.minimum(d, rsqrt(jnp.abs(curvature)))
        # Where the density underflows, its slope says nothing.
        outside = jnp.abs(slope) < _TINY**0.5
        fall = jnp.where(outside & ~close, d - posterior.mean, -slope)
        return Trial(fall, -curvature, close, error)

    low = jnp.maximum(low, resolution)
    found = root(attempt, posterior.mean, low, high, resolution, wanted=has_peak)
    return jnp.where(has_peak & (found.x > 2 * resolution), found.x, 0.0), found.error


def _interval(
    posterior: Quadrature, level: Array, peak: Array, one_sided: Array
) -> tuple[Array, Array, Array]:
    """The ends of the HPD interval, and their error. Each lower end fixes an upper one."""
    outside, resolution = 1 - level, _RESOLUTION * posterior.deviation
    two_sided = (peak > 0) & (posterior.log_density_at_zero < log(posterior.at(one_sided).density))

    def attempt(low: Array, guess: Array) -> Trial:
        left = posterior.at(low)
        above = jnp.maximum(outside - left.below, 1e-4 * outside)
        high, _, error = _quantile(posterior, 1 - above, above, guess, two_sided)
        right = posterior.at(high)
        ratio = left.density / right.density
        imbalance = jnp.where(left.below < outside, log(ratio), jnp.inf)
        slope, close = left.slope - right.slope * ratio, jnp.abs(imbalance) < _CLOSE / 10
        return Trial(imbalance, slope, close, jnp.maximum(error, left.error), high, ratio)

    start = _guess(posterior, outside / 3, 1 - outside / 3)
    least = jnp.maximum(posterior.support[0], resolution)
    low, high, error = root(
        attempt, start, least, peak, resolution, follower=one_sided, wanted=two_sided
    )
    low = jnp.where(two_sided & (low > 2 * resolution), low, 0.0)
    return low, jnp.where(two_sided, high, one_sided), error
