"""Bins of true energy, on which models are evaluated and integrated."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_ONE_POINT = 0.02
_TWO_POINTS = 0.15
"""The widest bins, in ln E, for a rule of one and of two points. Each gives E⁻² to 1e-4."""


class Bins(NamedTuple):
    """Adjacent bins, in keV. A smooth function's mean in a bin is its value at `energy`."""

    edges: Array
    energy: Array
    log_energy: Array

    def scaled(self, factor: Array | float) -> "Bins":
        return Bins(self.edges * factor, self.energy * factor, self.log_energy + jnp.log(factor))


def quadrature(edges: ArrayLike) -> tuple[Floats, Floats]:
    """Finer edges and a point in each bin, with which Σ width × value is a Gauss rule."""
    coarse = np.unique(np.asarray(edges, np.float64))
    # A power law has no integral from 0, and no detector sees that far.
    coarse[0] = coarse[0] or coarse[1] / 10
    pieces = np.ceil(np.diff(np.log(coarse)) / _TWO_POINTS).astype(int)
    ends = np.cumsum([0, *pieces])
    fine = np.exp(np.interp(np.arange(ends[-1] + 1), ends, np.log(coarse)))
    fine[ends] = coarse
    middle, half = (fine[1:] + fine[:-1]) / 2, np.diff(fine) / 2
    wide = np.diff(np.log(fine)) > _ONE_POINT
    offset = half[wide] / np.sqrt(3)
    points = np.concatenate([middle[~wide], middle[wide] - offset, middle[wide] + offset])
    return np.sort(np.append(fine, middle[wide])), np.sort(points)


def as_bins(edges: Floats, energy: Floats) -> Bins:
    return Bins(jnp.asarray(edges), jnp.asarray(energy), jnp.asarray(np.log(energy)))
