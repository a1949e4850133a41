"""Fit every model to every source: fold, sort into shapes, sample, and sum the runs up."""

import math
import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from onoff_jax.batch.tally import Tally
from onoff_jax.engine import devices
from onoff_jax.errors import BadRowsWarning, InputError, check_count
from onoff_jax.io.units import band_text
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.spectra.checking import check_folded
from onoff_jax.spectra.comparison import UNDECIDED
from onoff_jax.spectra.evidence import integrate, mixed, resample
from onoff_jax.spectra.folding import Folded, Grouping, check_grouping, fold
from onoff_jax.spectra.likelihood import IMPOSSIBLE, Problem, in_model_units, pose, split_priors
from onoff_jax.spectra.models import Model
from onoff_jax.spectra.nested import Run, Settings, run_nested
from onoff_jax.spectra.observations import Priors, Source, flux_band
from onoff_jax.spectra.results import Fit, SampleFit, as_columns, meanings
from onoff_jax.status import Status

Models = Mapping[str, Model | tuple[Model, Priors]]
"""Models by name. One that is paired with priors takes those before the shared ones."""

_GPU_BATCH = 64
_PATIENCE = 4
"""A run whose chains mixed poorly is repeated once, with chains this many times as long."""
_MOST_INFLATION = 2.0
_SIMULATIONS = 999


def fit(
    sources: Source | Sequence[Source], models: Models, priors: Priors | None = None, **options: Any
) -> SampleFit:
    """The evidence, posterior and best fit of each model on each source.

    The `options` are the keyword fields of `Fitter`.
    """
    fitter = Fitter(models, priors or {}, **options)
    columns = fitter([sources] if isinstance(sources, Source) else sources)
    if complaint := Tally.of(columns).complaint:
        warnings.warn(f"{complaint}.", BadRowsWarning, stacklevel=2)
    attributes = {"kind": "fit", "settings": fitter.settings(), "columns": fitter.meanings()}
    return SampleFit(columns, attributes | {"device": devices.describe(fitter.device)})


@dataclass(frozen=True)
class Fitter:
    """Turns sources into the columns of a result file."""

    models: Models
    priors: Priors
    grouping: Grouping = field(default="auto", kw_only=True)
    live_points: int = field(default=400, kw_only=True)
    """The error of ln Z falls as the square root of this."""
    steps: int | None = field(default=None, kw_only=True)
    """The length of each chain; by default 2 more than twice the free parameters."""
    max_iterations: int = field(default=500, kw_only=True)
    """Each halves the prior volume."""
    samples: int = field(default=1000, kw_only=True)
    flux: str | None = field(default=None, kw_only=True)
    """A band such as "2:10keV", for samples of `photon_flux` and `energy_flux`."""
    seed: int = field(default=0, kw_only=True)
    device: str = field(default="auto", kw_only=True)
    batch: int | None = field(default=None, kw_only=True)
    """Sources side by side: up to 64 on each GPU, and one on each core of a CPU."""

    def __post_init__(self) -> None:
        if not find_spec("blackjax"):
            raise InputError(
                "Spectral fits need blackjax; install the package with its spectra extra."
            )
        if not isinstance(self.models, Mapping) or not self.models:
            raise InputError('Give the models by name, as in {"plain": power_law()}.')
        for name in self.models:
            if not re.fullmatch(r"\w[\w+-]*", str(name)) or name == UNDECIDED:
                raise InputError(f"{name!r} cannot name a model; use letters, digits, _, + and -.")
            model, own = self._entry(name)
            if not isinstance(model, Model):
                raise InputError(f"{name} is no model; build one from components like power_law().")
            if not model.emits:
                raise InputError(f"{name} has no component that emits; multiply it by a spectrum.")
            if unknown := [key for key in own if key not in model.parameters]:
                raise InputError(f"The model {name} has no parameter {unknown[0]}; drop its prior.")
        check_grouping(self.grouping)
        check_count("live_points", self.live_points, 50, 10**5)
        check_count("max_iterations", self.max_iterations, 1, 10**4)
        check_count("samples", self.samples, 100, 10**5)
        check_count("seed", self.seed, 0, 2**63)
        for name, value in (("steps", self.steps), ("batch", self.batch)):
            check_count(name, 1 if value is None else value, 1, 4096)
        if self.flux is not None:
            object.__setattr__(self, "flux", band_text(self.flux))
            flux_band(self.flux)

    def settings(self) -> dict[str, Any]:
        """What determines the results, for the result file."""
        options = [f.name for f in fields(self) if f.kw_only and f.name not in ("device", "batch")]
        priors = {
            name: {key: str(prior) for key, prior in self.candidate(name)[1].items()}
            for name in self.models
        }
        plain = {name: np.asarray(getattr(self, name)).item() for name in options}
        return {"models": list(self.models), "priors": priors, **plain}

    def meanings(self) -> dict[str, str]:
        return meanings({name: list(self._entry(name)[0].parameters) for name in self.models})

    def candidate(self, name: str, source: Source | None = None) -> tuple[Model, Priors]:
        """A model with the priors that hold for it, on a source if one is given."""
        model, own = self._entry(name)
        priors = {**self.priors, **own, **(source.priors if source else {})}
        return model, in_model_units(model, priors)

    def check(self, source: Source) -> None:
        """Refuse a source whose priors do not suit the models."""
        known = set(self.priors)
        for name in self.models:
            model, priors = self.candidate(name, source)
            known |= set(model.parameters)
            try:
                split_priors(model, priors)
            except InputError as error:
                raise InputError(f"For {name} on {source.name or 'a source'}: {error}") from None
        if unknown := [key for key in source.priors if key not in known]:
            raise InputError(f"No model has the parameter {unknown[0]} of {source.name}; drop it.")

    def __call__(self, sources: Sequence[Source], first: int = 0) -> dict[str, NDArray[Any]]:
        """`first` is the first source's place in the sample, on which its random numbers rest."""
        if not sources or not all(isinstance(source, Source) for source in sources):
            raise InputError("Give one or more sources, such as read_source() makes.")
        for source in sources:
            self.check(source)
        found = devices.find(self.device)
        on_cpu = devices.is_cpu(found[0])
        # However few the sources, each card gets its share of them.
        size = self.batch or (
            1 if on_cpu else min(_GPU_BATCH, math.ceil(len(sources) / len(found)))
        )
        with kernel_settings():
            # A table is large, so it is sent to each device once.
            placed = [{n: jax.device_put(self._entry(n)[0], d) for n in self.models} for d in found]

        def work(start: int) -> dict[str, list[Fit]]:
            turn = start // size % len(found)
            with kernel_settings(), jax.default_device(found[turn]):
                return self._fit_batch(placed[turn], sources[start : start + size], first + start)

        with ThreadPoolExecutor(devices.cores() if on_cpu else 2 * len(found)) as pool:
            parts = list(pool.map(work, range(0, len(sources), size)))
        fits = {name: [one for part in parts for one in part[name]] for name in self.models}
        return as_columns([source.name for source in sources], fits)

    def unfitted(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The columns for sources whose spectra cannot be used, of which there may be none."""
        fits = {
            name: [self._failed(self._entry(name)[0], Status.BAD_SPECTRUM)] * max(1, len(names))
            for name in self.models
        }
        return {name: it[: len(names)] for name, it in as_columns(names or [" "], fits).items()}

    def _entry(self, name: str) -> tuple[Model, Priors]:
        entry = self.models[name]
        return entry if isinstance(entry, tuple) else (entry, {})

    def _fit_batch(
        self, models: Mapping[str, Model], sources: Sequence[Source], first: int
    ) -> dict[str, list[Fit]]:
        folded = [fold(source, self.grouping) for source in sources]
        fits = {}
        for name, model in models.items():
            problems = [
                pose(one, model, self.candidate(name, source)[1])
                for one, source in zip(folded, sources, strict=True)
            ]
            generators = [
                np.random.default_rng([self.seed, index, _digest(source.name), _digest(name)])
                for index, source in enumerate(sources, first)
            ]
            runs = self._sample(model, problems, generators, 1)
            again = [i for i, run in enumerate(runs) if _needs_longer_chains(run)]
            picked = [problems[i] for i in again], [generators[i] for i in again]
            for i, run in zip(again, self._sample(model, *picked, _PATIENCE), strict=True):
                runs[i] = run
            each = zip(folded, problems, runs, generators, strict=True)
            fits[name] = [self._sum_up(model, *one) for one in each]
        return fits

    def _sample(
        self,
        model: Model,
        problems: Sequence[Problem],
        generators: Sequence[np.random.Generator],
        patience: int,
    ) -> list[Run]:
        shapes = defaultdict(list)
        for i, problem in enumerate(problems):
            shapes[problem.shape].append(i)
        runs: dict[int, Run] = {}
        for members in shapes.values():
            steps = patience * (self.steps or 2 * len(problems[members[0]].free) + 2)
            settings = Settings(self.live_points, steps, self.max_iterations)
            # Repeats fill a batch up to a power of 4, so that few sizes are compiled.
            size = 4 ** math.ceil(math.log2(len(members)) / 2)
            seeds = np.resize([generators[i].integers(2**63) for i in members], size).tolist()
            batch = [problems[i] for i in np.resize(members, size)]
            runs |= dict(zip(members, run_nested(model, batch, seeds, settings), strict=False))
        return [runs[i] for i in range(len(problems))]

    def _sum_up(
        self, model: Model, folded: Folded, problem: Problem, run: Run, rng: np.random.Generator
    ) -> Fit:
        if status := _status(run):
            return self._failed(model, status)
        log_z, error, weights, _ = integrate(run)
        points = np.vstack([run.peak, run.position[resample(weights, self.samples, rng)]])
        values = problem.parameters(points)
        best = {name: float(values[name][0]) for name in model.parameters}
        samples = {name: values[name][1:] for name in model.parameters}
        p_value = check_folded(folded, model, samples, _SIMULATIONS, rng).p_value
        for name in self._fluxes:
            flux = getattr(model, name)(*flux_band(self.flux)[:2], samples)
            samples[name] = np.broadcast_to(flux, self.samples)
        return Fit(log_z, error, -2 * run.peak_log_likelihood, p_value, status, best, samples)

    def _failed(self, model: Model, status: Status) -> Fit:
        best = dict.fromkeys(model.parameters, np.nan)
        samples = {name: np.full(self.samples, np.nan) for name in (*best, *self._fluxes)}
        return Fit(np.nan, np.nan, np.nan, np.nan, status, best, samples)

    @property
    def _fluxes(self) -> tuple[str, ...]:
        return ("photon_flux", "energy_flux") if self.flux else ()


def _needs_longer_chains(run: Run) -> bool:
    return run.ended and (not mixed(run) or integrate(run).inflation > _MOST_INFLATION)


def _status(run: Run) -> Status:
    if run.log_likelihood[0] < 2 * IMPOSSIBLE or run.log_likelihood[-1] < IMPOSSIBLE / 2:
        # The model is NaN somewhere in its priors, or nowhere possible.
        return Status.BAD_ARGUMENT
    return Status.GOOD if run.ended and mixed(run) else Status.NOT_CONVERGED


def _digest(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))
