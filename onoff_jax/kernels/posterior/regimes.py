"""The posterior's three methods at their resolutions, the rows that suit each, and what each gives.

Every result is judged by its own error estimate, and a row that fails goes on to the next regime.
So the rules for choosing one affect only the speed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Solved
from onoff_jax.kernels.posterior import gamma, roots
from onoff_jax.kernels.posterior.contour import Contour
from onoff_jax.kernels.posterior.expansion import Expansion
from onoff_jax.kernels.posterior.few_counts import FewCounts
from onoff_jax.kernels.posterior.roots import Steps
from onoff_jax.kernels.posterior.shape import Law, Method, tolerance

EXPANSION = Expansion(order=15)
CONTOUR = Contour(nodes=18, length=7.6)
FINE_CONTOUR = Contour(nodes=32, length=8.3)
FEW_COUNTS = FewCounts(max_on=32, per_octave=2, octaves=11, runs=2, first=0.06, error=3e-11)
FINE_FEW_COUNTS = FewCounts(max_on=32, per_octave=3, octaves=8, runs=7, first=0.02, error=3e-14)
FEWEST_COUNTS = replace(FEW_COUNTS, max_on=12, octaves=9, first=0.12)


def expands(law: Law) -> Array:
    """Whether the expansion is likely to converge.

    With few off counts, the signal must lie well beyond the turning point at a α/(1 + α).
    """
    a, b, alpha, _ = law
    beyond = a / (1 + alpha) - alpha * b
    margin = 4 * jnp.sqrt(a) * jnp.minimum(2 * alpha, 1) + 4 * alpha
    return (a > 10) & ((b > 13) | (beyond > margin))


def many_on(law: Law) -> Array:
    """Whether there are enough on counts for the contour."""
    return ~FEW_COUNTS.covers(law)


@dataclass(frozen=True)
class Solver:
    """A method, and the steps that the root finders take with it."""

    name: str
    method: Method
    covers: Callable[[Law], Array]
    quantile_steps: Steps
    mode_steps: Steps | None = None
    """None for a solver that takes only posteriors which fall from s = 0."""
    hpd_steps: Steps | None = None
    tile: int = 136
    rough: "Solver | None" = None
    """A cheap one whose results are the guesses, where each step is costly."""

    @property
    def is_shortcut(self) -> bool:
        """Whether it takes a fixed few steps, and leaves the hard rows to a finer solver."""
        return self.quantile_steps.fixed

    def suits(self, law: Law, *_: Array) -> Array:
        """Whether it is worth trying."""
        return self.covers(law) if self.mode_steps else self.covers(law) & ~law.has_peak

    def summary(self, law: Law, hpd: Array, limit: Array) -> Solved:
        """The mode, the HPD interval's ends and the upper limit."""
        posterior = self.method(law)
        if not (self.mode_steps and self.hpd_steps):
            levels = jnp.stack(jnp.broadcast_arrays(jnp.atleast_1d(hpd), limit))
            (high, upper), converged = roots.quantile(posterior, levels, self.quantile_steps)
            zero = jnp.zeros_like(high)
            return Solved((zero, zero, high, upper), converged[0] & converged[1])
        guesses = self.rough.summary(law, hpd, limit).values if self.rough else (None,) * 4
        peak = roots.mode(posterior, self.mode_steps, guesses[0])
        low, high, found = roots.hpd(posterior, hpd, peak, self.hpd_steps, *guesses[1:3])
        upper, converged = roots.quantile(posterior, limit, self.quantile_steps, guesses[3])
        return Solved((peak.signal, low, high, upper), peak.converged & found & converged)

    def quantile(self, law: Law, q: Array) -> Solved:
        """The signal below which the posterior has probability q, for q from 0 to 1."""
        end = (q == 0) | (q == 1)
        # Without the guesses of `rough`, and at any level, it takes more steps.
        most, fixed = self.quantile_steps
        steps = Steps(most + (3 if self.rough else 1), fixed)
        value, converged = roots.quantile(self.method(law), jnp.where(end, 0.5, q), steps)
        return Solved((jnp.where(q == 0, 0.0, jnp.where(q == 1, jnp.inf, value)),), converged | end)

    def cdf(self, law: Law, s: Array) -> Solved:
        """The posterior probability of a signal below s."""
        posterior, allowed = self.method(law), tolerance(law.a, law.b)
        point = posterior.at(jnp.clip(s, posterior.low, posterior.high))
        below = jnp.clip(1 - point.survival, 0.0, 1.0)
        # Between 0 and the method's reach, a straight line is wrong by less than its own rise.
        hidden = (s > 0) & (s < posterior.low)
        value = jnp.where(hidden, below * s / jnp.where(hidden, posterior.low, 1.0), below)
        value = jnp.where(s <= 0, 0.0, jnp.where(s > posterior.high, 1.0, value))
        converged = (point.error < allowed / 8) & ~(hidden & (below > allowed))
        return Solved((value,), converged | (s <= 0))


_TWO, _THREE, _ANY = Steps(2), Steps(3), Steps(32, fixed=False)
_ROUGH = Solver("short expansion", Expansion(order=7), many_on, Steps(4), _TWO, _THREE)

SOLVERS = (
    Solver("expansion, falling", EXPANSION, expands, _TWO),
    Solver("expansion", EXPANSION, expands, _TWO, _TWO, _THREE),
    Solver("few counts, falling", FEWEST_COUNTS, FEWEST_COUNTS.covers, _TWO),
    Solver("few counts", FEW_COUNTS, FEW_COUNTS.covers, _TWO, _THREE, _THREE),
    Solver("few counts, fine", FINE_FEW_COUNTS, FEW_COUNTS.covers, _ANY, _ANY, _ANY, tile=24),
    Solver("contour", CONTOUR, many_on, Steps(1), _TWO, _TWO, tile=40, rough=_ROUGH),
    Solver("contour, fine", FINE_CONTOUR, many_on, _ANY, _ANY, _ANY, tile=16),
)
"""In the order to try them."""

KNOWN_SOLVERS = (
    Solver("gamma, falling", gamma.closed_form, gamma.covers, _TWO),
    Solver("gamma", gamma.closed_form, gamma.covers, _TWO, Steps(1), _THREE),
    Solver("gamma, any steps", gamma.closed_form, gamma.covers, _ANY, Steps(1), _ANY, tile=24),
)
"""Those for a known background."""
