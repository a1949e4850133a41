"""The TOML file of `onoff fit`: models, priors and sources. It is data, and is never run."""

import re
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onoff_jax.errors import InputError
from onoff_jax.io.files import reading
from onoff_jax.io.inputs import Input, as_inputs, check_distinct
from onoff_jax.io.ogip.links import KEYWORDS
from onoff_jax.io.ogip.reader import Reader
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.stamps import Stamps, recording_stamps, stamp_files
from onoff_jax.io.tables.columns import matches
from onoff_jax.io.tables.selection import as_text
from onoff_jax.io.units import Band
from onoff_jax.spectra.expressions import parse_model
from onoff_jax.spectra.fitting import Fitter
from onoff_jax.spectra.models import Model
from onoff_jax.spectra.observations import Priors, Source, attempt_spectra, source_of
from onoff_jax.spectra.priors import LogUniform, Normal, Prior, Tabulated, Uniform

_OPTIONS = {
    "grouping": str | int,
    "live_points": int,
    "steps": int,
    "max_iterations": int,
    "samples": int,
    "flux": str,
    "seed": int,
}
_READING = {"energy": str, "drop_dubious": bool} | dict.fromkeys(KEYWORDS, str | list)
_DATA = _READING | {"spectra": str | list, "background": str, "priors": dict}
_PRIORS = {"uniform": (Uniform, [2]), "log_uniform": (LogUniform, [2]), "normal": (Normal, [2, 4])}


@dataclass(frozen=True)
class Entry:
    """A source that is not yet read."""

    name: str
    spectra: tuple[Input, ...]
    """With absolute paths, so that they are the same files on a worker."""
    options: ReadOptions
    known_background: bool
    priors: Priors

    def read(self) -> Source:
        return source_of(self.spectra, self.options, self.name, self.priors, self.known_background)


@dataclass(frozen=True)
class Config:
    """What a TOML file asks for."""

    fitter: Fitter
    entries: tuple[Entry, ...]
    expressions: Mapping[str, str]
    stamps: Stamps
    """Of the `files`, from before they were read."""

    @property
    def files(self) -> tuple[Path, ...]:
        """The file itself, the tables of models and priors, and any lists of spectra."""
        return tuple(map(Path, self.stamps))

    def model(self, name: str) -> Model:
        return self.fitter.candidate(name)[0]

    def source(self, name: str) -> Source:
        for entry in self.entries:
            if entry.name == name:
                return entry.read()
        raise InputError(f"{self.files[0]} has no source {name!r}; check the name.")


def read_config(path: str | Path, *, device: str = "auto") -> Config:
    """Read the models, priors and sources of a fit. Paths in the file are relative to it."""
    with recording_stamps() as recorded:
        return _read_config(Path(path), device, recorded)


def _read_config(path: Path, device: str, recorded: Stamps) -> Config:
    with reading(path):
        text = path.read_text("utf-8-sig")
    try:
        top = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML ({error}); correct that.") from None
    _check(top, _OPTIONS | _DATA | {"models": dict, "sources": list}, str(path), "models")
    folder, files = path.parent, [path]

    def priors(table: Mapping[str, Any]) -> Priors:
        return {key: _prior(key, it, folder, files) for key, it in table.get("priors", {}).items()}

    models, expressions = {}, {}
    for name, given in top["models"].items():
        table = {"model": given} if isinstance(given, str) else given
        _check(table, {"model": str, "priors": dict}, f"the model {name}", "model")
        model, tables = parse_model(table["model"], folder)
        models[name], expressions[name] = (model, priors(table)), table["model"]
        files += tables
    shared = priors(top)
    used = {key for model, _ in models.values() for key in model.parameters}
    options = {key: top[key] for key in _OPTIONS if key in top}
    fitter = Fitter(
        models, {k: v for k, v in shared.items() if k in used}, device=device, **options
    )

    entries = _entries(top, {}, folder, {}, jointly=False) if top.get("spectra") else []
    for number, table in enumerate(top.get("sources", []), 1):
        _check(table, _DATA | {"name": str}, f"source {number} of {path}", "spectra")
        if not table["spectra"]:
            raise InputError(f"Source {number} of {path} has no spectra; name its PHA files.")
        entries += _entries(top, table, folder, priors(table), jointly=True)
    if not entries:
        raise InputError(f"{path} has no source; add [[sources]] with spectra, or spectra on top.")
    check_distinct([spectrum for entry in entries for spectrum in entry.spectra])
    files += dict.fromkeys(
        it.listed_in for entry in entries for it in entry.spectra if it.listed_in
    )
    return Config(fitter, tuple(entries), expressions, stamp_files(files, recorded))


def _entries(
    top: Mapping[str, Any], own: Mapping[str, Any], folder: Path, priors: Priors, *, jointly: bool
) -> list[Entry]:
    """The source of one table, or else one for each spectrum that is named on top."""
    table = {**top, **own}
    if (background := table.get("background", "measured")) not in ("measured", "known"):
        raise InputError(
            f'The background is {background!r}; give "measured" or "known", '
            "and a file as background_file."
        )
    options = ReadOptions(**{key: table[key] for key in _READING if key in table})
    if options.energy:
        Band.parse(options.energy)
    is_known = background == "known"
    inputs = as_inputs(table["spectra"], options, folder.absolute())
    attempts = attempt_spectra(inputs, Reader(known_background=is_known), lambda _: None)
    spectra = [attempt.input for attempt in attempts]

    def name(spectrum: Input) -> str:
        listed = [spectrum.columns[key] for key in matches(spectrum.columns, ["name"])]
        given = as_text(listed[0])[0].decode(errors="replace") if listed else ""
        return str(own.get("name", given or Path(spectrum.name)))

    groups = [spectra] if jointly else [[spectrum] for spectrum in spectra]
    return [Entry(name(group[0]), tuple(group), options, is_known, priors) for group in groups]


def _check(table: Any, kinds: Mapping[str, Any], where: str, needed: str) -> None:
    if not isinstance(table, dict) or needed not in table:
        raise InputError(f"There is no key {needed} in {where}; add it.")
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"There is an unknown key {key} in {where}; use {', '.join(kinds)}.")
        if not isinstance(value, kinds[key]) or isinstance(value, bool) != (kinds[key] is bool):
            kind = getattr(kinds[key], "__name__", kinds[key])
            raise InputError(f"{key} is {value!r} in {where}; give a value of the type {kind}.")


def _prior(name: str, given: Any, folder: Path, files: list[Path]) -> Prior | float:
    if _are_numbers([given]):
        return float(given)
    if isinstance(given, dict) and len(given) == 1:
        ((kind, values),) = given.items()
        if kind == "tabulated" and isinstance(values, str):
            files.append(folder / values)
            return _read_tabulated(files[-1])
        if kind in _PRIORS and _are_numbers(values) and len(values) in _PRIORS[kind][1]:
            prior: Prior = _PRIORS[kind][0](*map(float, values))
            return prior
    raise InputError(
        f"Cannot read the prior of {name}; give a number, {{ uniform = [LOW, HIGH] }}, "
        '{ log_uniform = [LOW, HIGH] }, { normal = [MEAN, SIGMA] } or { tabulated = "FILE" }.'
    )


def _are_numbers(values: Any) -> bool:
    return isinstance(values, list) and all(
        type(value) is float or (type(value) is int and abs(value) <= sys.float_info.max)
        for value in values
    )


def _read_tabulated(path: Path) -> Tabulated:
    """Two columns of text, a value and its density, with or without a line of names."""
    with reading(path):
        lines = path.read_text("utf-8-sig").splitlines()
    bare = (line.partition("#")[0].replace('"', "").strip(" \t,;") for line in lines)
    rows = [re.split(r"[\s,;]+", line) for line in bare if line]
    if rows and rows[0][0][0].isalpha():
        del rows[0]
    try:
        value, density = zip(*(map(float, row) for row in rows), strict=True)
        return Tabulated(value, density)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    except ValueError:
        raise InputError(
            f"Cannot read the prior in {path}; give two numbers a line: a value and its density."
        ) from None
