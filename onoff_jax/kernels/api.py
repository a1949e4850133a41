"""The kernels for users' own JAX programs: they broadcast, and choose their own regime."""

from collections.abc import Callable
from functools import partial, wraps
from typing import NamedTuple, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from onoff_jax.errors import InputError
from onoff_jax.kernels import density, regimes, significance
from onoff_jax.kernels.regimes import Regime
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.status import MAX_ALPHA, MAX_COUNT, MAX_LEVEL, MIN_ALPHA, MIN_LEVEL

P = ParamSpec("P")
T = TypeVar("T")

_LADDER = (regimes.FEW_LAST, regimes.MANY_FINE, regimes.MANY_LAST)


class Summary(NamedTuple):
    """The posterior's peak, its highest-density interval and an upper limit."""

    mode: Array
    hpd_low: Array
    hpd_high: Array
    upper_limit: Array


def _kernel(function: Callable[P, T]) -> Callable[P, T]:
    """Compile a function, and refuse to run it on inputs that JAX has rounded to 32 bits."""
    compiled = jax.jit(function, static_argnames=["prior"] * ("prior" in function.__annotations__))

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if not jax.enable_x64.value:
            raise InputError(
                "the kernels need 64-bit floats: call jax.config.update('jax_enable_x64', True) "
                "first, or use the functions of onoff_jax itself"
            )
        with kernel_settings():
            result: T = compiled(*args, **kwargs)
        return result

    return checked


def _rows(*arguments: ArrayLike) -> tuple[Array, list[Array]]:
    """Which rows are in the domain, and the broadcast arguments with stand-ins for the rest."""
    n_on, n_off, alpha, *others = jnp.broadcast_arrays(
        *(jnp.asarray(argument, jnp.float64) for argument in arguments)
    )
    counted = (jnp.minimum(n_on, n_off) >= 0) & (jnp.maximum(n_on, n_off) <= MAX_COUNT)
    good = counted & (alpha >= MIN_ALPHA) & (alpha <= MAX_ALPHA)
    return good, [jnp.where(good, x, 1.0) for x in (n_on, n_off, alpha)] + others


def _climb(
    task: Callable[..., tuple[Array, ...]], prior: str, good: Array, rows: list[Array]
) -> list[Array]:
    """Each row's result from the first regime that vouches for it, and NaN if none does."""
    offset = regimes.shape_offset(prior)
    a, b, alpha, *others = (x.ravel() for x in rows)
    a, b = a + offset, b + offset

    def attempt(regime: Regime, state: tuple[Array, ...]) -> tuple[Array, ...]:
        *values, pending = state
        *fresh, sound = task(regime, a, b, alpha, *others)
        taken = pending & sound & regime.suits(a, b, alpha)
        return *jax.tree.map(partial(jnp.where, taken), fresh, values), pending & ~taken

    outputs = jax.eval_shape(partial(task, _LADDER[0]), a, b, alpha, *others)[:-1]
    state = (*(jnp.full_like(a, jnp.nan) for _ in outputs), good.ravel())
    for regime in _LADDER:
        wanted = jnp.any(state[-1] & regime.suits(a, b, alpha))
        state = lax.cond(wanted, partial(attempt, regime), lambda same: same, state)
    return [value.reshape(good.shape) for value in state[:-1]]


@_kernel
def log_bayes_factor(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike) -> Array:
    """ln B01, the log odds of background alone over a signal. Differentiable."""
    good, rows = _rows(n_on, n_off, alpha)
    return jnp.where(good, significance.log_bayes_factor(*rows), jnp.nan)


@_kernel
def bayes_z(log_b01: ArrayLike) -> Array:
    """The Bayesian z-value √2 erfinv(1 − B01), and 0 where B01 ≥ 1."""
    return significance.bayes_z(jnp.asarray(log_b01, jnp.float64))


@_kernel
def li_ma(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike) -> Array:
    """The significance of Li & Ma (1983), with the sign of the excess."""
    good, rows = _rows(n_on, n_off, alpha)
    return jnp.where(good, significance.li_ma(*rows), jnp.nan)


@_kernel
def posterior_logpdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    prior: str = "jeffreys",
) -> Array:
    """The log posterior density of the signal. Differentiable for signal > 0."""
    good, (n, m, ratio, s) = _rows(n_on, n_off, alpha, signal)
    offset = regimes.shape_offset(prior)
    value, sound = density.log_density(density.NODES[-1], n + offset, m + offset, ratio, s)
    return jnp.where(good & sound, value, jnp.nan)


@_kernel
def posterior_cdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    prior: str = "jeffreys",
) -> Array:
    """The posterior probability that the signal is below the given one."""
    good, rows = _rows(n_on, n_off, alpha, signal)
    return _climb(regimes.cdf, prior, good & ~jnp.isnan(rows[3]), rows)[0]


@_kernel
def posterior_quantile(
    q: ArrayLike, n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, prior: str = "jeffreys"
) -> Array:
    """The signal below which the posterior has probability q."""
    good, rows = _rows(n_on, n_off, alpha, q)
    return _climb(regimes.quantile, prior, good & (rows[3] >= 0) & (rows[3] <= 1), rows)[0]


@_kernel
def posterior_summary(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    hpd: ArrayLike = 0.68,
    upper_limit: ArrayLike = 0.99,
    prior: str = "jeffreys",
) -> Summary:
    """The mode, the HPD interval and the upper limit, from one pass."""
    good, rows = _rows(n_on, n_off, alpha, hpd, upper_limit)
    good &= (jnp.minimum(*rows[3:]) >= MIN_LEVEL) & (jnp.maximum(*rows[3:]) <= MAX_LEVEL)
    return Summary(*_climb(regimes.summary, prior, good, rows))
