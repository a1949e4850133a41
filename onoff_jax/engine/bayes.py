"""The Bayesian analysis of host arrays.

Arguments broadcast, in any shape and dtype. `alpha` is on exposure over off exposure, and
`alpha_sigma` a relative error on it. `prior` is "jeffreys" or "flat", and `device` is "auto", "cpu"
or "gpu". A bad row gives NaN, and one `BadRowsWarning` names the first.

A known `background` stands in place of `n_off` and `alpha`, and `alpha_sigma` is then its relative
error. With `containment` and `leakage`, the shares of the source's counts in the on and in the off
region, signals are the source's whole counts.
"""

from numbers import Real

from numpy.typing import ArrayLike

from onoff_jax.engine import devices, draws
from onoff_jax.engine.grids import evaluate_grid
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.result import Result
from onoff_jax.engine.rows import Floats, Rows, warn_of_bad_rows
from onoff_jax.engine.runner import compute, compute_version, refuse_bad_options
from onoff_jax.errors import check_count
from onoff_jax.kernels.declaration import Statistic
from onoff_jax.kernels.measurements import kind_of, measurement
from onoff_jax.kernels.statistics import posterior, significance
from onoff_jax.kernels.statistics.posterior import shape_offset


def analyze(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    hpd: float = 0.68,
    upper_limit: float = 0.99,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Result:
    """The Bayes factor, z-value, mode, HPD interval and upper limit, with Li & Ma beside them.

    `hpd` is the probability inside the interval, and `upper_limit` that below the limit.
    `prior` applies to the mode and the bounds; the Bayes factor is always Jeffreys'.
    """
    rows = measurement(n_on, n_off, alpha, background, containment, leakage)
    shared_error = alpha_sigma
    if not isinstance(shared_error, Real):
        errors = Rows(alpha_sigma=alpha_sigma)
        refuse_bad_options([posterior.SUMMARY], errors)
        shared_error = 0.0 if errors.shape else float(errors.arrays[0])
        rows |= errors.given if errors.shape else {}
    analysis = Analysis(hpd, upper_limit, prior, float(shared_error), device=device)
    result = analysis.result(analysis.run(rows, keep=True))
    warn_of_bad_rows(result.status)
    return result


def log_bayes_factor(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """ln B01, the log odds of background alone over a signal (Knoetig 2014)."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage) | {
        "alpha_sigma": alpha_sigma
    }
    statistic = kind_of(row).version(significance.BAYES_FACTOR).only("log_b01")
    return compute(statistic, device, **row)[0]


def _of_posterior(
    statistic: Statistic,
    row: dict[str, ArrayLike],
    prior: str,
    alpha_sigma: ArrayLike,
    device: str,
    **others: ArrayLike,
) -> Floats:
    options = {"alpha_sigma": alpha_sigma, "shape_offset": shape_offset(prior)}
    return compute_version(statistic, device, **row, **options, **others)[0]


def posterior_logpdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The log posterior density of the signal: −inf below 0, and its limit at 0."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _of_posterior(posterior.LOG_DENSITY, row, prior, alpha_sigma, device, signal=signal)


def posterior_cdf(
    signal: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The posterior probability that the signal is below the given one."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _of_posterior(posterior.CDF, row, prior, alpha_sigma, device, signal=signal)


def posterior_quantile(
    q: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The signal below which the posterior has probability `q`."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    return _of_posterior(posterior.QUANTILE, row, prior, alpha_sigma, device, q=q)


def posterior_grid(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    points: int = 256,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> tuple[Floats, Floats]:
    """Signals that span each row's own posterior, unevenly, and the log density there."""
    row = measurement(n_on, n_off, alpha, background, containment, leakage) | {
        "alpha_sigma": alpha_sigma
    }
    grid, rows = kind_of(row).grid(points), Rows(**row, shape_offset=shape_offset(prior))
    refuse_bad_options(grid, rows)
    signal, logpdf, status = evaluate_grid(grid, rows, devices.find(device)).values()
    warn_of_bad_rows(status)
    return signal, logpdf


def posterior_samples(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    size: int = 1000,
    seed: int | None = None,
    prior: str = "jeffreys",
    alpha_sigma: ArrayLike = 0.0,
) -> Floats:
    """Independent draws of each row's signal. Without a seed, each call draws afresh."""
    size = check_count("size", size, 1, 10**10)
    if seed is not None:
        check_count("seed", seed, 0, 2**128)
    row = measurement(n_on, n_off, alpha, background, containment, leakage) | {
        "alpha_sigma": alpha_sigma
    }
    rows = Rows(**row)
    refuse_bad_options([posterior.SUMMARY], rows)
    samples, status = draws.of_rows(kind_of(row), rows, shape_offset(prior), size, seed)
    warn_of_bad_rows(status)
    return samples
