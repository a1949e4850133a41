"""The Bayesian analysis of host arrays.

Arguments broadcast, in any shape and dtype. `alpha` is on exposure over off exposure, and
`alpha_sigma` a relative error on it. `prior` is "jeffreys" or "flat", and `device` is "auto", "cpu"
or "gpu". A bad row gives NaN, and one `BadRowsWarning` names the first.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine import grids, ladders, sampling
from onoff_jax.engine.block import Block
from onoff_jax.engine.ladders import Model
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.result import Result
from onoff_jax.engine.rows import Floats, Rows, check_count, warn_of_bad_rows
from onoff_jax.engine.runner import Work, compute
from onoff_jax.engine.stage import Stage
from onoff_jax.errors import InputError
from onoff_jax.kernels import regimes
from onoff_jax.status import Status

_DRAWS_AT_ONCE = 2**15


def analyze(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    hpd: float = 0.68,
    upper_limit: float = 0.99,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Result:
    """The Bayes factor, z-value, mode, HPD interval and upper limit, with Li & Ma beside them.

    `hpd` is the probability inside the interval, and `upper_limit` that below the limit.
    `prior` applies to the mode and the bounds; the Bayes factor is always Jeffreys'.
    """
    analysis = Analysis(hpd, upper_limit, prior, alpha_sigma, device=device)
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha)
    columns = analysis.run(rows)
    warn_of_bad_rows(columns["status"])
    on, off, ratio = (array.astype(np.float64) for array in rows.arrays)
    settings = {"hpd": hpd, "upper_limit": upper_limit, "prior": prior, "alpha_sigma": alpha_sigma}
    return Result(on, off, ratio, **columns, settings=settings)


def log_bayes_factor(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """ln B01, the log odds of background alone over a signal (Knoetig 2014)."""
    model = Model(alpha_sigma=alpha_sigma)

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        block.solve(ladders.LOG_BAYES_FACTOR, model.measurement(block, columns), outputs)

    return compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [0], device)[0]


def _of_posterior(ladder: Sequence[Stage], model: Model) -> Work:
    return lambda block, columns, out: block.solve(ladder, model.shapes(block, columns), out)


def posterior_logpdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """The log posterior density of the signal: −inf below 0, and its limit at 0."""
    work = _of_posterior(ladders.LOG_DENSITY, Model(prior, alpha_sigma))
    return compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha, signal=signal), [0], device)[0]


def posterior_cdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """The posterior probability that the signal is below the given one."""
    work = _of_posterior(ladders.posterior(regimes.cdf), Model(prior, alpha_sigma))
    return compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha, signal=signal), [0], device)[0]


def posterior_quantile(
    q: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """The signal below which the posterior has probability `q`."""
    work = _of_posterior(ladders.posterior(regimes.quantile), Model(prior, alpha_sigma))
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha, q=q)
    if np.any((rows.arrays[3] < 0) | (rows.arrays[3] > 1)):
        raise InputError("give q as probabilities from 0 to 1, such as 0.95")
    return compute(work, rows, [0], device)[0]


def posterior_grid(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    points: int = 256,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> tuple[Floats, Floats]:
    """Signals that span each row's own posterior, unevenly, and the log density there."""
    points = check_count("points", points, *grids.POINTS)
    work = _of_posterior(grids.ladder(points), Model(prior, alpha_sigma))
    signal, logpdf = compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [points] * 2, device)
    return signal, logpdf


def posterior_samples(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    size: int = 1000,
    seed: int | None = None,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
) -> Floats:
    """Independent draws of each row's signal. Without a seed, each call draws afresh."""
    size = check_count("size", size, 1, 10**10)
    if seed is not None:
        check_count("seed", seed, 0, 2**128)
    model, entropy = Model(prior, alpha_sigma), np.random.SeedSequence(seed).entropy
    # Streams belong to fixed groups of rows, so the draws do not depend on the number of cores.
    group = max(_DRAWS_AT_ONCE // size, 1)

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        good = block.status == Status.GOOD
        shapes = [np.where(good, x, 1.0) for x in model.shapes(block, columns)]
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[block.start]))
        for start in range(0, size, _DRAWS_AT_ONCE):
            part = outputs[0][:, start : start + _DRAWS_AT_ONCE]
            repeated = (np.repeat(x, part.shape[1]) for x in shapes)
            part[:] = sampling.draw(rng, *repeated).reshape(part.shape)

    return compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [size], "cpu", group)[0]
