"""ln Z, its error and posterior samples from the points of a nested run (Skilling 2006)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from onoff_jax.spectra.nested import Run

Floats = NDArray[np.float64]

_MOST_MEMORY = 0.4
_CHAINS_JUDGED = 500
"""Chains are judged this many at a time, which measures their correlation to 0.045."""


class Evidence(NamedTuple):
    log_z: float
    error: float
    weights: Floats
    """The posterior probability that each point stands for."""


def integrate(run: Run) -> Evidence:
    """Z = Σ L ΔX, where a death among n live points shrinks ln X by 1/n ± 1/n.

    One shrinkage scales all of Z that lies above that point's likelihood, which gives the error.
    New points that keep a correlation ρ with their starts are worth (1 − ρ)/(1 + ρ) fresh ones.
    """
    shrinkage = 1 / run.live
    log_x = -np.cumsum(shrinkage)
    log_terms = run.log_likelihood + log_x + np.log(np.expm1(shrinkage))
    log_z = float(logsumexp(log_terms))
    weights = np.exp(log_terms - log_z)
    above = 1 - np.cumsum(weights) - np.exp(run.log_likelihood + log_x - log_z)
    memory = np.clip(run.memory.mean(), 0, _MOST_MEMORY)
    error = np.linalg.norm(shrinkage * above) * np.sqrt((1 + memory) / (1 - memory))
    return Evidence(log_z, float(error), weights)


def mixed(run: Run) -> bool:
    """Whether the chains forgot their starts, at every stage of the run."""
    window = min(len(run.memory), math.ceil(_CHAINS_JUDGED / (run.live[0] // 2)))
    return bool(np.convolve(run.memory, np.ones(window) / window, "valid").max() < _MOST_MEMORY)


def resample(weights: Floats, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Indices of equally weighted samples in random order, by systematic resampling."""
    cumulative = np.cumsum(weights)
    marks = (rng.random() + np.arange(size)) / size * cumulative[-1]
    return rng.permutation(np.searchsorted(cumulative, marks))
