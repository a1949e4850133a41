"""The on/off analysis of every pixel of an image, or of a list of positions on it."""

import warnings
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from onoff_jax.batch.catalogs import default_part_rows
from onoff_jax.batch.job import Outcome
from onoff_jax.batch.runner import check_run, run_job
from onoff_jax.batch.shards import Shard
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.rows import warn_of_bad_rows
from onoff_jax.errors import BadRowsWarning, InputError
from onoff_jax.io.block import join_columns
from onoff_jax.io.prefetch import prefetch
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import check_unchanged
from onoff_jax.sky.inputs import MapOptions
from onoff_jax.sky.job import SkyAnalysis, no_good_pixel
from onoff_jax.sky.result import MapResult, Photometry

if TYPE_CHECKING:
    from distributed import Client


def analyze_map(image: Any, *, radius: Any, **options: Any) -> MapResult | Photometry:
    """The on/off analysis in an aperture about each pixel, or with `at` about each position.

    `image` holds counts: a FITS file, an array, an astropy HDU or NDData, a gammapy map, or a
    gammapy MapDataset or MapDatasetOnOff. Each plane of a cube is analysed by itself. `radius` is
    an angle ("0.1deg", or a Quantity) or a number of pixels.

    The background comes from `ring=(inner, outer)`, perhaps with the images `acceptance` and
    `usable`; from an image `background`; or from the dataset. An image `exposure` adds fluxes.
    `MapOptions` lists the other options on the input. Those of the analysis are `hpd`,
    `upper_limit`, `prior`, `alpha_sigma`, `methods` and `device`.
    """
    sky = _open(image, radius, options)
    if sky.analysis.grid:
        raise InputError("leave out `grid`, and give the rows that matter to posterior_grid")
    with prefetch(piece.read() for piece in sky.pieces(default_part_rows(sky.analysis))) as ready:
        parts = list(map(sky.function, ready))
    check_unchanged(sky.given.stamps)
    if all(part.columns["status"].all() for part in parts):
        if not sky.positions:
            raise no_good_pixel()
        raise InputError(
            "No position has a measurement; check that they lie on the image, and their `frame`."
        )
    rows = _joined(parts)
    result = Photometry(rows, sky) if sky.positions else MapResult(rows, sky)
    warn_of_bad_rows(result.status)
    return result


def run_map(
    image: Any,
    output: str | Path,
    *,
    radius: Any,
    shard: str | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    part_rows: int | None = None,
    **options: Any,
) -> Outcome:
    """Write what `analyze_map` gives to a result file, a part at a time, as `onoff map` does.

    `shard` is "I/N", and `client` a Dask client. The same call continues an interrupted run.
    """
    share = None if shard is None else Shard.parse(shard)
    sky = _open(image, radius, options)
    check_run(output, sky.given.stamps, shard=share, overwrite=overwrite)
    outcome = run_job(sky.job(part_rows), output, shard=share, client=client, overwrite=overwrite)
    if outcome.tally.complaint:
        warnings.warn(f"{outcome.tally.complaint}.", BadRowsWarning, stacklevel=2)
    return outcome


def _open(image: Any, radius: Any, options: dict[str, Any]) -> SkyAnalysis:
    ours, theirs = ([field.name for field in fields(each)] for each in (MapOptions, Analysis))
    if unknown := options.keys() - {*ours, *theirs}:
        raise InputError(
            f"there is no option {min(unknown)}: choose from {', '.join(ours + theirs)}"
        )
    reading = MapOptions(radius, **{name: options.pop(name) for name in ours if name in options})
    return SkyAnalysis.open(image, reading, Analysis(**options))


def _joined(parts: list[Rows]) -> Rows:
    """The parts give up their columns one by one, so that only one is ever held twice."""
    if len(parts) == 1:
        return parts[0]
    inputs = {name: join_columns([x.input[name] for x in parts]) for name in parts[0].input}
    held = [dict(part.columns) for part in parts]
    parts.clear()
    columns = {name: np.concatenate([x.pop(name) for x in held]) for name in list(held[0])}
    return Rows(columns, inputs)
