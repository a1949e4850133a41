"""An on/off spectrum and its response, whichever files or objects they came from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.units import Band, conversion, in_unit

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

DUBIOUS = 2
"""The QUALITY that grouping tools give to a last group with too few counts."""

_NEGLIGIBLE = 1e-6
"""A bin of true energy is not used if it sends less than this share into the channels."""


class NoChannelError(InputError):
    """A spectrum is sound, but has no good channel in the band."""


@dataclass(frozen=True)
class Response:
    """How photons of each true energy turn into counts in each channel."""

    energy_low: Floats
    """The bins of true energy, in keV."""
    energy_high: Floats
    matrix: Any
    """Channels × bins, dense or sparse: effective area in cm² × redistribution."""

    def __post_init__(self) -> None:
        for name in ("energy_low", "energy_high"):
            object.__setattr__(self, name, np.asarray(in_unit(getattr(self, name), "keV", name)))
        object.__setattr__(self, "matrix", in_unit(self.matrix, "cm2", "the response's matrix"))


class Factors(NamedTuple):
    """A response whose matrix and area are apart, so that many spectra can share the matrix."""

    energy_low: Floats
    energy_high: Floats
    matrix: Any
    """Sparse, with a row for each channel of the detector."""
    area: Floats
    rows: NDArray[np.intp]
    """Those of the channels that are used."""

    def counts(self, photons: Floats) -> Floats:
        """The counts a second in each channel, from the photons / (cm² s) in each bin."""
        with np.errstate(invalid="ignore"):
            arriving = np.where(self.area == 0, 0, self.area * photons)
        return np.asarray(self.matrix @ arriving)[self.rows]

    def product(self) -> Response:
        matrix = self.matrix[self.rows].multiply(self.area).tocsr()
        return Response(self.energy_low, self.energy_high, matrix)

    def without(self, flaws: Mapping[str, Flags]) -> "Factors":
        """The response without the bins of true energy that have a flaw, unless they are used."""
        if not (flawed := np.any(list(flaws.values()), axis=0)).any():
            return self
        share = abs(self.matrix[self.rows]).sum(axis=0)
        is_used = ~(share <= _NEGLIGIBLE * np.fmax.reduce(share))
        for flaw, bins in flaws.items():
            if (needed := bins & is_used).any():
                raise InputError(
                    f"{flaw} in bin {needed.argmax() + 1} of true energy, which reaches the "
                    "channels that are used; make it again, or choose another band."
                )
        low, high, area = (x[~flawed] for x in (self.energy_low, self.energy_high, self.area))
        return Factors(low, high, self.matrix[:, ~flawed], area, self.rows)


class Instrument(Protocol):
    """What gives a spectrum its energies and response. It may read them only when asked."""

    def files(self) -> list[Path]:
        """Those that the response needs, which must exist."""

    def energy_bounds(self) -> tuple[Floats, Floats]:
        """Each channel's lower and upper energy in keV."""

    def response(self, used: Flags) -> Factors: ...


@dataclass(frozen=True)
class Spectrum:
    """Each array has one value a channel. A value that cannot be used is NaN."""

    name: str
    channel: NDArray[np.int64]
    """As numbered in the file, usually from 0 or from 1."""
    n_on: Floats
    n_off: Floats
    alpha: Floats
    """EXPOSURE × BACKSCAL × AREASCAL, of the source over that of the background."""
    quality: NDArray[np.int64]
    """0 for a good channel; otherwise the source's flag, or the background's if that is worse."""
    grouping: NDArray[np.int64]
    """-1 where a channel continues a group."""
    exposure: float
    """In seconds."""
    scale: Floats
    """EXPOSURE × AREASCAL of the source, which turns the response's rates into counts."""
    target: str
    """The OBJECT keyword."""
    instrument: Instrument
    background: Hashable
    """The same for spectra that have the same one, and None if there is none."""
    path: Path | None = None

    @property
    def group(self) -> NDArray[np.intp]:
        """Each channel's group, counted from 0."""
        starts = self.grouping != -1
        starts[:1] = True
        return np.asarray(np.cumsum(starts) - 1)

    def select(
        self,
        energy: Band | None = None,
        channels: tuple[float, float] | None = None,
        *,
        drop_dubious: bool = False,
    ) -> Flags:
        """The good channels that lie wholly in a band. Only their flaws are refused."""
        good = (self.quality == 0) | ((self.quality == DUBIOUS) & (not drop_dubious))
        has_alpha = np.isfinite(self.alpha) & (self.alpha > 0)
        # A channel with neither exposure nor counts lies beyond the detector, or in a gap of it.
        good &= has_alpha | (self.n_on != 0) | (self.n_off != 0)
        if not good.any():
            raise NoChannelError(f"{self.name} has no channel of good QUALITY; leave it out.")
        used, span = good, f"channels {self.channel[good].min()} to {self.channel[good].max()}"
        if channels:
            used = used & (self.channel >= channels[0]) & (self.channel <= channels[1])
        if energy:
            e_min, e_max = self.instrument.energy_bounds()
            used = used & energy.holds(e_min, e_max)
            factor = conversion("keV", energy.unit, "the energies")
            low, high = np.fmin.reduce(e_min[good]), np.fmax.reduce(e_max[good])
            span = f"{low * factor:.4g} to {high * factor:.4g} {energy.unit}"
        if not used.any():
            band = energy.text if energy else "the band"
            raise NoChannelError(
                f"{self.name} has no good channel wholly inside {band}, only {span}; "
                "widen the band or leave it out."
            )
        for sound, fault in (
            (self.n_on >= 0, "its count is missing, negative or not whole"),
            (self.n_off >= 0, "its background is missing, negative or not whole"),
            (has_alpha, "EXPOSURE × BACKSCAL × AREASCAL is not positive in it or its background"),
        ):
            if (flawed := used & ~sound).any():
                raise InputError(
                    f"In channel {self.channel[flawed][0]} of {self.name}, {fault}; "
                    "flag it in QUALITY, or choose a band without it."
                )
        return np.asarray(used)
