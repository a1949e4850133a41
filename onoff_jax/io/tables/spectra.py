"""A spectrum as a table: one row for a band, or one for each group of channels."""

import math
import re
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.block import FAULT, Column
from onoff_jax.io.inputs import Attempt
from onoff_jax.io.ogip.spectrum import Spectrum
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import NAMES, matches
from onoff_jax.io.tables.grouping import BACKGROUND_ID
from onoff_jax.io.tables.table import Table, table_in_memory
from onoff_jax.io.units import Band
from onoff_jax.sums import sum_measurements

_DESCRIBED = {
    "n_on": "COUNTS",
    "n_off": "COUNTS of the background",
    "alpha": "the ratio of EXPOSURE × BACKSCAL × AREASCAL",
}

_RESERVED = (FAULT, "acceptance", *(name for names in NAMES.values() for name in names))
"""A list's column of such a name would be taken for one of the spectrum's."""

Columns = dict[str, Column]


class SpectrumRows:
    """Makes the rows that some options ask for."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.energy = Band.parse(options.energy) if options.energy else None
        self.channels = parse_channels(options.channels) if options.channels else None
        self._background_ids: dict[Hashable, int] = {}

    def measure(self, spectrum: Spectrum) -> Columns:
        options = self.options
        used = spectrum.select(self.energy, self.channels, drop_dubious=options.drop_dubious)
        label = spectrum.group[used] if options.per_group else np.zeros(used.sum(), int)
        _, starts, group = np.unique(label, return_index=True, return_inverse=True)
        n_on, n_off, alpha = sum_measurements(
            group, spectrum.n_on[used], spectrum.n_off[used], spectrum.alpha[used]
        )
        exposure = np.full(len(starts), spectrum.exposure)
        if options.flux:
            exposure = np.bincount(group, options.flux.exposure(spectrum, used)).astype(float)
            if not (exposure > 0).any():
                raise InputError(
                    f"The response of {spectrum.name} is zero in all channels that are used; "
                    "check the band."
                )
        columns = {
            "n_on": Column(n_on),
            "n_off": Column(n_off),
            "alpha": Column(alpha),
            "exposure": Column(exposure, unit=self._exposure_unit),
            "channel_min": Column(np.minimum.reduceat(spectrum.channel[used], starts)),
            "channel_max": Column(np.maximum.reduceat(spectrum.channel[used], starts)),
        }
        if self.energy:
            e_min, e_max = spectrum.instrument.energy_bounds()
            columns["e_min"] = Column(np.minimum.reduceat(e_min[used], starts), unit="keV")
            columns["e_max"] = Column(np.maximum.reduceat(e_max[used], starts), unit="keV")
        return columns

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
            starts = own["channel_min"].values if self.options.per_group else [None]
            ids, keys = self._background_ids, ((attempt.background, start) for start in starts)
            own[BACKGROUND_ID] = Column(np.array([ids.setdefault(key, len(ids)) for key in keys]))
        if matches(listed, ["object"]):
            del own["object"]
        theirs = {
            f"list_{name}" if matches([*own, *_RESERVED], [name]) else name: column.map(
                lambda cell: np.repeat(cell, rows)
            )
            for name, column in listed.items()
        }
        columns = {name: theirs[name] for name in matches(theirs, ["name"])} | own | theirs
        return replace(table_in_memory(attempt.input.name, columns), described=_DESCRIBED)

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
        return columns | energies if self.energy else columns


def parse_channels(text: str) -> tuple[float, float]:
    """`39:68`, `39-68`, `39:` or `:68`."""
    if ends := re.fullmatch(r"\s*([0-9]*)\s*[:-]\s*([0-9]*)\s*", text):
        first, last = float(ends[1] or 0), float(ends[2] or math.inf)
        if first <= last:
            return first, last
    raise InputError(f"Cannot read the channels {text!r}; give them as FIRST:LAST, such as 39:68.")
