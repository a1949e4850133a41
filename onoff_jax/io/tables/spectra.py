"""A spectrum as a table: one row for a band, or one for each band or group of channels."""

import math
import re
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.bins import EnergyEdges
from onoff_jax.io.block import BAND, FAULT, Column
from onoff_jax.io.inputs import Attempt
from onoff_jax.io.ogip.spectrum import Flags, Floats, Spectrum
from onoff_jax.io.options import FluxModel, ReadOptions
from onoff_jax.io.tables.columns import RESERVED, matches
from onoff_jax.io.tables.grouping import BACKGROUND_ID
from onoff_jax.io.tables.table import Table, table_in_memory
from onoff_jax.io.units import Band
from onoff_jax.sums import sum_measurements

_DESCRIBED = {
    "n_on": "COUNTS",
    "n_off": "COUNTS of the background",
    "alpha": "the ratio of EXPOSURE × BACKSCAL × AREASCAL",
}

Columns = dict[str, Column]


class SpectrumRows:
    """Makes the rows that some options ask for."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.energy = Band.parse(options.energy) if options.energy else None
        self.channels = parse_channels(options.channels) if options.channels else None
        self.edges = EnergyEdges.parse(options.energy_edges) if options.energy_edges else None
        self._background_ids: dict[Hashable, int] = {}
        self._first_edges: Floats | None = None

    def measure(self, spectrum: Spectrum) -> Columns:
        options = self.options
        if self.edges:
            used, row, columns = self._bands(spectrum, self.edges)
        else:
            used, row, columns = self._groups(spectrum)
        # A band in which the spectrum has no good channel is a row without a measurement.
        rows = len(columns[BAND].values) if self.edges else row[-1] + 1
        filled, row = np.unique(row, return_inverse=True)
        is_empty = ~np.isin(np.arange(rows), filled)

        def column(values: NDArray[Any], unit: str | None = None) -> Column:
            whole = np.full(rows, np.nan if values.dtype.kind == "f" else 0, values.dtype)
            whole[filled] = values
            return Column(whole, is_empty if is_empty.any() else None, unit)

        counts = (values[used] for values in (spectrum.n_on, spectrum.n_off, spectrum.alpha))
        n_on, n_off, alpha = sum_measurements(row, *counts)
        measured = {"n_on": column(n_on), "n_off": column(n_off), "alpha": column(alpha)}
        measured["exposure"] = column(np.full(len(filled), spectrum.exposure), "s")
        measured["channel_min"] = column(_least(spectrum.channel[used], row))
        measured["channel_max"] = column(-_least(-spectrum.channel[used], row))
        if options.flux:
            exposure = column(np.bincount(row, options.flux.counts(spectrum, used))).values
            if not (exposure > 0).any():
                raise InputError(
                    f"The response of {spectrum.name} is zero in all channels that are used; "
                    "check the band."
                )
            columns |= self._fluxes(options.flux, exposure, columns)
        if spectrum.span:
            for name, date in zip(("time_min", "time_max"), spectrum.span, strict=True):
                columns[name] = Column(np.full(rows, date), unit="d")
        if is_empty.any():
            fault = f"{spectrum.name} has no good channel in this band.".encode(errors="replace")
            columns[FAULT] = Column(np.where(is_empty, fault, b""), ~is_empty)
        return measured | columns

    def _groups(self, spectrum: Spectrum) -> tuple[Flags, NDArray[np.intp], Columns]:
        """The channels that are used, the row of each, and the rows' energies."""
        options = self.options
        used = spectrum.select(self.energy, self.channels, drop_dubious=options.drop_dubious)
        label = spectrum.group[used] if options.per_group else np.zeros(used.sum(), int)
        row = np.unique(label, return_inverse=True)[1]
        if not (self.energy or options.has_flux_points):
            return used, row, {}
        e_min, e_max = spectrum.instrument.energy_bounds()
        return used, row, _energies(_least(e_min[used], row), -_least(-e_max[used], row))

    def _bands(
        self, spectrum: Spectrum, given: EnergyEdges
    ) -> tuple[Flags, NDArray[np.intp], Columns]:
        e_min, e_max = spectrum.instrument.energy_bounds()
        edges = given.on_channels(e_min, e_max, spectrum.name)
        whole = Band(edges[0], edges[-1], given.unit, str(self.options.energy_edges))
        used = spectrum.select(whole, drop_dubious=self.options.drop_dubious)
        row = np.searchsorted(edges[1:-1], (e_min + e_max)[used] / 2)
        if self.options.is_summed:
            # Spectra with other channels must give the flux of one band, to be summed.
            edges = self._first_edges = edges if self._first_edges is None else self._first_edges
        columns = {BAND: Column(np.arange(len(edges) - 1))} | _energies(edges[:-1], edges[1:])
        return used, row, columns

    def _fluxes(self, model: FluxModel, counts: Floats, columns: Columns) -> Columns:
        """The exposure, which is the counts for a unit of flux in the row's band or the model's."""
        if not self.options.has_flux_points:
            return {"exposure": Column(counts / model.flux, unit=model.exposure_unit)}
        flux, e_ref, dnde = model.points(columns["e_min"].values, columns["e_max"].values)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "exposure": Column(counts / flux, unit=model.exposure_unit),
                "e_ref": Column(e_ref, unit="keV"),
                "dnde_per_flux": Column(dnde / flux),
            }

    def checked(self, attempt: Attempt[Columns]) -> Attempt[Columns]:
        """A spectrum that is to be summed by its OBJECT must have one."""
        is_by_object = matches(["object"], [self.options.group_by or ""])
        has_object = attempt.target or matches(attempt.input.columns, ["object"])
        if attempt.error or has_object or not is_by_object:
            return attempt
        fault = (
            f"OBJECT is empty in {attempt.input.name}, so it belongs to no group; "
            "sum all inputs with `stack`, or give a list with a column to group by."
        )
        return replace(attempt, result=None, error=InputError(fault))

    def table(self, attempt: Attempt[Columns]) -> Table:
        """A spectrum that cannot be used is one row of NaN, with the cause."""
        measured = attempt.result or self._unmeasured
        rows, listed = len(measured["n_on"].values), attempt.input.columns

        def repeated(value: object) -> Column:
            value = value.encode(errors="replace") if isinstance(value, str) else value
            return Column(np.full(rows, value))

        own = {"file": repeated(attempt.input.name), "object": repeated(attempt.target)} | measured
        own |= {name: repeated(value) for name, value in attempt.labels.items()}
        if attempt.error:
            own[FAULT] = repeated(str(attempt.error))
        elif self.options.is_summed:
            starts = own["channel_min"].values if self.options.per_group else range(rows)
            ids, keys = self._background_ids, ((attempt.background, start) for start in starts)
            own[BACKGROUND_ID] = Column(np.array([ids.setdefault(key, len(ids)) for key in keys]))
        if matches(listed, ["object"]):
            del own["object"]
        theirs = {
            f"list_{name}" if matches([*own, *RESERVED], [name]) else name: column.map(
                lambda cell: np.repeat(cell, rows)
            )
            for name, column in listed.items()
        }
        columns = {name: theirs[name] for name in matches(theirs, ["name"])} | own | theirs
        return replace(
            table_in_memory(attempt.input.name, columns), described=_DESCRIBED, kind="spectrum"
        )

    @property
    def _exposure_unit(self) -> str:
        return self.options.flux.exposure_unit if self.options.flux else "s"

    @cached_property
    def _unmeasured(self) -> Columns:
        nan, none = np.full(1, np.nan), Column(np.zeros(1, np.int64), np.ones(1, bool))
        columns = dict.fromkeys(("n_on", "n_off", "alpha"), Column(nan))
        columns["exposure"] = Column(nan, unit=self._exposure_unit)
        columns |= dict.fromkeys(("channel_min", "channel_max"), none)
        energies = dict.fromkeys(("e_min", "e_max"), Column(nan, unit="keV"))
        return columns | energies if self.energy or self.edges else columns


def _least(values: NDArray[Any], row: NDArray[np.intp]) -> NDArray[Any]:
    least = np.full(row.max() + 1, values.max())
    np.minimum.at(least, row, values)
    return least


def _energies(e_min: Floats, e_max: Floats) -> Columns:
    return {"e_min": Column(e_min, unit="keV"), "e_max": Column(e_max, unit="keV")}


def parse_channels(text: str) -> tuple[float, float]:
    """`39:68`, `39-68`, `39:` or `:68`."""
    if ends := re.fullmatch(r"\s*([0-9]*)\s*[:-]\s*([0-9]*)\s*", text):
        first, last = float(ends[1] or 0), float(ends[2] or math.inf)
        if first <= last:
            return first, last
    raise InputError(f"Cannot read the channels {text!r}; give them as FIRST:LAST, such as 39:68.")
