"""What is fitted: the observations of each source, with their responses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.response import Response, read_response, response_files
from onoff_jax.io.ogip.spectrum import Spectrum, read_spectrum
from onoff_jax.io.tables.formats.spectrum import parse_energies
from onoff_jax.spectra.priors import Prior

Floats = NDArray[np.float64]
Priors = Mapping[str, Prior | float]
"""For each parameter a prior, or a number at which it is fixed."""


@dataclass(frozen=True, eq=False)
class Observation:
    """The channels of one spectrum that are fitted. Each array has one value a channel.

    The background is measured (`n_off` and `alpha`), known (`background`), or absent.
    """

    n_on: Floats
    response: Response
    exposure: float | Floats
    """In seconds."""
    e_min: Floats
    """In keV. The channels' energies serve only for plots."""
    e_max: Floats
    n_off: Floats | None = None
    alpha: Floats | None = None
    background: Floats | None = None
    """The expected background counts in the on region."""
    group: NDArray[np.intp] | None = None
    """Neighbours with one label form a group, as the file's GROUPING has it."""
    path: Path | None = None

    def __post_init__(self) -> None:
        measured = self.n_off is not None
        if measured != (self.alpha is not None) or (measured and self.background is not None):
            raise InputError("Give an observation either n_off and alpha, or a known background.")
        what = self.path or "an observation"
        shape = self.response.matrix.shape
        if not shape[0] or shape != (np.size(self.n_on), len(self.response.energy_low)):
            raise InputError(f"The response of {what} must be channels × energies, not {shape}.")
        for name in ("n_on", "exposure", "e_min", "e_max", "n_off", "alpha", "background"):
            if (given := getattr(self, name)) is None:
                continue
            values = np.ma.filled(np.ma.asarray(given, np.float64), np.nan)
            if values.shape not in ((), shape[:1]):
                raise InputError(f"Give {what} one value of {name} for each channel.")
            allowed = values > 0 if name in ("alpha", "exposure") else values >= 0
            if not (np.isfinite(values) & (allowed | name.startswith("e_"))).all():
                raise InputError(
                    f"{name} is missing or out of range in a channel of {what}; leave that out."
                )
            object.__setattr__(self, name, np.broadcast_to(values, shape[:1]))

    def with_background(self, background: ArrayLike) -> "Observation":
        """The same counts, with these expected background counts taken as exact."""
        return replace(self, n_off=None, alpha=None, background=np.asarray(background))


@dataclass(frozen=True, eq=False)
class Source:
    """One object. Its observations are fitted jointly, and its own `priors` come first."""

    observations: Sequence[Observation]
    name: str = ""
    priors: Priors = field(default_factory=dict)
    truth: Mapping[str, float] = field(default_factory=dict)
    """The parameters of a simulated source. A fit does not look at them."""

    def __post_init__(self) -> None:
        if not self.observations:
            raise InputError(f"The source {self.name!r} has no observation; give it a spectrum.")


def _read_observation(path: Path, energy: str | None, known_background: bool) -> Observation | None:
    """None if no channel is fitted."""
    spectrum = read_spectrum(path, known_background=known_background)
    response_files(spectrum)
    used = spectrum.good
    if energy:
        used &= spectrum.in_band(*parse_energies(energy))
    if not used.any():
        return None
    empty = empty_observation(spectrum, used)
    n_on, n_off, alpha = spectrum.n_on[used], spectrum.n_off[used], spectrum.alpha[used]
    if known_background:
        return replace(empty, n_on=n_on, background=alpha * n_off)
    return replace(empty, n_on=n_on, n_off=n_off, alpha=alpha)


def empty_observation(spectrum: Spectrum, used: NDArray[np.bool_]) -> Observation:
    """Some channels of a spectrum with their response and exposure, but no counts."""
    response = read_response(spectrum)
    e_min, e_max = spectrum.energy_bounds()
    return Observation(
        n_on=np.zeros(used.sum()),
        response=replace(response, matrix=sparse.csr_array(response.matrix)[used]),
        exposure=spectrum.exposure * spectrum.areascal[used],
        e_min=e_min[used],
        e_max=e_max[used],
        group=spectrum.group[used],
        path=spectrum.path,
    )


def parse_band(text: str) -> tuple[float, float]:
    """The band of a flux in keV, from text such as "2:10keV"."""
    low, high = parse_energies(text)
    if not 0 < low < high < math.inf:
        raise InputError(f"A flux needs both ends of its band, unlike {text!r}; give LOW:HIGH.")
    return low, high


def read_source(
    paths: str | Path | Sequence[str | Path],
    *,
    name: str | None = None,
    priors: Priors | None = None,
    energy: str | None = None,
    known_background: bool = False,
) -> Source:
    """One object from the good channels of its PHA files that lie wholly in a band, as "1:8keV".

    A file with no such channel adds nothing. With `known_background`, the scaled background
    spectrum is taken as exact.
    """
    files = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    if not files:
        raise InputError("No spectrum was given; name at least one PHA file.")
    if len({file.resolve() for file in files}) < len(files):
        raise InputError(f"A spectrum of {name or files[0]} is given twice; give each once.")
    observations = [o for file in files if (o := _read_observation(file, energy, known_background))]
    if not observations:
        band = f" wholly inside {energy}" if energy else ""
        raise InputError(
            f"{name or files[0]} has no good channel{band}; widen the band or leave the source out."
        )
    return Source(observations, files[0].name if name is None else name, priors or {})
