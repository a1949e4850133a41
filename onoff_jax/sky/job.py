"""The job of `onoff map`: the pixels of an image, or positions on it, through the analysis."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from onoff_jax.batch.catalogs import MEANINGS, least_row_bytes, parts_at_once, rows_in_a_part
from onoff_jax.batch.job import Job
from onoff_jax.engine.devices import describe
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.errors import InputError
from onoff_jax.io.images.image import is_path
from onoff_jax.io.images.positions import Coordinates, open_positions
from onoff_jax.io.results_writer import Rows
from onoff_jax.io.stamps import recording_stamps, stamp_files
from onoff_jax.io.tables.opening import is_stream
from onoff_jax.io.tables.table import Table
from onoff_jax.io.units import inverse_unit
from onoff_jax.sky import pieces
from onoff_jax.sky.inputs import MapInput, MapOptions, open_map
from onoff_jax.sky.pieces import Measured
from onoff_jax.sky.trials import fit_trials

_MEANINGS = {
    "x_pixel": "the position along the image's first FITS axis; the first pixel's centre is 0",
    "y_pixel": "the position along the image's second FITS axis; the first pixel's centre is 0",
    "plane": "the plane of the cube, from 0",
    "exposure": "the mean exposure in the on region",
}


@dataclass(frozen=True)
class AnalyseSums:
    """From the sums of some rows to their columns."""

    analysis: Analysis
    suffix: str
    """What a signal over the exposure is: a rate or a flux."""

    def __call__(self, measured: Measured) -> Rows:
        measurement = dict(measured.measurement)
        exposure = measurement.pop("exposure", None)
        columns = measured.labels | measurement | self.analysis(**measurement)
        if exposure is not None:
            signals = self.analysis.signal_columns()
            columns["exposure"] = exposure
            columns |= {f"{name}_{self.suffix}": columns[name] / exposure for name in signals}
            columns["status"] = columns.pop("status")
        return Rows(columns, measured.input)


@dataclass(frozen=True)
class SkyAnalysis:
    """Opened images, with the analysis and, for forced photometry, the table of positions."""

    given: MapInput
    analysis: Analysis
    positions: tuple[Table, Coordinates] | None = None
    repeatable: bool = True

    @classmethod
    def open(cls, source: Any, options: MapOptions, analysis: Analysis) -> "SkyAnalysis":
        given, at = open_map(source, options), options.at
        if at is None:
            if options.coordinates or options.frame:
                raise InputError("`coordinates` and `frame` describe a table; give it as `at`.")
            return cls(given, analysis)
        with recording_stamps() as recorded:
            table, coordinates = open_positions(
                at, given.geometry, coordinates=options.coordinates, frame=options.frame
            )
        given = replace(given, stamps={**given.stamps, **stamp_files(table.files, recorded)})
        return cls(given, analysis, (table, coordinates), not (is_path(at) and is_stream(str(at))))

    @property
    def rows(self) -> int | None:
        if self.positions is None:
            return math.prod(self.given.geometry.shape)
        rows = self.positions[0].rows
        return None if rows is None else rows * self.given.geometry.planes

    @property
    def numerals(self) -> list[str]:
        """The columns of the table that hold numbers as text."""
        assert self.positions
        table, coordinates = self.positions
        return [name for name in coordinates.kept if table.fields[name].numerals]

    def pieces(self, most_rows: int) -> Iterator[pieces.Strip | pieces.Positions]:
        if self.positions is None:
            return pieces.strips(self.given, most_rows)
        return pieces.parts(self.given, *self.positions, most_rows)

    @property
    def function(self) -> AnalyseSums:
        return AnalyseSums(self.analysis, "rate" if _is_time(self._exposure_unit) else "flux")

    @property
    def _exposure_unit(self) -> str | None:
        return getattr(self.given.images.get("exposure"), "unit", None)

    def settings(self) -> dict[str, Any]:
        return self.analysis.settings() | self.given.settings

    def description(self) -> Iterator[str]:
        """What was taken for what, in words."""
        images, regions = self.given.images, self.given.regions
        taken = (f"{role} = {Path(image.source).name}" for role, image in images.items())
        yield f"Reading {', '.join(taken)}"
        ring = f", and the ring {regions.ring.mask().sum():,}" if regions.ring else ""
        yield f"The aperture has {regions.on.mask().sum():,} pixels{ring}."
        if "counts_off" in images and not regions.correlate_off:
            yield "The dataset's off counts are taken as already summed."
        if self.positions:
            coordinates = self.positions[1]
            yield f"Positions from {' and '.join(coordinates.pair)}, frame {coordinates.frame}"

    def described_columns(self) -> dict[str, dict[str, str]]:
        """The meanings and the units of the columns."""
        names = list(self.given.columns)
        if self.positions:
            named, cube = bool(self.positions[1].name), self.given.geometry.planes > 1
            names = ["name"] * named + ["x_pixel", "y_pixel"] + ["plane"] * cube + names
        meanings = {name: (MEANINGS | _MEANINGS)[name] for name in names}
        meanings |= self.analysis.meanings(inputs=names)
        units = {}
        if "exposure" in names:
            suffix = self.function.suffix
            rates = {f"{x}_{suffix}": f"{x} / exposure" for x in self.analysis.signal_columns()}
            meanings |= rates
            if unit := self._exposure_unit:
                units = {"exposure": unit} | dict.fromkeys(rates, inverse_unit(unit))
        return {"columns": meanings, "units": units}

    def job(self, part_rows: int | None = None) -> Job[Measured]:
        """For a map this simulates the trials."""
        given, analysis = self.given, self.analysis
        part_rows = rows_in_a_part(analysis, part_rows)
        described = self.described_columns()
        inputs: dict[str, Any] = {
            "files": list(given.stamps),
            "images": {role: image.source for role, image in given.images.items()},
        }
        identity: dict[str, Any] = {role: x.identity() for role, x in given.images.items()}
        identity |= {"geometry": given.geometry.to_json(), "part_rows": part_rows}
        attributes: dict[str, Any] = {"kind": "catalog", **described, "inputs": inputs}
        if self.positions:
            table, coordinates = self.positions
            inputs["columns"] = {"coordinates": ",".join(coordinates.pair)}
            inputs["numerals"] = self.numerals
            content = Path(table.source).name if table.files else _digest(table, self.repeatable)
            identity["positions"] = [content, coordinates.pair, coordinates.frame]
        else:
            if (trials := fit_trials(given, analysis.device)) is None:
                raise no_good_pixel()
            described_map = given.geometry.to_json() | {"aperture": given.regions.on.outer}
            attributes |= {"kind": "map", "map": described_map, "trials": asdict(trials)}
        return Job(
            pieces=partial(self.pieces, part_rows),
            function=self.function,
            settings=self.settings(),
            identity=identity,
            files=tuple(given.stamps),
            stamps=given.stamps,
            attributes=attributes,
            device=partial(describe, analysis.device),
            rows=self.rows,
            repeatable=self.repeatable,
            cut=Measured.cut,
            piece_rows=attrgetter("rows"),
            row_bytes=least_row_bytes(described["columns"], analysis),
            threads=partial(parts_at_once, analysis),
        )


def no_good_pixel() -> InputError:
    return InputError(
        "No pixel has both on counts and a background; check the radii, and that the other "
        "images are above zero."
    )


def _digest(table: Table, repeatable: bool) -> str:
    """Of a table in memory."""
    digest = hashlib.sha256(repr(table.fields).encode())
    for part in table.parts(2**20) if repeatable else ():
        cells = part.read()
        for column in map(cells.column, table.fields):
            digest.update(column.values.tobytes() + np.packbits(column.missing).tobytes())
    return digest.hexdigest()


def _is_time(unit: str | None) -> bool:
    from astropy.units import Unit

    return bool(unit and Unit(unit, parse_strict="silent").is_equivalent("s"))
