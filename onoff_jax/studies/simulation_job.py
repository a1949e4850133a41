"""Simulated surveys of any size, a part at a time: into a result file, or only into a report."""

import hashlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from onoff_jax.batch import Job, Outcome, Shard, catalog_job, run_job
from onoff_jax.batch.catalogs import MEANINGS, default_part_rows, least_row_bytes, parts_at_once
from onoff_jax.batch.tally import Tally
from onoff_jax.engine.devices import describe
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.errors import BadRowsWarning, InputError, check_count
from onoff_jax.io.block import Block, concatenate
from onoff_jax.io.catalog import ReadOptions, open_catalog
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import Stamps
from onoff_jax.studies.distributions import Distribution
from onoff_jax.studies.survey_report import SurveyReport, summarize
from onoff_jax.studies.surveys import MOST_ROWS, TRUTH_MEANINGS, Rate, Survey

if TYPE_CHECKING:
    from distributed import Client


def run_simulation(
    mu_sig: Rate,
    mu_bkg: Rate,
    alpha: Rate,
    output: str | Path,
    *,
    rows: int | None = None,
    fraction: float = 1.0,
    seed: int = 0,
    shard: str | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    part_rows: int | None = None,
    **options: Any,
) -> Outcome:
    """Draw and analyse a survey of any size into a result file. Options are as in `run_catalog`."""
    survey = Survey.of(mu_sig, mu_bkg, alpha, rows, fraction, seed)
    job = simulation_job(survey, Analysis(**options), part_rows)
    share = None if shard is None else Shard.parse(shard)
    outcome = run_job(job, output, shard=share, client=client, overwrite=overwrite)
    if outcome.tally.complaint:
        warnings.warn(f"{outcome.tally.complaint}.", BadRowsWarning, stacklevel=2)
    return outcome


def survey_report(
    path: str | Path, *, statistic: str = "bayes_z", threshold: float = 5.0
) -> SurveyReport:
    """Completeness, purity, bias and coverage, from the result file of a simulation."""
    results = read_results(path)
    if results.kind != "simulation":
        raise InputError(f"{path} holds no simulated survey; make one with `onoff simulate -o`.")
    return summarize(results.blocks(), results.settings, statistic, threshold)


def stream_report(job: Job["Part"], statistic: str, threshold: float) -> tuple[SurveyReport, Tally]:
    """The report on a job's rows, which are not kept."""
    tally = Tally()

    def blocks() -> Iterator[Any]:
        nonlocal tally
        for piece in job.pieces():
            columns = job.function(piece.read()).columns
            tally += Tally.of(columns)
            yield columns

    report = summarize(blocks(), job.settings, statistic, threshold)
    if tally.bad_rows == tally.rows:
        raise InputError(f"No row is good, so check the rates: {tally.complaint}.")
    return report, tally


@dataclass(frozen=True)
class Part:
    """A range of a survey's rows."""

    start: int
    stop: int

    def read(self) -> "Part":
        return self

    def cut(self, start: Fraction, stop: Fraction) -> "Part":
        size = self.stop - self.start
        return Part(self.start + math.ceil(start * size), self.start + math.ceil(stop * size))


class RateTable(NamedTuple):
    """A user's true rates: the block's `n_on` is the signal, and its `n_off` the background."""

    block: Block
    inputs: dict[str, Any]
    """The result file's attribute of that name."""
    stamps: Stamps

    @classmethod
    def read(cls, path: str, signal: str, background: str, alpha: str | None) -> "RateTable":
        reading = ReadOptions(n_on=signal, n_off=background, alpha=alpha)
        try:
            catalog = open_catalog([path], reading)
        except InputError as error:
            text = str(error).replace("`n_on`", "`signal`").replace("`n_off`", "`background`")
            raise InputError(text) from None
        inputs = catalog_job(catalog, reading, Analysis()).attributes["inputs"]
        kept = {key: inputs[key] for key in ("files", "numerals")}
        return cls(concatenate(list(catalog.blocks())), kept, catalog.stamps)


def simulation_job(
    survey: Survey, analysis: Analysis, part_rows: int | None = None, table: RateTable | None = None
) -> Job[Part]:
    """The job for a survey. If its rates came from a `table`, that lends its other columns."""
    block, inputs, stamps = table or (None, {"files": ()}, {})
    step = default_part_rows(analysis)
    step = step if part_rows is None else check_count("part_rows", part_rows, 1, MOST_ROWS)
    size, digest = survey.size, hashlib.sha256()
    for rate in survey.rates.values():
        digest.update(b"" if isinstance(rate, Distribution) else rate.tobytes())
    meanings = MEANINGS | TRUTH_MEANINGS | analysis.meanings()
    if block is None or block.name is None:
        del meanings["name"]
    return Job(
        pieces=lambda: (Part(start, min(start + step, size)) for start in range(0, size, step)),
        function=partial(_simulate_part, survey, analysis, block),
        settings=analysis.settings() | survey.settings(),
        identity={"rates": digest.hexdigest(), "part_rows": step},
        files=inputs["files"],
        stamps=stamps,
        attributes={"kind": "simulation", "columns": meanings, "inputs": inputs},
        device=partial(describe, analysis.device),
        rows=size,
        cut=Part.cut,
        piece_rows=lambda piece: piece.read().stop - piece.read().start,
        row_bytes=least_row_bytes(meanings, analysis),
        threads=partial(parts_at_once, analysis),
    )


def _simulate_part(survey: Survey, analysis: Analysis, table: Block | None, part: Part) -> Rows:
    columns = survey.analyse(analysis, part.start, part.stop)
    if table is None:
        return Rows(columns)
    index = np.arange(part.start, part.stop) % len(table)
    names = {} if table.name is None else {"name": table.name[index]}
    extra = {name: column.map(lambda x: x[index]) for name, column in table.extra.items()}
    return Rows(names | columns, extra)
