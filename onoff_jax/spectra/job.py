"""The job of `onoff fit`: a sample's sources through the fitter, in parts that resume and shard."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from onoff_jax.batch import Job, Shard
from onoff_jax.engine.devices import describe
from onoff_jax.errors import InputError
from onoff_jax.io.ogip.response import response_files
from onoff_jax.io.ogip.spectrum import read_spectrum
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import recording_stamps, stamp_files
from onoff_jax.spectra.config import Config, Entry
from onoff_jax.spectra.fitting import Fitter
from onoff_jax.spectra.folding import fold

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
            for path in entry.spectra:
                spectrum = read_spectrum(path, known_background=entry.known_background)
                files += [path, spectrum.background, *response_files(spectrum)]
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
    for piece in shard.pieces(job) if shard else parts:
        for entry in piece.read().entries:
            source = entry.read()
            fitter.check(source)
            fold(source, fitter.grouping)
    return job


def _fit_part(fitter: Fitter, part: Part) -> Rows:
    if not part.entries:
        return Rows(fitter.no_rows())
    return Rows(fitter([entry.read() for entry in part.entries], part.first))


def _cut(part: Part, start: Fraction, stop: Fraction) -> Part:
    first, last = (math.ceil(edge * len(part.entries)) for edge in (start, stop))
    return Part(part.entries[first:last], part.first + first)
