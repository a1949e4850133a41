"""Whether a fitted model describes the counts: the Q-Q curve, its p-value, and the folded band."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import InputError
from onoff_jax.spectra.folding import Folded, Grouping, fold, signal_counts
from onoff_jax.spectra.models import Model
from onoff_jax.spectra.observations import Source
from onoff_jax.studies.hypotheses import simulated_p_value

Floats = NDArray[np.float64]


class Check(NamedTuple):
    """The groups of all of a source's observations, by rising energy."""

    e_min: Floats
    """In keV."""
    e_max: Floats
    observation: NDArray[np.intp]
    n_on: Floats
    background: Floats
    """alpha × n_off, or the known background."""
    variance: Floats
    """That of n_on − background under the model."""
    signal: Floats
    """Posterior samples × groups: the folded model's counts."""
    gaps: Floats
    """Simulations × groups: how far the Q-Q curve lies from the diagonal if the model is right."""
    unit: str = "keV"
    """That of the source's band, in which the energies are drawn."""

    @property
    def observed(self) -> Floats:
        """The cumulative counts."""
        return np.cumsum(self.n_on)

    @property
    def expected(self) -> Floats:
        """The cumulative counts of the posterior mean and the background."""
        return np.cumsum(self.signal.mean(axis=0) + self.background)

    @property
    def p_value(self) -> float:
        """The chance of a Q-Q curve that strays at least as far from the diagonal."""
        widest = np.abs(self.observed - self.expected).max()
        return float(simulated_p_value(widest, np.abs(self.gaps).max(axis=1)))


def check_fit(
    source: Source,
    model: Model,
    samples: Mapping[str, ArrayLike],
    *,
    grouping: Grouping = "auto",
    simulations: int = 999,
    seed: int | None = 0,
) -> Check:
    """Compare a source's counts with a model's posterior `samples`."""
    rng = np.random.default_rng(seed)
    check = check_folded(fold(source, grouping), model, samples, simulations, rng)
    return check._replace(unit=source.unit)


def check_folded(
    folded: Folded,
    model: Model,
    samples: Mapping[str, ArrayLike],
    simulations: int,
    rng: np.random.Generator,
) -> Check:
    """Simulate counts from the posterior mean, and take from them what a new fit would absorb.

    In units of the counts' errors, a fit leaves residuals of covariance 1 − K, where K is the
    posterior covariance of the folded model. Without this the p-value would be far too high.
    """
    order = np.argsort(folded.e_min + folded.e_max, kind="stable")
    signal = np.atleast_2d(signal_counts(folded, model, samples))[:, order]
    if not np.isfinite(signal).all():
        raise InputError("The samples give no finite counts; check only a fit that converged.")
    n_on, n_off, alpha = folded.n_on[order], folded.n_off[order], folded.alpha[order]
    mean, known = signal.mean(axis=0), folded.background[order]
    mean_on = mean + known + alpha * n_off
    variance = mean_on + alpha**2 * n_off
    size = (simulations, len(mean))
    residuals = rng.poisson(mean_on, size) - alpha * rng.poisson(n_off, size) - known - mean

    sigma = np.sqrt(np.maximum(variance, 1e-12))
    whitened = (signal - mean) / sigma
    _, spread, directions = np.linalg.svd(whitened / np.sqrt(len(signal)), full_matrices=False)
    absorbed = 1 - np.sqrt(1 - np.minimum(spread**2, 1))
    residuals -= (residuals / sigma) @ directions.T * absorbed @ directions * sigma
    return Check(
        folded.e_min[order],
        folded.e_max[order],
        folded.observation[order],
        n_on,
        known + alpha * n_off,
        variance,
        signal,
        np.cumsum(residuals, axis=1),
    )
