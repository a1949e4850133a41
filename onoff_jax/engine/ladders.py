"""The stages that a row climbs for each of the Bayesian results."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import jax.numpy as jnp
from jax import Array

from onoff_jax.engine.block import Block
from onoff_jax.engine.rows import Floats
from onoff_jax.engine.stage import Kernel, Stage
from onoff_jax.errors import InputError
from onoff_jax.kernels import density, regimes, significance
from onoff_jax.status import MAX_ALPHA, Status


@dataclass(frozen=True)
class Model:
    """The prior on the signal, and the relative error on alpha."""

    prior: str = "jeffreys"
    alpha_sigma: float = 0.0

    def __post_init__(self) -> None:
        regimes.shape_offset(self.prior)
        if not isinstance(self.alpha_sigma, Real) or not 0 <= self.alpha_sigma <= 1:
            raise InputError(
                "give alpha_sigma as a relative error from 0 to 1, such as 0.05, "
                f"not {self.alpha_sigma!r}"
            )

    def measurement(self, block: Block, columns: list[Floats]) -> list[Floats]:
        """n_on, and the n_off and alpha that give the background's mean and variance."""
        n_on, n_off, alpha = columns[:3]
        if not self.alpha_sigma:
            return [n_on, n_off, alpha]
        widening = 1 + self.alpha_sigma**2 * n_off
        block.reject(alpha * widening > MAX_ALPHA, Status.ALPHA_OUT_OF_RANGE)
        return [n_on, n_off / widening, alpha * widening]

    def shapes(self, block: Block, columns: list[Floats]) -> list[Floats]:
        """The columns with the posterior's a, b and α in place of the measurement."""
        n_on, n_off, alpha = self.measurement(block, columns)
        offset = regimes.shape_offset(self.prior)
        return [n_on + offset, n_off + offset, alpha, *columns[3:]]


def _log_bayes_factor(n_on: Array, n_off: Array, alpha: Array) -> tuple[Array, ...]:
    log_b01 = significance.log_bayes_factor(n_on, n_off, alpha)
    return log_b01, jnp.isfinite(log_b01)


def _li_ma(n_on: Array, n_off: Array, alpha: Array) -> tuple[Array, ...]:
    value = significance.li_ma(n_on, n_off, alpha)
    return value, jnp.isfinite(value)


def _significances(n_on: Array, n_off: Array, alpha: Array, *widened: Array) -> tuple[Array, ...]:
    log_b01, sound = _log_bayes_factor(n_on, *widened)
    li_ma, finite = _li_ma(n_on, n_off, alpha)
    return log_b01, significance.bayes_z(log_b01), li_ma, sound & finite


LOG_BAYES_FACTOR = (Stage(_log_bayes_factor, tile=264),)
LI_MA = (Stage(_li_ma, tile=1024),)
SIGNIFICANCES = (Stage(_significances, tile=264),)
"""ln B01, the z-value and Li & Ma, from a row and the n_off and alpha of its `Model`."""
LOG_DENSITY = tuple(Stage(density.log_density, (nodes,)) for nodes in density.NODES)

# Few rows need these. The last resorts take them one by one, which saves much compiling.
_TILES = {regimes.FEW_FINE: 40, regimes.MANY_FINE: 40, regimes.FEW_LAST: 1, regimes.MANY_LAST: 1}


def stage(task: Kernel, regime: regimes.Regime) -> Stage:
    """One of the functions in `kernels.regimes`, in one regime."""
    return Stage(task, (regime,), tile=_TILES.get(regime, 136), suits=regime.suits)


@lru_cache
def posterior(task: Kernel, level: float = 0.0) -> tuple[Stage, ...]:
    """The stages for such a function, up to that level."""
    # This regime saves only the steps to the mode and the interval.
    same = {} if task is regimes.summary else {regimes.FEW_FALLING: regimes.FEW}
    distinct = dict.fromkeys(same.get(each, each) for each in regimes.ladder(level))
    return tuple(stage(task, regime) for regime in distinct)
