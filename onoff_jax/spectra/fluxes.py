"""Counts as fluxes, for an assumed model: the `--flux` of `onoff run`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.spectrum import Spectrum
from onoff_jax.io.stamps import Stamps, check_unchanged, recording_stamps, stamp_files
from onoff_jax.io.units import band_text
from onoff_jax.spectra.expressions import parse_model
from onoff_jax.spectra.folding import photons_in_bins
from onoff_jax.spectra.models import ERG_PER_KEV, Model
from onoff_jax.spectra.observations import flux_band

Floats = NDArray[np.float64]

_SCALES = ("amplitude", "norm", "flux")
_KEPT_GRIDS = 64
_SLIVER = 1e-5
_ANY_BAND = "1:10keV"
"""In which to see whether the amplitude scales a model that has no band."""


@dataclass(frozen=True)
class AssumedModel:
    """A spectral shape, which fixes how many counts a flux in a band gives."""

    model: str
    """Such as "power_law(index=2)", with every parameter but the amplitude fixed."""
    band: Any = None
    """Such as "2:10keV", or two Quantities. It need not be the band of the counts.

    Flux points need none, since each has its own.
    """
    energy_flux: bool = False
    """Fluxes in erg / (cm² s), not in photons / (cm² s)."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "band", None if self.band is None else band_text(self.band))
        _ = self._shape

    @cached_property
    def _shape(self) -> "_Shape":
        """Kept with this object: in another folder, or later, the text may name other tables."""
        return _read_shape(self)

    @property
    def exposure_unit(self) -> str:
        return "cm2 s / erg" if self.energy_flux else "cm2 s"

    @property
    def flux(self) -> float:
        """In the band, at an amplitude of 1."""
        if self._shape.flux is None:
            raise InputError("Fluxes need a band; give the model one, or give `energy_edges`.")
        return self._shape.flux

    def counts(self, spectrum: Spectrum, used: NDArray[np.bool_]) -> Floats:
        """In each of the channels used, at an amplitude of 1."""
        response = spectrum.instrument.response(used)
        photons = self._shape.integrals(response.energy_low, response.energy_high)
        return np.maximum(response.counts(photons), 0) * spectrum.scale[used]

    def points(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """For bands in keV: the flux, the geometric centre, and dN/dE there, at that amplitude."""
        centre, flux, dnde = np.sqrt(low * high), *np.full((2, len(low)), np.nan)
        if (has_energies := centre > 0).any():
            weight = 1 if self.energy_flux else 0
            integrals = self._shape.integrals(low[has_energies], high[has_energies], weight)
            flux[has_energies] = integrals * ERG_PER_KEV**weight
            below, above = np.outer([1 - _SLIVER, 1 + _SLIVER], centre[has_energies])
            dnde[has_energies] = self._shape.integrals(below, above) / (above - below)
        return flux, centre, dnde

    def files(self) -> list[Path]:
        check_unchanged(self._shape.tables)
        return list(map(Path, self._shape.tables))


class _Shape(NamedTuple):
    model: Model
    values: dict[str, float]
    """The amplitude, set to 1."""
    flux: float | None
    tables: Stamps
    known: dict[tuple[bytes, int], Floats]
    """The integrals on the last grids of energy, which the spectra of one detector share."""

    def integrals(self, low: Floats, high: Floats, power: int = 0) -> Floats:
        """∫ E^power dN/dE dE in each bin."""
        key = low.tobytes() + high.tobytes(), power
        if (photons := self.known.get(key)) is None:
            if len(self.known) >= _KEPT_GRIDS:
                self.known.clear()
            photons = self.known[key] = photons_in_bins(low, high, self.model, self.values, power)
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
    values, band = dict.fromkeys(free, 1.0), flux_band(assumed.band or _ANY_BAND)[:2]
    flux = float(measure(*band, values))
    if assumed.band and not 0 < flux < np.inf:
        raise InputError(f"{assumed.model} has no flux in {assumed.band}; check the two.")
    if free and not np.isclose(measure(*band, dict.fromkeys(free, 2.0)), 2 * flux, atol=0):
        raise InputError(f"{free[0]} does not scale all of the model; give it a value.")
    return _Shape(model, values, flux if assumed.band else None, stamp_files(files, recorded), {})
