"""A spectrum's energies and response, from its RMF and ARF."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.arf import area_in_bins
from onoff_jax.io.ogip.channels import Channels
from onoff_jax.io.ogip.extensions import Extension, Kind, read_extensions
from onoff_jax.io.ogip.links import Link, existing, partner
from onoff_jax.io.ogip.rmf import MOST_PROBABILITY, Matrix, combine, shares_in_time
from onoff_jax.io.ogip.spectrum import Factors, Flags, Floats

_KEPT = 4
"""So many files of each kind stay in memory, for the spectra of several detectors to share."""
_KEV_ANGSTROM = 12.398419843320026


class SharedFiles:
    """The files that were read last."""

    def __init__(self, *, with_matrices: bool) -> None:
        """A matrix may be huge, so it is read with the energies only if it will be needed."""

        def keeping(*kinds: Kind) -> Callable[[Path], list[Extension]]:
            return lru_cache(_KEPT)(partial(read_extensions, kinds=kinds))

        self.spectra, self.arf = keeping(Kind.SPECTRUM), keeping(Kind.AREA)
        self.rmf = keeping(Kind.BOUNDS, Kind.MATRIX)
        self.bounds = self.rmf if with_matrices else keeping(Kind.BOUNDS)
        self.matrix = lru_cache(_KEPT)(combine)


@dataclass(frozen=True)
class ResponseFiles:
    """The `Instrument` of a PHA file."""

    pha: Extension
    spectra: int
    """How many its table holds."""
    channels: Channels
    own_bounds: Extension | None
    find: Callable[[str], Link | None]
    """The file for the option `rmf` or `arf`."""
    shared: SharedFiles

    def files(self) -> list[Path]:
        if self._rmf is None:
            raise InputError(f"{self.pha} names no response; give its RMF with `rmf`.")
        links = {"rmf": self._rmf, "arf": self._arf}
        return [existing(link, self.pha, option).path for option, link in links.items() if link]

    def energy_bounds(self) -> tuple[Floats, Floats]:
        return self._bounds

    def response(self, used: Flags) -> Factors:
        self.files()
        assert self._rmf
        if self._dispersed:
            self.energy_bounds()  # It refuses the RMF of another arm or order.
        extensions = self.shared.rmf(self._rmf.path)
        parts = self._rmf.choose(extensions, Kind.MATRIX)
        bounds = self._bounds_in(extensions) or self.own_bounds
        if bounds is None:
            raise InputError(f"{self._rmf.path} has no EBOUNDS extension; give an OGIP RMF.")
        detector = Channels.of(bounds, len(bounds["E_MIN"]))
        rows = self.channels.rows_in(detector)[used]
        if (rows < 0).any():
            raise InputError(
                f"{bounds} lacks some channels of {self.pha}; use files made with the same binning."
            )
        # The matrix counts all of the detector's channels, whichever of them EBOUNDS lists.
        rows = detector.numbers[rows] - (1 if detector.first is None else detector.first)
        shares = tuple(shares_in_time(parts, self.pha).items())
        matrix = self.shared.matrix(shares, detector.total or int(detector.numbers.max()) + 1)
        return self._with_area(matrix, rows)

    @cached_property
    def _rmf(self) -> Link | None:
        return self.find("rmf")

    @cached_property
    def _arf(self) -> Link | None:
        return self.find("arf")

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        """From the RMF, or else from the PHA file's own EBOUNDS or a grating's wavelengths."""
        rmf, pha = self._rmf, self.pha
        has_rmf = rmf is not None and rmf.path.is_file()
        bounds = self._bounds_in(self.shared.bounds(rmf.path)) if rmf and has_rmf else None
        if bounds := bounds or self.own_bounds:
            low, high = bounds.kev("E_MIN", "E_MAX")
            rows = self.channels.rows_in(Channels.of(bounds, len(low)))
            low, high = (np.where(rows < 0, np.nan, ends[rows]) for ends in (low, high))
            if self._dispersed and np.mean(~np.isclose(low, self._dispersed[0], rtol=0.05)) > 0.5:
                raise InputError(
                    f"The energies in {bounds} are not those of the wavelengths in {pha}; "
                    "give each arm and order its own RMF, in a list."
                )
            return low, high
        if self._dispersed:
            return self._dispersed
        state = "has no EBOUNDS" if has_rmf else "is missing"
        fault = f"its response {rmf.path} {state}" if rmf else "it names no RESPFILE"
        raise InputError(
            f"The energies of {pha} are unknown because {fault}; "
            "give its RMF with `rmf`, or choose a band with `channels`."
        )

    @cached_property
    def _dispersed(self) -> tuple[Floats, Floats] | None:
        """The energies of a grating's channels, from their wavelengths."""
        if (self.pha.units.get("BIN_LO") or "").lower() != "angstrom":
            return None
        with np.errstate(divide="ignore"):
            ends = _KEV_ANGSTROM / np.array([self.pha["BIN_LO"], self.pha["BIN_HI"]], np.float64)
        return ends.min(axis=0), ends.max(axis=0)

    @staticmethod
    def _bounds_in(extensions: list[Extension]) -> Extension | None:
        found = (one for one in extensions if one.kind == Kind.BOUNDS)
        return next((one for one in found if len(one["E_MIN"])), None)

    def _with_area(self, matrix: Matrix, rows: NDArray[np.intp]) -> Factors:
        low, high, rmf = matrix.energy_low, matrix.energy_high, self._rmf
        area, fits, arf = np.ones(len(low)), np.ones(len(low), bool), self._arf
        if arf:
            found = arf.choose(self.shared.arf(arf.path), Kind.AREA)
            chosen = partner(self.pha, self.spectra, found, "ARF")
            area, fits = area_in_bins(chosen, low, high)
        finite = area[np.isfinite(area) & fits]
        most = finite.max(initial=0)
        if matrix.peak > MOST_PROBABILITY and most > MOST_PROBABILITY:
            raise InputError(
                f"Both {rmf} and {arf} hold the effective area; give `arf` as none, or an RMF "
                "without the area."
            )
        if not matrix.holds_area and len(finite) and ((finite == 0) | (finite == 1)).all():
            where = f"Neither {rmf} nor {arf} holds an" if arf else f"{rmf} holds no"
            raise InputError(
                f"{where} effective area, so the ARF of {self.pha.path.name} is missing; "
                "give it with `arf`."
            )
        has_energies = (low >= 0) & (high < np.inf)
        flaws = {
            f"{rmf} has an energy that is negative or NaN": ~has_energies,
            f"{arf} and {rmf} have different energy bins": ~fits,
            f"{arf} holds NaN or a negative area": ~np.isfinite(area) | (area < -1e-3 * most),
        }
        factors = Factors(low, high, matrix.values, area, rows).without(flaws)
        if not matrix.is_finite:
            values = factors.matrix.multiply(factors.area != 0).tocsr()
            values.data[factors.area[values.indices] == 0] = 0
            if not np.isfinite(values[rows].data).all():
                raise InputError(
                    f"{rmf} holds NaN in channels that are used; "
                    "make it again, or choose another band."
                )
            factors = factors._replace(matrix=values)
        return factors
