"""What the user may say about how a catalog is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from onoff_jax.io.ogip.spectrum import Spectrum


class FluxModel(Protocol):
    """What the reader needs of `spectra.AssumedModel`."""

    @property
    def exposure_unit(self) -> str: ...

    def exposure(
        self, spectrum: "Spectrum", used: "NDArray[np.bool_]"
    ) -> "NDArray[np.float64]": ...

    def files(self, spectrum: "Spectrum") -> list[Path]: ...


@dataclass(frozen=True)
class ReadOptions:
    """The reader's options. None leaves the choice to the reader."""

    n_on: str | None = None
    """The column of on counts."""
    n_off: str | None = None
    """The column of off counts."""
    alpha: str | None = None
    """A column, a value, or a ratio of either: `1/tau`, `t_on/t_off`, `33/525`."""
    name: str | None = None
    """The column that names each row."""
    exposure: str | None = None
    """The column of exposures. Spectra have one, called `exposure`."""
    group_by: str | None = None
    """Sum the rows that have the same value in this column."""
    table: str | None = None
    """The HDF5 path or FITS extension, in a file that holds several tables."""
    energy: str | None = None
    """The band of a spectrum, as `0.5:8keV`."""
    channels: str | None = None
    """The channels of a spectrum, as `39:68`, both ends included."""
    per_group: bool = False
    """One row for each group of a spectrum's channels, not one for the file."""
    flux: FluxModel | None = None
    """Take as a spectrum's exposure the counts that a unit of flux gives under this model."""
    alpha_sigma: str | None = None
    """The column of relative errors on alpha."""
