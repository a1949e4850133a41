"""What is fitted: the observations of each source, with their responses."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.inputs import Attempt, Input, as_inputs, open_inputs
from onoff_jax.io.ogip.reader import Reader
from onoff_jax.io.ogip.spectrum import NoChannelError, Response, Spectrum
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.units import Band, in_unit
from onoff_jax.spectra.priors import Prior

Floats = NDArray[np.float64]
Priors = Mapping[str, Prior | float]
"""For each parameter a prior, or a number at which it is fixed."""

_UNITS = {"exposure": "s", "e_min": "keV", "e_max": "keV", "alpha": ""}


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
            given = in_unit(given, _UNITS[name], name) if name in _UNITS else given
            values = np.ma.filled(np.ma.asarray(given, np.float64), np.nan)
            if values.shape not in ((), shape[:1]):
                raise InputError(f"Give {what} one value of {name} for each channel.")
            allowed = values > 0 if name in ("alpha", "exposure") else values >= 0
            if not (name.startswith("e_") or (np.isfinite(values) & allowed).all()):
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
    unit: str = "keV"
    """That in which its energies are drawn."""

    def __post_init__(self) -> None:
        if not self.observations:
            raise InputError(f"The source {self.name!r} has no observation; give it a spectrum.")


def flux_band(given: Any) -> Band:
    """The band of a flux, from text such as "2:10keV" or from two Quantities."""
    band = Band.parse(given)
    if not 0 < band.low < band.high < math.inf:
        raise InputError(f"A flux needs both ends of its band, unlike {given!r}; give LOW:HIGH.")
    return band


def read_source(
    paths: Any,
    *,
    name: str | None = None,
    priors: Priors | None = None,
    energy: Any = None,
    known_background: bool = False,
    background_file: Any = None,
    rmf: Any = None,
    arf: Any = None,
    drop_dubious: bool = False,
) -> Source:
    """One object from the good channels of its spectra that lie wholly in a band, as "1:8keV".

    The spectra, and the options that name their files, are those of `read_catalog`. One with no
    such channel adds nothing. With `known_background`, the scaled background is taken as exact.
    """
    files = {"background_file": background_file, "rmf": rmf, "arf": arf}
    options = ReadOptions(energy=energy, drop_dubious=drop_dubious, **files)
    return source_of(as_inputs(paths, options), options, name, priors or {}, known_background)


def source_of(
    inputs: Sequence[Input],
    options: ReadOptions,
    name: str | None,
    priors: Priors,
    known_background: bool,
) -> Source:
    band = Band.parse(options.energy) if options.energy else None

    def observe(spectrum: Spectrum) -> Observation:
        spectrum.instrument.files()
        used = spectrum.select(band, drop_dubious=options.drop_dubious)
        n_off, alpha = spectrum.n_off[used], spectrum.alpha[used]
        e_min, e_max = spectrum.instrument.energy_bounds()
        observation = Observation(
            n_on=spectrum.n_on[used],
            response=spectrum.instrument.response(used).product(),
            exposure=spectrum.scale[used],
            e_min=e_min[used],
            e_max=e_max[used],
            n_off=n_off,
            alpha=alpha,
            group=spectrum.group[used],
            path=spectrum.path,
        )
        return observation.with_background(alpha * n_off) if known_background else observation

    reader = Reader(known_background=known_background, with_matrices=True)
    attempts = attempt_spectra(inputs, reader, observe)
    errors = [attempt.error for attempt in attempts if attempt.error]
    faults = [error for error in errors if not isinstance(error, NoChannelError)]
    if faults or len(errors) == len(attempts):
        raise (faults or errors)[0]
    observations = [attempt.result for attempt in attempts if attempt.result]
    name = Path(attempts[0].input.name).name if name is None else name
    return Source(observations, name, priors, unit=band.unit if band else "keV")


def attempt_spectra[T](
    inputs: Sequence[Input], reader: Reader, use: Callable[[Spectrum], T]
) -> list[Attempt[T]]:
    """What `use` makes of each spectrum, where no input may be a table."""
    attempts = []
    for item in open_inputs(inputs, ReadOptions(), reader, use):
        if not isinstance(item, Attempt):
            raise InputError(f"{item.source} is a table; give PHA files, or a list of them.")
        attempts.append(item)
    return attempts
