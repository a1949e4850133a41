"""A row's flux under the names that catalogs publish, those of the Gamma Astro Data Formats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from onoff_jax.io.block import Column

_SUFFIXES = {
    "": "the most probable {}",
    "_errn": "{} less the lower end of its HPD interval",
    "_errp": "the upper end of the HPD interval less {}",
    "_ul": "the upper limit on {}",
}
_DIFFERENTIAL = {"dnde": "1 / (cm2 s keV)", "e2dnde": "keV / (cm2 s)"}


@dataclass(frozen=True)
class FluxColumns:
    unit: str
    """That of the flux in the band."""
    differential: bool
    """Whether rows have their own bands, and so dN/dE and E² dN/dE at `e_ref`."""

    def _kinds(self) -> dict[str, str]:
        integral = {"eflux" if "erg" in self.unit else "flux": self.unit}
        return integral | _DIFFERENTIAL if self.differential else integral

    def units(self) -> dict[str, str]:
        return {kind + end: unit for kind, unit in self._kinds().items() for end in _SUFFIXES}

    def meanings(self) -> dict[str, str]:
        return {
            kind + end: text.format(kind)
            for kind in self._kinds()
            for end, text in _SUFFIXES.items()
        }

    def of(
        self, columns: Mapping[str, NDArray[Any]], extra: Mapping[str, Column]
    ) -> dict[str, NDArray[Any]]:
        mode, low, high, limit = (
            columns[f"{name}_flux"] for name in ("mode", "hpd_low", "hpd_high", "upper_limit")
        )
        values = dict(zip(_SUFFIXES, (mode, mode - low, high - mode, limit), strict=True))
        factors: list[Any] = [1.0]
        if self.differential:
            dnde = extra["dnde_per_flux"].values
            factors += [dnde, dnde * extra["e_ref"].values ** 2]
        pairs = zip(self._kinds(), factors, strict=True)
        return {kind + end: factor * x for kind, factor in pairs for end, x in values.items()}
