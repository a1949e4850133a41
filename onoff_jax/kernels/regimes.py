"""The posterior's two methods at their several resolutions, and what each gives for a row.

Every result comes with a last array that says whether it is within the promised accuracy. A row
that fails moves on to the next regime, so the rules for choosing one affect only the speed.
Functions here take the shapes a and b of the two gamma laws in place of the counts.
"""

from dataclasses import dataclass, replace

import jax.numpy as jnp
from jax import Array

from onoff_jax.errors import InputError
from onoff_jax.kernels import roots
from onoff_jax.kernels.few_counts import FewCounts
from onoff_jax.kernels.many_counts import ManyCounts
from onoff_jax.kernels.shape import Posterior, Values, tolerance, width


def shape_offset(prior: str) -> float:
    """What a prior adds to the counts to give the shapes."""
    if prior not in ("jeffreys", "flat"):
        raise InputError(f"the prior must be 'jeffreys' or 'flat', not {prior!r}")
    return 0.5 if prior == "jeffreys" else 1.0


@dataclass(frozen=True)
class Regime:
    """A method, and how many steps the root finders take with it."""

    method: FewCounts | ManyCounts
    mode_steps: int
    """0 for a regime that takes only posteriors which fall from s = 0."""
    quantile_steps: int
    hpd_steps: int

    def suits(self, a: Values, b: Values, alpha: Values) -> Values:
        """Whether the regime is worth trying."""
        suited = self.method.covers(a, b, alpha)
        return suited if self.mode_steps else suited & ~roots.has_peak(a, b, alpha)


_COARSE = FewCounts(
    max_on=12,
    max_background=8,
    step=0.38,
    nodes=32,
    first=0.6,
    head=8,
    beta_nodes=0,
    error=6e-11,
    grid_power=3,
    grid_terms=48,
)
_FINE = FewCounts(
    max_on=108,
    max_background=40,
    step=0.27,
    nodes=130,
    first=0.1,
    head=10,
    beta_nodes=40,
    error=1e-14,
    grid_power=6,
    grid_terms=0,
)
FEW = Regime(_COARSE, mode_steps=3, quantile_steps=2, hpd_steps=3)
FEW_FALLING = replace(FEW, mode_steps=0, hpd_steps=2)
FEW_FINE = Regime(_FINE, mode_steps=4, quantile_steps=4, hpd_steps=6)
FEW_LAST = Regime(_FINE, mode_steps=24, quantile_steps=12, hpd_steps=24)
# With no counts the density is singular at 0, and a grid must start far closer to it.
FEW_FAINT = replace(FEW, method=replace(_COARSE, max_on=0, nodes=76, grid_power=6))
# For grids whose series would need too many terms.
FEW_POINTWISE = replace(FEW, method=replace(_COARSE, grid_terms=0))

MANY_FALLING = Regime(ManyCounts(depth=23, slope_terms=16, survival_terms=36, steps=10), 0, 2, 2)
MANY = Regime(ManyCounts(depth=23, slope_terms=24, survival_terms=60, steps=20), 2, 2, 3)
MANY_DEEP = Regime(ManyCounts(depth=31, slope_terms=26, survival_terms=64, steps=20), 3, 3, 4)
MANY_FINE = Regime(ManyCounts(depth=33, slope_terms=56, survival_terms=80, steps=96), 4, 4, 5)
MANY_LAST = Regime(ManyCounts(depth=34, slope_terms=160, survival_terms=192, nodes=96), 12, 12, 16)
GRID_LADDER = (FEW, FEW_FAINT, MANY_FALLING, MANY, FEW_POINTWISE, MANY_FINE, FEW_LAST, MANY_LAST)


def ladder(level: float = 0.0) -> tuple[Regime, ...]:
    """The regimes in the order to try them, given the highest level that is asked for."""
    usual = (MANY_FALLING, FEW, MANY) if level <= 0.995 else (FEW, MANY_DEEP)
    return FEW_FALLING, *usual, FEW_FINE, FEW_LAST, MANY_FINE, MANY_LAST


def _within(error: Array, posterior: Posterior, level: Array | float = 0.0) -> Array:
    a, b, alpha = posterior.row
    # The 68% interval is at least half of `width`, which leaves a factor of two in hand.
    return posterior.sound & (error < tolerance(a, b, level) * width(a, b, alpha) / 4)


def summary(
    regime: Regime, a: Array, b: Array, alpha: Array, hpd: Array, limit: Array
) -> tuple[Array, ...]:
    """The mode, the HPD interval's ends and the upper limit."""
    posterior = regime.method(a, b, alpha)
    if regime.mode_steps:
        mode, curvature = roots.mode(posterior, regime.mode_steps)
        low, high, error = roots.hpd(posterior, hpd, mode.value, curvature, regime.hpd_steps)
    else:
        low = jnp.zeros_like(a)
        mode, (high, error) = roots.Root(low, low), roots.quantile(posterior, hpd, regime.hpd_steps)
    upper = roots.quantile(posterior, limit, regime.quantile_steps)
    good = (
        _within(mode.error, posterior)
        & _within(error, posterior, hpd)
        & _within(upper.error, posterior, limit)
    )
    return mode.value, low, high, upper.value, good


def grid(regime: Regime, a: Array, b: Array, alpha: Array, points: int = 0) -> tuple[Array, ...]:
    """The fields of the posterior's `Grid`."""
    posterior = regime.method(a, b, alpha)
    *values, resolved = posterior.grid(points)
    return *values, posterior.sound & resolved


def quantile(regime: Regime, a: Array, b: Array, alpha: Array, q: Array) -> tuple[Array, ...]:
    """The signal below which the posterior has probability q, for q from 0 to 1."""
    posterior = regime.method(a, b, alpha)
    end = (q == 0) | (q == 1)
    root = roots.quantile(posterior, jnp.where(end, 0.5, q), regime.quantile_steps + 1)
    # Past the levels of the promise, the error may grow as the tail shrinks.
    leeway = jnp.minimum(jnp.minimum(q / 0.01, (1 - q) / 1e-7), 1.0)
    value = jnp.where(end, jnp.where(q == 0, 0.0, jnp.inf), root.value)
    return value, end | _within(root.error * leeway, posterior, q)


def cdf(regime: Regime, a: Array, b: Array, alpha: Array, s: Array) -> tuple[Array, ...]:
    """The posterior probability of a signal below s."""
    posterior = regime.method(a, b, alpha)
    within = jnp.clip(s, posterior.low, posterior.high)
    point = posterior.point(within, posterior.sums(within))
    below = jnp.clip(1 - point.survival, 0.0, 1.0)
    # Between 0 and the method's reach, a straight line is wrong by less than its own rise.
    hidden = (s > 0) & (s < posterior.low)
    value = jnp.where(hidden, below * s / posterior.low, below)
    value = jnp.where(s <= 0, 0.0, jnp.where(s > posterior.high, 1.0, value))
    return value, posterior.sound & ~(hidden & (below > tolerance(a, b)))
