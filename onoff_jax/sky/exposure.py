"""The counts that a unit of flux gives in each pixel of a gammapy dataset."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import exprel

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError
from onoff_jax.io.images.image import Image
from onoff_jax.io.units import conversion

_LARGEST_INDEX = 20


def flux_exposure(dataset: Mapping[str, Image], index: float) -> Image | None:
    """For a power law, in cm² s; None if the dataset lacks what that takes.

    With F the power law's integral over a band, and D the energy dispersion at the map's centre,

        exposure(band) = Σ_true exposure(true) F(true) D(true, band) / F(band).
    """
    if not abs(index) <= _LARGEST_INDEX:
        raise InputError(f"give `index` as a photon index such as 2.5, not {index!r}")
    counts, exposure = dataset["counts"], dataset.get("exposure")
    if exposure is None or exposure.geometry.shape[-2:] != counts.geometry.shape[-2:]:
        return None
    true, measured = _edges(exposure, "ENERGY_TRUE"), _edges(counts, "E")
    if true is None or measured is None:
        return None
    dispersion = _dispersion(dataset.get("edisp"), true, measured)
    if dispersion is None:
        return None
    weights = dispersion * _integral(true, index)[:, None] / _integral(measured, index)
    weights *= conversion(exposure.unit, "cm2 s", "the dataset's exposure")
    folded = np.einsum("tb,tyx->byx", weights, exposure.read())
    # A pixel without exposure has no area, and fluxes are not worth the loss of a significance.
    inside = dataset["mask"].read() > 0 if "mask" in dataset else counts.read() > 0
    if (inside & ~(folded > 0)).any() or not folded.any():
        return None
    return replace(exposure, geometry=counts.geometry, pixels=folded, unit="cm2 s")


def _edges(image: Image, prefix: str) -> Floats | None:
    """The lower and the upper energy of each plane, in TeV."""
    bands, names = image.geometry.bands, (f"{prefix}_MIN", f"{prefix}_MAX")
    if not bands or len(image.geometry.shape) != 3 or names[0] not in bands["units"]:
        return None
    factor = conversion(bands["units"][names[0]], "TeV", "the dataset's energies")
    return factor * np.array([bands["columns"][name] for name in names])


def _integral(edges: Floats, index: float) -> Floats:
    """∫ E^−index dE, in a form that holds at an index of 1."""
    width = np.log(edges[1] / edges[0])
    return np.asarray(edges[0] ** (1 - index) * width * exprel((1 - index) * width))


def _dispersion(edisp: Image | None, true: Floats, measured: Floats) -> Floats | None:
    """The share of each true band's photons that each measured band gets."""
    if edisp is None:
        overlap = np.minimum(true[1, :, None], measured[1]) - np.maximum(
            true[0, :, None], measured[0]
        )
        return np.asarray(np.maximum(overlap, 0) / (true[1] - true[0])[:, None])
    geometry = edisp.geometry
    # A map of migrations, which gammapy makes only on request, has another kind of axis.
    binned = geometry.bands and "E_MIN" in geometry.bands["columns"]
    if not binned or geometry.shape[:-2] != (true.shape[1], measured.shape[1]):
        return None
    matrices = edisp.read()
    y, x = np.nonzero(matrices.sum(axis=0) > 0)
    if not len(y):
        return None
    distance = np.hypot(y - (geometry.height - 1) / 2, x - (geometry.width - 1) / 2)
    nearest = distance < distance.min() + 1e-6
    return np.asarray(matrices[:, y[nearest], x[nearest]].mean(axis=1)).reshape(geometry.shape[:-2])
