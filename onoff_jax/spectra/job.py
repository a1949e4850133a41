"""The job of `onoff fit`: a sample's sources through the fitter, in parts that resume and shard."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from onoff_jax.batch import Job, Shard
from onoff_jax.engine.devices import describe
from onoff_jax.errors import BadRowsWarning, InputError, is_system_error
from onoff_jax.io.block import FAULT, Column
from onoff_jax.io.ogip.reader import Reader
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import recording_stamps, stamp_files
from onoff_jax.spectra.config import Config, Entry
from onoff_jax.spectra.fitting import Fitter
from onoff_jax.spectra.folding import fold
from onoff_jax.spectra.observations import Source, attempt_spectra

PART_SOURCES = 64


@dataclass(frozen=True)
class Part:
    """Consecutive sources, and the first one's place in the sample."""

    entries: tuple[Entry, ...]
    first: int

    def read(self) -> "Part":
        return self


def fit_job(config: Config, part_rows: int | None = None, shard: Shard | None = None) -> Job[Part]:
    """The job for a TOML file. Its sources, or the shard's, are tried before any is fitted."""
    size = PART_SOURCES if part_rows is None else part_rows
    if size < 1:
        raise InputError("A part needs at least one source; raise --part-rows.")
    entries, fitter = config.entries, config.fitter
    parts = [Part(entries[first : first + size], first) for first in range(0, len(entries), size)]
    files = list(config.files)
    with recording_stamps() as recorded:
        for entry in entries:
            reader = Reader(known_background=entry.known_background)
            with suppress(InputError):  # Reading it for the fit says what is wrong.
                found = attempt_spectra(entry.spectra, reader, lambda it: it.instrument.files())
                files += [file for attempt in found for file in attempt.result or ()]
    files += filter(Path.is_file, map(Path, recorded))
    stamps = stamp_files(files, {**recorded, **config.stamps})
    names = tuple(stamps)
    job = Job(
        pieces=lambda: parts,
        function=partial(_fit_part, fitter),
        settings=fitter.settings() | {"expressions": dict(config.expressions)},
        identity={"names": [entry.name for entry in entries], "part_rows": size},
        files=names,
        stamps=stamps,
        attributes={"kind": "fit", "columns": fitter.meanings(), "inputs": {"files": names}},
        device=partial(describe, fitter.device),
        rows=len(entries),
        cut=_cut,
    )
    tried = [entry for it in (shard.pieces(job) if shard else parts) for entry in it.read().entries]
    faults = []
    for entry in tried:
        if isinstance(source := _usable(fitter, entry), InputError):
            faults.append(source)
        else:
            fitter.check(source)
    if len(faults) == len(entries):
        raise faults[0]
    if faults:
        complaint = f"{len(faults):,} of {len(tried):,} sources cannot be fitted. The first: "
        warnings.warn(f"{complaint}{faults[0]}", BadRowsWarning, stacklevel=2)
    return job


def _usable(fitter: Fitter, entry: Entry) -> Source | InputError:
    """A source, or why it cannot be fitted."""
    try:
        fold(source := entry.read(), fitter.grouping)
    except InputError as error:
        if is_system_error(error.__cause__):
            raise
        return InputError(str(error))
    return source


def _fit_part(fitter: Fitter, part: Part) -> Rows:
    found = [_usable(fitter, entry) for entry in part.entries]
    pieces = [fitter.unfitted([])]
    # A source's random numbers rest on its place, so each unbroken run of them is fitted as one.
    for _, run in groupby(range(len(found)), lambda i: isinstance(found[i], Source)):
        rows = list(run)
        if sources := [source for i in rows if isinstance(source := found[i], Source)]:
            pieces.append(fitter(sources, part.first + rows[0]))
        else:
            pieces.append(fitter.unfitted([part.entries[i].name for i in rows]))
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    faults = [b"" if isinstance(it, Source) else str(it).encode(errors="replace") for it in found]
    return Rows(columns, {FAULT: Column(np.array(faults, "S"))})


def _cut(part: Part, start: Fraction, stop: Fraction) -> Part:
    first, last = (math.ceil(edge * len(part.entries)) for edge in (start, stop))
    return Part(part.entries[first:last], part.first + first)
