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
_LAG = 8
"""Descendants are followed for this many iterations, in which one point can take over 2⁸ places."""
_CHANCE_KINSHIP = 24
"""Over √(live points), four times the scatter of `_kinship` where chains mix well."""


class Evidence(NamedTuple):
    log_z: float
    error: float
    weights: Floats
    """The posterior probability that each point stands for."""
    inflation: float
    """The variance of ln Z over that of a run whose new points are independent."""


def integrate(run: Run) -> Evidence:
    """Z = Σ L ΔX, where a death among n live points shrinks ln X by 1/n ± 1/n.

    One shrinkage scales all of Z that lies above that point's likelihood, which gives the error.
    New points that keep a correlation ρ with their starts are worth (1 − ρ)/(1 + ρ) fresh ones.
    Chains may also forget their ln L and yet stay in their region, which `_kinship` measures.
    """
    shrinkage = 1 / run.live
    log_x = -np.cumsum(shrinkage)
    log_terms = run.log_likelihood + log_x + np.log(np.expm1(shrinkage))
    log_z = float(logsumexp(log_terms))
    weights = np.exp(log_terms - log_z)
    above = 1 - np.cumsum(weights) - np.exp(run.log_likelihood + log_x - log_z)
    memory = np.clip(run.memory.mean(), 0, _MOST_MEMORY)
    inflation = float(max((1 + memory) / (1 - memory), _kinship(run.parents, above)))
    error = np.linalg.norm(shrinkage * above) * np.sqrt(inflation)
    return Evidence(log_z, float(error), weights, inflation)


def _kinship(parents: NDArray[np.intp], above: Floats) -> float:
    """The inflation that the points' family tree shows, or 1 if chance explains it.

    An iteration adds to the variance of ln Z the chance that the lines of two later points join
    in it, less 0.5/n for the draw of the starts. With perfect mixing that is 1/n. It is more
    where a few points hold a region that later wins.
    """
    live = parents.shape[1]
    added = []
    for iteration, own in enumerate(parents):
        ancestors = np.arange(live)
        for later in parents[iteration + 1 : iteration + 1 + _LAG][::-1]:
            ancestors = later[ancestors]
        before, after = (np.sum(np.bincount(x) ** 2) for x in (own[ancestors], ancestors))
        added.append(live * (before - after) / max(live**2 - after, 1) - 0.5)
    weights = above[: len(parents) * (live // 2)].reshape(len(parents), -1) ** 2
    found = float(np.average(added, weights=weights.sum(axis=1) + 1e-300))
    return found if found > 1 + _CHANCE_KINSHIP / math.sqrt(live) else 1.0


def mixed(run: Run) -> bool:
    """Whether the chains forgot their starts, at every stage of the run."""
    window = min(len(run.memory), math.ceil(_CHAINS_JUDGED / (run.live[0] // 2)))
    return bool(np.convolve(run.memory, np.ones(window) / window, "valid").max() < _MOST_MEMORY)


def resample(weights: Floats, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Indices of equally weighted samples in random order, by systematic resampling."""
    cumulative = np.cumsum(weights)
    marks = (rng.random() + np.arange(size)) / size * cumulative[-1]
    return rng.permutation(np.searchsorted(cumulative, marks))
