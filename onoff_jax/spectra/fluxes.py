"""Counts as fluxes, for an assumed model: the `--flux` of `onoff run`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.spectrum import Spectrum
from onoff_jax.io.stamps import Stamps, check_unchanged, recording_stamps, stamp_files
from onoff_jax.io.units import band_text
from onoff_jax.spectra.expressions import parse_model
from onoff_jax.spectra.folding import photons_in_bins
from onoff_jax.spectra.models import Model
from onoff_jax.spectra.observations import flux_band

Floats = NDArray[np.float64]

_SCALES = ("amplitude", "norm", "flux")
_KEPT_GRIDS = 64


@dataclass(frozen=True)
class AssumedModel:
    """A spectral shape, which fixes how many counts a flux in a band gives."""

    model: str
    """Such as "power_law(index=2)", with every parameter but the amplitude fixed."""
    band: str
    """Such as "2:10keV", or two Quantities. It need not be the band of the counts."""
    energy_flux: bool = False
    """Fluxes in erg / (cm² s), not in photons / (cm² s)."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "band", band_text(self.band))
        _ = self._shape

    @cached_property
    def _shape(self) -> "_Shape":
        """Kept with this object: in another folder, or later, the text may name other tables."""
        return _read_shape(self)

    @property
    def exposure_unit(self) -> str:
        return "cm2 s / erg" if self.energy_flux else "cm2 s"

    def exposure(self, spectrum: Spectrum, used: NDArray[np.bool_]) -> Floats:
        """The counts that a unit of flux gives in each of the channels used."""
        response = spectrum.instrument.response(used)
        photons = self._shape.photons(response.energy_low, response.energy_high)
        return np.maximum(response.counts(photons), 0) * spectrum.scale[used] / self._shape.flux

    def files(self) -> list[Path]:
        check_unchanged(self._shape.tables)
        return list(map(Path, self._shape.tables))


class _Shape(NamedTuple):
    model: Model
    values: dict[str, float]
    """The amplitude, set to 1."""
    flux: float
    tables: Stamps
    known: dict[bytes, Floats]
    """The photons on the last grids of energy, which the spectra of one detector share."""

    def photons(self, low: Floats, high: Floats) -> Floats:
        key = low.tobytes() + high.tobytes()
        if (photons := self.known.get(key)) is None:
            if len(self.known) >= _KEPT_GRIDS:
                self.known.clear()
            photons = self.known[key] = photons_in_bins(low, high, self.model, self.values)
        return photons


def _read_shape(assumed: AssumedModel) -> _Shape:
    with recording_stamps() as recorded:
        model, files = parse_model(assumed.model)
    if not model.emits:
        raise InputError(f"{assumed.model} has no component that emits; multiply it by a spectrum.")
    free = list(model.parameters)
    if loose := [name for name in free if name not in _SCALES] or free[1:]:
        raise InputError(f"The flux needs a fixed shape; give {loose[0]} a value in the model.")
    measure = model.energy_flux if assumed.energy_flux else model.photon_flux
    values, band = dict.fromkeys(free, 1.0), flux_band(assumed.band)[:2]
    flux = float(measure(*band, values))
    if not 0 < flux < np.inf:
        raise InputError(f"{assumed.model} has no flux in {assumed.band}; check the two.")
    if free and not np.isclose(measure(*band, dict.fromkeys(free, 2.0)) / flux, 2):
        raise InputError(f"{free[0]} does not scale all of the model; give it a value.")
    return _Shape(model, values, flux, stamp_files(files, recorded), {})
