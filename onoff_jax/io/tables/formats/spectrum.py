"""An OGIP spectrum as a table: one row for a band, or one for each group of channels."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.ogip.spectrum import read_spectrum
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.numbers import PLAIN
from onoff_jax.io.tables.table import Table, table_in_memory
from onoff_jax.io.units import conversion
from onoff_jax.sums import sum_measurements

_DESCRIBED = {
    "n_on": "COUNTS",
    "n_off": "COUNTS of the background",
    "alpha": "the ratio of EXPOSURE × BACKSCAL × AREASCAL",
}


def open_spectrum(source: str, path: Path, options: ReadOptions) -> Table:
    spectrum = read_spectrum(path, options.table)
    files = [path, spectrum.background]
    used = spectrum.good
    if options.channels:
        first, last = parse_channels(options.channels)
        used &= (spectrum.channel >= first) & (spectrum.channel <= last)
    if options.energy:
        used &= spectrum.in_band(*parse_energies(options.energy))
        files += [spectrum.rmf] if spectrum.rmf and spectrum.rmf.is_file() else []
    if not used.any():
        band = options.energy or options.channels
        raise InputError(
            f"{source} has no good channel wholly inside {band}; widen the band or leave it out."
            if band
            else f"{source} has no channel of good QUALITY; leave it out."
        )

    label = spectrum.group[used] if options.per_group else np.zeros(used.sum(), int)
    _, starts, group = np.unique(label, return_index=True, return_inverse=True)
    n_on, n_off, alpha = sum_measurements(
        group, spectrum.n_on[used], spectrum.n_off[used], spectrum.alpha[used]
    )
    columns = {
        "file": Column(np.full(len(starts), source.encode(errors="replace"))),
        "n_on": Column(n_on),
        "n_off": Column(n_off),
        "alpha": Column(alpha),
        "object": Column(np.full(len(starts), spectrum.target.encode())),
        "exposure": Column(np.full(len(starts), spectrum.exposure), unit="s"),
        "channel_min": Column(np.minimum.reduceat(spectrum.channel[used], starts)),
        "channel_max": Column(np.maximum.reduceat(spectrum.channel[used], starts)),
    }
    if options.flux:
        exposure = np.bincount(group, options.flux.exposure(spectrum, used))
        columns["exposure"] = Column(exposure.astype(float), unit=options.flux.exposure_unit)
        files += options.flux.files(spectrum)
    if options.energy:
        e_min, e_max = spectrum.energy_bounds()
        columns["e_min"] = Column(np.minimum.reduceat(e_min[used], starts), unit="keV")
        columns["e_max"] = Column(np.maximum.reduceat(e_max[used], starts), unit="keV")
    return replace(table_in_memory(source, columns), files=tuple(files), described=_DESCRIBED)


def parse_channels(text: str) -> tuple[float, float]:
    """`39:68`, `39-68`, `39:` or `:68`."""
    if ends := re.fullmatch(r"\s*([0-9]*)\s*[:-]\s*([0-9]*)\s*", text):
        first, last = float(ends[1] or 0), float(ends[2] or math.inf)
        if first <= last:
            return first, last
    raise InputError(f"Cannot read the channels {text!r}; give them as FIRST:LAST, such as 39:68.")


def parse_energies(text: str) -> tuple[float, float]:
    """`0.5:8keV`, `500 GeV:30 TeV`, `1TeV:` or `:2keV`, in keV."""
    end = rf"\s*(?P<value>{PLAIN})?\s*(?P<unit>[A-Za-z]*)\s*"
    ends = [re.fullmatch(end, part) for part in text.split(":")]
    if len(ends) == 2 and ends[0] and ends[1] and (shared := ends[1]["unit"] or ends[0]["unit"]):
        low, high = (
            float(end["value"] or open_end) * conversion(end["unit"] or shared, "keV", repr(text))
            for end, open_end in ((ends[0], 0), (ends[1], math.inf))
        )
        if 0 <= low < high:
            return low, high
    raise InputError(
        f"Cannot read the energies {text!r}; give them as LOW:HIGH with a unit, such as 0.5:8keV."
    )
