"""What the user may say about how a catalog is read."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from onoff_jax.errors import InputError
from onoff_jax.io.units import band_text

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from onoff_jax.io.ogip.spectrum import Spectrum

Files = str | tuple[str, ...] | None


class FluxModel(Protocol):
    """What the reader needs of `spectra.AssumedModel`."""

    @property
    def exposure_unit(self) -> str: ...

    def exposure(
        self, spectrum: "Spectrum", used: "NDArray[np.bool_]"
    ) -> "NDArray[np.float64]": ...

    def files(self) -> list[Path]: ...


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
    background_file: Files = None
    """In place of a spectrum's BACKFILE: a file, a pattern, a list's column, or a file for each."""
    rmf: Files = None
    """Likewise for RESPFILE."""
    arf: Files = None
    """Likewise for ANCRFILE."""
    drop_dubious: bool = False
    """Leave out the channels of QUALITY 2."""
    stack: bool = False
    """Sum all rows into one."""
    background: str | None = None
    """The column of known backgrounds in the on region, in place of `n_off` and `alpha`."""
    containment: str | None = None
    """A column or a value: the share of the source's counts that fall in the on region."""
    leakage: str | None = None
    """Likewise for the off region."""

    @property
    def is_summed(self) -> bool:
        return bool(self.group_by or self.stack)

    def __post_init__(self) -> None:
        """Numbers, Quantities and paths become text, as a result file keeps them."""
        for name, as_text in _AS_TEXT.items():
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, as_text(given))


def _paths(given: Any) -> str | tuple[str, ...]:
    try:
        return fspath(given) if isinstance(given, str | PathLike) else tuple(map(fspath, given))
    except TypeError:
        raise InputError(f"Give a path, or a path for each spectrum, not {given!r}.") from None


def _channels(given: Any) -> str:
    is_pair = isinstance(given, tuple | list)
    return ":".join("" if end is None else str(end) for end in given) if is_pair else str(given)


_AS_TEXT: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("alpha", "containment", "leakage"), str),
    "energy": band_text,
    "channels": _channels,
    **dict.fromkeys(("background_file", "rmf", "arf"), _paths),
}
