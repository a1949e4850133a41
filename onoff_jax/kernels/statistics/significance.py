"""How strongly a measurement speaks against background alone."""

import math

import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.declaration import Input, Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.beta import split_deviance
from onoff_jax.kernels.numerics.complex import arctan2
from onoff_jax.kernels.numerics.nodes import stored
from onoff_jax.kernels.numerics.quick_beta import quick_tail
from onoff_jax.kernels.numerics.special import fitted, jit, normal_tail_quantile, rsqrt
from onoff_jax.kernels.statistics.inputs import MEASUREMENT, UNCERTAIN_MEASUREMENT, effective


def log_bayes_factor(n_on: Array, n_off: Array, alpha: Array, alpha_sigma: Array) -> Array:
    """ln B01 (Knoetig 2014): the log odds of background alone over a signal.

    With N = n_on + n_off, and f and Z from the beta tail at a = n_on + ½, b = n_off + ½,
    the paper's ratio of hypergeometric terms is

        B01 = (2/√π) arctan(1/√α) · (1 + α)/√α · Γ(N + ½)/Γ(N + 1) · f/Z.

    An error on α changes all but the arctangent. That constant is fixed at zero counts, where the
    effective α is the stated one.
    """
    angle = arctan2(jnp.ones_like(alpha), jnp.sqrt(alpha))
    return log_odds(angle, *effective(n_on, n_off, alpha, alpha_sigma))


def log_odds(angle: Array | float, n_on: Array, n_off: Array, alpha: Array) -> Array:
    """ln B01, with a given angle in place of the arctangent."""
    total = n_on + n_off
    log_b01 = quick_tail(n_on + 0.5, n_off + 0.5, alpha).log_hazard(factor(angle, total, alpha))
    return even_without_counts(log_b01, total)


def factor(angle: Array | float, total: Array, alpha: Array) -> Array:
    """B01 over f/Z."""
    inverse = 1 / (total + 1)
    gammas = jnp.sqrt(inverse) * fitted(_gamma_ratio, inverse, 1.0, 22)
    return 2 / math.sqrt(math.pi) * angle * (1 + alpha) * rsqrt(alpha) * gammas


def even_without_counts(log_b01: Array, total: Array) -> Array:
    """The constant is chosen so that no counts give B01 = 1; rounding should not tip that."""
    return log_b01 - lax.stop_gradient(jnp.where(total == 0, log_b01, 0.0))


def _gamma_ratio(inverse: float) -> float:
    """√(N + 1) Γ(N + ½)/Γ(N + 1), at N + 1 = 1/inverse."""
    return math.exp(math.lgamma(1 / inverse - 0.5) - math.lgamma(1 / inverse)) / math.sqrt(inverse)


@jit
def bayes_z(log_b01: Array) -> Array:
    """The Bayesian z-value √2 erfinv(1 − B01), and 0 where B01 ≥ 1."""
    favoured = log_b01 >= 0
    z = normal_tail_quantile(jnp.where(favoured, -1.0, log_b01) - math.log(2))
    return jnp.where(favoured, 0.0, z)


def li_ma(n_on: Array, n_off: Array, alpha: Array) -> Array:
    """Li & Ma (1983), eq. 17, with the sign of the excess."""
    root = jnp.sqrt(2 * jnp.maximum(split_deviance(n_on, n_off, alpha), 0.0))
    return jnp.where(n_on < alpha * n_off, -root, root)


def _bayes_factor(n_on: Array, n_off: Array, alpha: Array, alpha_sigma: Array) -> Solved:
    return with_z(log_bayes_factor(n_on, n_off, alpha, alpha_sigma))


def with_z(log_b01: Array) -> Solved:
    """ln B01 and its z-value."""
    log_b01 = stored(log_b01)
    return Solved((log_b01, bayes_z(log_b01)), jnp.isfinite(log_b01))


def _excess(n_on: Array, n_off: Array, alpha: Array) -> Solved:
    value = stored(li_ma(n_on, n_off, alpha))
    return Solved((n_on - alpha * n_off, value), jnp.isfinite(value))


ALPHA_SHIFT = Input("alpha_shift", -0.99, 100, 0.0, option=True)


def shifted(
    n_on: Array, n_off: Array, alpha: Array, alpha_shift: Array, *others: Array
) -> tuple[Array, ...]:
    """The measurement with α higher by that part (Vianello 2018, eq. 7)."""
    return n_on, n_off, alpha * (1 + alpha_shift), *others


BAYES_FACTOR = Statistic(
    "Bayes factor",
    UNCERTAIN_MEASUREMENT,
    (
        Output("log_b01", "ln of the odds of background alone over a signal (Jeffreys prior)"),
        Output("bayes_z", "sqrt(2) erfinv(1 - B01), and 0 where B01 > 1 (Jeffreys prior)"),
    ),
    (Regime(_bayes_factor, tile=1024),),
)

EXCESS = Statistic(
    "excess",
    (*MEASUREMENT, ALPHA_SHIFT),
    (
        Output("excess", "n_on - alpha n_off{over_share}", in_counts=True),
        Output(
            "li_ma",
            "significance of Li & Ma (1983), eq. 17, with the sign of the excess{without_error}",
        ),
    ),
    (Regime(_excess, tile=1024),),
    shifted,
)
