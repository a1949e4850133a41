"""The job of `onoff run`: a catalog through the analysis."""

import math
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, fields
from fractions import Fraction
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.batch.flux_points import FluxColumns
from onoff_jax.batch.job import Job, Outcome
from onoff_jax.batch.runner import check_run, run_job
from onoff_jax.batch.shards import Shard
from onoff_jax.errors import BadRowsWarning, InputError
from onoff_jax.io.block import FAULT
from onoff_jax.io.catalog import Block, Catalog, ReadOptions, open_catalog
from onoff_jax.io.inputs import as_inputs
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.units import inverse_unit
from onoff_jax.status import Status

if TYPE_CHECKING:
    from distributed import Client

    from onoff_jax.engine.pipeline import Analysis

_PART_ROWS = 2**20
"""What the engine gives a GPU at once."""
_PART_GRID_POINTS = 2**22
_FLOAT_BYTES = 8

MEANINGS: dict[str, str] = {
    "name": "the row's name in the input",
    "n_on": "counts in the on region",
    "n_off": "counts in the off region",
    "alpha": "on exposure / off exposure",
    "background": "the known background, in counts in the on region",
    "containment": "the share of the source's counts in the on region",
    "leakage": "the share of the source's counts in the off region",
}


def run_catalog(
    sources: Any,
    output: str | Path,
    *,
    shard: str | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    part_rows: int | None = None,
    **options: Any,
) -> Outcome:
    """Analyse catalog files, spectra or gammapy datasets into a result file, as `onoff run` does.

    `options` are those of the analysis (`hpd`, `upper_limit`, `grid`, `device`, ...) and of the
    reader (`n_on`, `alpha`, `exposure`, ...). `shard` is "I/N", and `client` a Dask client.
    `alpha_sigma` is a number, or the name of a column.
    """
    from onoff_jax.engine.pipeline import Analysis

    names = [field.name for field in fields(ReadOptions) if field.name in options]
    if "alpha_sigma" in names and not isinstance(options["alpha_sigma"], str):
        names.remove("alpha_sigma")
    reading = ReadOptions(**{name: options.pop(name) for name in names})
    analysis = Analysis(**options)
    share = None if shard is None else Shard.parse(shard)
    sources = list(sources) if isinstance(sources, Iterator) else sources
    paths = [str(one.link.path) for one in as_inputs(sources, reading) if one.link]
    check_run(output, paths, shard=share, overwrite=overwrite)
    catalog = open_catalog(sources, reading)
    job = catalog_job(catalog, reading, analysis, part_rows)
    outcome = run_job(job, output, shard=share, client=client, overwrite=overwrite)
    complaints = [outcome.tally.complaint and f"{outcome.tally.complaint}.", catalog.complaint]
    if complaint := " ".join(filter(None, complaints)):
        warnings.warn(complaint, BadRowsWarning, stacklevel=2)
    return outcome


def catalog_job(
    catalog: Catalog, reading: ReadOptions, analysis: "Analysis", part_rows: int | None = None
) -> Job[Block]:
    """The job that analyses a catalog, which was opened with the options `reading`."""
    from onoff_jax.engine.devices import describe

    part_rows = rows_in_a_part(analysis, part_rows)
    measured, settings = catalog.schema.measured, analysis.settings()
    meanings = {name: text for name, text in MEANINGS.items() if name in ("name", *measured)}
    if reading.alpha_sigma:
        uncertain = "the background" if reading.background else "alpha"
        meanings["alpha_sigma"], settings["alpha_sigma"] = (
            f"relative error on {uncertain}",
            "by row",
        )
    meanings |= analysis.meanings(error_by_row=bool(reading.alpha_sigma), inputs=measured)
    if not catalog.schema.named:
        del meanings["name"]
    signals = tuple(analysis.signal_columns())
    units = {}
    kind = "flux" if reading.flux else "rate"
    if catalog.schema.has_exposure:
        meanings["exposure"] = (
            "the counts for a unit of flux" if reading.flux else "the exposure of the on region"
        )
        meanings |= {f"{name}_{kind}": f"{name} / exposure" for name in signals}
        if catalog.exposure_unit:
            inverse = inverse_unit(catalog.exposure_unit)
            units = {"exposure": catalog.exposure_unit} | {f"{n}_{kind}": inverse for n in signals}
    points = None
    if reading.flux:
        points = FluxColumns(units["mode_flux"], differential=reading.has_flux_points)
        meanings, units = meanings | points.meanings(), units | points.units()
    given = {key: value for key, value in asdict(reading).items() if value not in (None, False)}
    inputs = {
        "files": catalog.files,
        "columns": catalog.chosen,
        "options": given,
        "numerals": [name for name, field in catalog.schema.extra.items() if field.numerals],
    }
    return Job(
        pieces=partial(catalog.pieces, part_rows),
        function=_AnalyseBlock(analysis, signals, kind, catalog.has_faults, points),
        settings=settings,
        # A spectrum's row is named after its file.
        identity={
            "names": [Path(source).name for source in catalog.sources],
            "options": given,
            "datasets": catalog.digest,
            "part_rows": part_rows,
        },
        files=catalog.files,
        stamps=catalog.stamps,
        attributes={"kind": "catalog", "columns": meanings, "units": units, "inputs": inputs},
        device=partial(describe, analysis.device),
        rows=catalog.rows,
        repeatable=catalog.seekable,
        cut=_cut,
        piece_rows=attrgetter("rows"),
        row_bytes=least_row_bytes(meanings, analysis)
        + sum(field.dtype.itemsize for field in catalog.schema.extra.values()),
        threads=partial(parts_at_once, analysis),
    )


def rows_in_a_part(analysis: "Analysis", asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise InputError("A part needs at least one row; raise `part_rows`.")
    return asked or default_part_rows(analysis)


def default_part_rows(analysis: "Analysis") -> int:
    """The size of a part. It does not depend on the machine, so a run can resume on another."""
    return max(1, min(_PART_ROWS, _PART_GRID_POINTS // (analysis.grid or 1)))


def least_row_bytes(columns: Collection[str], analysis: "Analysis") -> int:
    """What a row takes in the result file, with its grid, if its name has a single letter."""
    table = sum(1 if name in ("name", "status") else _FLOAT_BYTES for name in columns)
    return table + 2 * _FLOAT_BYTES * (analysis.grid or 0)


def parts_at_once(analysis: "Analysis") -> int:
    """One part fills a CPU's cores. Each GPU computes one while another is copied."""
    from onoff_jax.engine.devices import find, is_cpu

    found = find(analysis.device)
    return 1 if is_cpu(found[0]) else 2 * len(found)


@dataclass(frozen=True)
class _AnalyseBlock:
    analysis: Callable[..., dict[str, NDArray[Any]]]
    signals: tuple[str, ...]
    """The columns that are measured in signal counts."""
    kind: str
    """What such a column is over the exposure: a rate or a flux."""
    has_faults: bool
    """Whether some spectra cannot be used."""
    points: FluxColumns | None

    def __call__(self, block: Block) -> Rows:
        columns = self._columns(block)
        if self.points:
            columns |= self.points.of(columns, block.extra)
            columns["status"] = columns.pop("status")
        if self.has_faults and FAULT in block.extra:
            is_bad = np.isnan(block.n_on) & ~block.extra[FAULT].missing
            columns["status"] = np.where(is_bad, np.uint8(Status.BAD_SPECTRUM), columns["status"])
        return Rows(columns, block.extra)

    def _columns(self, block: Block) -> dict[str, NDArray[Any]]:
        columns: dict[str, NDArray[Any]] = {} if block.name is None else {"name": block.name}
        row = block.measurement()
        columns |= row
        if block.exposure is None:
            return columns | self.analysis(**row)

        usable = np.isfinite(block.exposure) & (block.exposure > 0)
        # Withholding a count makes the engine blank the row, its grid included.
        results = self.analysis(**row | {"n_on": np.where(usable, block.n_on, np.nan)})
        status = results.pop("status")
        status = np.where(usable | np.isnan(block.exposure), status, np.uint8(Status.BAD_ARGUMENT))
        rates = {f"{name}_{self.kind}": results[name] / block.exposure for name in self.signals}
        return columns | results | {"exposure": block.exposure} | rates | {"status": status}


def _cut(block: Block, start: Fraction, stop: Fraction) -> Block:
    return block.take(slice(math.ceil(start * len(block)), math.ceil(stop * len(block))))
