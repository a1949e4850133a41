"""Simulated spectra, and a made-up X-ray detector to simulate them with."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from onoff_jax.errors import InputError, check_count
from onoff_jax.io.ogip.spectrum import Response
from onoff_jax.spectra.folding import fold, signal_counts
from onoff_jax.spectra.likelihood import split_priors
from onoff_jax.spectra.models import Model
from onoff_jax.spectra.observations import Observation, Priors, Source
from onoff_jax.status import MAX_COUNT


def simulate(
    source: Source,
    model: Model,
    priors: Priors | None = None,
    *,
    size: int = 1,
    seed: int | np.random.Generator | None = None,
) -> list[Source]:
    """Copies of a source with new counts, each for parameters drawn from the priors.

    The source's off counts, or its known background, are taken as the mean background. Each
    copy's `truth` holds the parameters that made it.
    """
    rng = np.random.default_rng(seed)
    free, fixed = split_priors(model, {**(priors or {}), **source.priors})
    values = {name: prior.quantile(rng.random(size)) for name, prior in free.items()}
    values |= {name: np.full(size, value) for name, value in fixed.items()}
    folded = fold(source, "none")
    signal = np.broadcast_to(signal_counts(folded, model, values), (size, len(folded.n_on)))
    mean = signal + folded.alpha * folded.n_off + folded.background
    if not (mean <= MAX_COUNT).all():
        raise InputError("The model gives NaN or over 1e10 counts in a channel; check its priors.")

    def copy(i: int) -> Source:
        observations = [
            replace(
                o,
                n_on=rng.poisson(mean[i, rows]),
                n_off=None if o.n_off is None else rng.poisson(o.n_off).astype(float),
            )
            for o, rows in zip(source.observations, folded.groups, strict=True)
        ]
        truth: Mapping[str, float] = {name: float(drawn[i]) for name, drawn in values.items()}
        return replace(source, observations=observations, truth=truth)

    return [copy(i) for i in range(size)]


def mock_source(
    *, channels: int = 1000, exposure: float = 1e5, off_counts: float = 300.0, alpha: float = 0.1
) -> Source:
    """An empty field in a made-up CCD, with `channels` × `channels` bins from 0.3 to 10 keV.

    Its area peaks at 600 cm², and its resolution is 130 eV FWHM at 6 keV.
    """
    edges = np.linspace(0.3, 10, check_count("channels", channels, 1, 2**13) + 1)
    energy = (edges[1:] + edges[:-1]) / 2
    area = 600 * np.exp(-(np.log(energy / 1.5) ** 2) / 1.2)
    sigma = 0.055 * np.sqrt(energy / 6)
    spread = np.diff(ndtr((edges[:, None] - energy) / sigma), axis=0)
    matrix = sparse.csr_array(np.where(spread > 1e-6, spread, 0) * area)
    background = 1 + 1 / energy
    observation = Observation(
        n_on=np.zeros(channels),
        response=Response(edges[:-1], edges[1:], matrix),
        exposure=exposure,
        e_min=edges[:-1],
        e_max=edges[1:],
        n_off=off_counts * background / background.sum(),
        alpha=np.full(channels, alpha),
    )
    return Source([observation], "mock")
