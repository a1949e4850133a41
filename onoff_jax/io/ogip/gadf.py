"""gammapy's spectra: its datasets as objects, and in its own GADF files. Neither imports it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.spectrum import Factors, Flags, Floats, Spectrum
from onoff_jax.io.units import conversion

Edges = tuple[Floats, Floats]
Folding = tuple[Edges, Floats, Floats]
"""The true energies in keV, the exposure in cm² s, and the dispersion: true × measured."""


@dataclass(frozen=True)
class _Maps:
    """The `Instrument` of a dataset."""

    name: str
    bounds: Edges
    folding: Callable[[], Folding | None]
    seconds: float

    def files(self) -> list[Path]:
        return []

    def energy_bounds(self) -> Edges:
        return self.bounds

    def response(self, used: Flags) -> Factors:
        from scipy import sparse

        if (folding := self.folding()) is None:
            raise InputError(
                f"{self.name} lacks an exposure or an energy dispersion kernel on the same "
                "energies; make the dataset with both."
            )
        (low, high), exposure, dispersion = folding
        # gammapy leaves NaN where there is no exposure.
        matrix = sparse.csr_array(np.where(exposure == 0, 0, dispersion.T))
        factors = Factors(low, high, matrix, exposure / self.seconds, np.flatnonzero(used))
        flawed = ~np.isfinite(exposure) | ~np.isfinite(matrix[used].sum(axis=0))
        return factors.without({f"The response of {self.name} holds NaN": flawed})


def is_dataset(source: object) -> bool:
    return hasattr(source, "counts") and hasattr(source, "mask_safe")


def holds_dataset(hdus: Any) -> bool:
    """Whether an open FITS file is a dataset for one region."""
    return "COUNTS_BANDS" in hdus and hdus["COUNTS"].header.get("XTENSION") == "BINTABLE"


def from_dataset(dataset: Any, *, known_background: bool = False) -> Spectrum:
    """A `SpectrumDatasetOnOff`, or with a known background also a `SpectrumDataset`."""
    counts, exposure, gti = dataset.counts, dataset.exposure, dataset.gti
    if counts is None or not counts.geom.is_region or len(counts.geom.axes) != 1:
        raise InputError(f"The dataset {dataset.name} holds no spectrum; give one that does.")

    def bins(axis: Any) -> Edges:
        return axis.edges_min.to_value("keV"), axis.edges_max.to_value("keV")

    def folding() -> Folding | None:
        if exposure is None or dataset.edisp is None:
            return None
        kernel = dataset.edisp.get_edisp_kernel(energy_axis=counts.geom.axes["energy"])
        if kernel.axes["energy_true"] != (true := exposure.geom.axes["energy_true"]):
            return None
        return bins(true), exposure.quantity.to_value("cm2 s").ravel(), kernel.pdf_matrix

    def values(name: str) -> Floats | None:
        is_on_off = hasattr(dataset, "counts_off")
        found = None if name == "background" and is_on_off else getattr(dataset, name, None)
        return None if found is None else np.ravel(found.data).astype(np.float64)

    time = None if exposure is None else exposure.meta.get("livetime")
    time = gti.time_sum if time is None and gti is not None else time
    seconds = np.nan if time is None else float(time.to_value("s"))
    bounds = bins(counts.geom.axes["energy"])
    return _spectrum(dataset.name, values, bounds, folding, seconds, known_background)


def from_file(name: str, hdus: Any, *, known_background: bool = False) -> Spectrum:
    """The dataset in an open file, which keeps its good time but not its live time."""

    def values(map_name: str) -> Floats | None:
        if map_name not in hdus or (map_name == "background" and "COUNTS_OFF" in hdus):
            return None
        return np.ravel(hdus[map_name].data["DATA"]).astype(np.float64)

    def bins(map_name: str, axis: int = 1) -> Edges:
        bands = hdus[f"{map_name}_BANDS"]
        low, high = (
            np.unique(bands.data[column]) * conversion(bands.columns[column].unit, "keV", name)
            for column in hdus[map_name].header[f"AXCOLS{axis}"].split(",")
        )
        return low, high

    folding = None
    bounds, exposure, dispersion = bins("COUNTS"), values("exposure"), values("edisp")
    if exposure is not None and dispersion is not None:
        is_kernel = hdus["EDISP"].header["AXCOLS1"] == hdus["COUNTS"].header["AXCOLS1"]
        true, theirs = bins("EXPOSURE"), bins("EDISP", 2)
        if is_kernel and np.shape(true) == np.shape(theirs) and np.allclose(true, theirs):
            exposure *= conversion(hdus["EXPOSURE"].columns["DATA"].unit, "cm2 s", name)
            folding = true, exposure, dispersion.reshape(len(exposure), len(bounds[0]))
    times = hdus["GTI"].data if "GTI" in hdus else None
    seconds = np.nan if times is None else float(np.sum(times["STOP"] - times["START"]))
    return _spectrum(name, values, bounds, lambda: folding, seconds, known_background)


def _spectrum(
    name: str,
    values: Callable[[str], Floats | None],
    bounds: Edges,
    folding: Callable[[], Folding | None],
    seconds: float,
    known_background: bool,
) -> Spectrum:
    n_on, n_off, size = values("counts"), values("counts_off"), len(bounds[0])
    on, off = values("acceptance"), values("acceptance_off")
    if n_off is None and known_background:
        n_off, on, off = values("background"), np.ones(size), np.ones(size)
    if n_on is None or n_off is None or on is None or off is None:
        raise InputError(
            f"{name} has no off counts with their acceptance; give a SpectrumDatasetOnOff."
        )
    if any(len(array) != size for array in (n_on, n_off, on, off)):
        raise InputError(f"{name} has an axis besides energy; give a dataset for one spectrum.")
    masks = [mask for mask in map(values, ("mask_safe", "mask_fit")) if mask is not None]
    with np.errstate(divide="ignore", invalid="ignore"):
        alpha = on / off
    unit_time = seconds if seconds > 0 else 1.0
    return Spectrum(
        name=name,
        channel=np.arange(size),
        n_on=n_on,
        n_off=n_off,
        alpha=alpha,
        quality=np.where(np.all([np.ones(size), *masks], axis=0), 0, 1),
        grouping=np.ones(size, np.int64),
        exposure=seconds,
        scale=np.full(size, unit_time),
        target="",
        background=object(),
        instrument=_Maps(name, bounds, folding, unit_time),
    )
