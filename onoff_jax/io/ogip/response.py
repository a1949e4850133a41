"""OGIP responses (CAL/GEN/92-002): the RMF and ARF that a spectrum names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from onoff_jax.errors import InputError
from onoff_jax.io.fits import find_extension, open_hdus
from onoff_jax.io.ogip.spectrum import Spectrum, match_channels, to_kev
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]

_WITH_AREA = "SPECRESP MATRIX"
_MOST_PROBABILITY = 2.0
"""The rows of a redistribution matrix sum to about 1 at most. Well above that, they hold areas."""


@dataclass(frozen=True)
class Response:
    """How photons of each true energy turn into counts in each channel."""

    energy_low: Floats
    """The bins of true energy, in keV."""
    energy_high: Floats
    matrix: Any
    """Channels × bins, dense or sparse: effective area in cm² × redistribution."""


def response_files(spectrum: Spectrum) -> list[Path]:
    """The RMF and, if there is one, the ARF. Both must exist."""
    if spectrum.rmf is None:
        raise InputError(f"{spectrum.path} names no response; name its RMF in RESPFILE.")
    for path, keyword in ((spectrum.rmf, "RESPFILE"), (spectrum.arf, "ANCRFILE")):
        if path is not None and not path.is_file():
            raise InputError(
                f"The response {path}, which {spectrum.path.name} names, is missing; "
                f"put it there or correct {keyword}."
            )
    return [path for path in (spectrum.rmf, spectrum.arf) if path]


def read_response(spectrum: Spectrum) -> Response:
    """The response that RESPFILE and ANCRFILE name, with a row for each of the PHA's channels."""
    rmf = response_files(spectrum)[0]
    with open_hdus(rmf) as hdus:
        parts = [hdu for hdu in hdus if hdu.name in ("MATRIX", _WITH_AREA)]
        bounds = find_extension(hdus, "EBOUNDS")
        if not parts or bounds is None:
            raise InputError(f"{rmf} lacks a MATRIX or an EBOUNDS extension; give an OGIP RMF.")
        channels = bounds.data["CHANNEL"]
        rows = match_channels(spectrum.channel, channels, spectrum.path, rmf)
        # Several extensions, each on its own energies, add up to the response.
        low, high = np.hstack([energy_bins(part, rmf) for part in parts])
        matrix = sparse.hstack([_expand(part, channels, rmf) for part in parts]).tocsr()
        declared = parts[0].name == _WITH_AREA or parts[0].header.get("HDUCLAS3") == "FULL"
        if (unit := parts[0].columns["MATRIX"].unit) and unit.strip() in ("m2", "m**2", "m^2"):
            matrix *= conversion(unit, "cm2", f"the matrix in {rmf}")

    holds_area = matrix.sum(axis=0).mean() > _MOST_PROBABILITY
    if spectrum.arf is not None:
        area = _read_area(spectrum.arf, low, high, rmf)
        if holds_area and area.max() > _MOST_PROBABILITY:
            raise InputError(
                f"Both {rmf} and {spectrum.arf} hold the effective area; "
                f"set ANCRFILE to NONE in {spectrum.path}."
            )
        matrix = matrix @ sparse.diags_array(area)
    elif not (declared or holds_area):
        raise InputError(f"{rmf} holds no effective area; name an ARF in {spectrum.path}.")
    if not np.isfinite(matrix.data).all():
        raise InputError(f"The response of {spectrum.path} holds NaN; make it again.")
    return Response(low, high, matrix[rows])


def energy_bins(hdu: Any, path: Path) -> tuple[Floats, Floats]:
    """ENERG_LO and ENERG_HI in keV."""
    low, high = (
        np.asarray(hdu.data[name], np.float64) * to_kev(hdu.columns[name].unit, path)
        for name in ("ENERG_LO", "ENERG_HI")
    )
    if not (np.isfinite(low + high) & (low >= 0) & (high >= 0)).all():
        raise InputError(f"{path} has energies that are negative or NaN; make it again.")
    return np.minimum(low, high), np.maximum(low, high)


def _expand(hdu: Any, numbers: NDArray[Any], path: Path) -> Any:
    """The matrix, channels × energies, from rows that store only runs of channels."""
    names = [name.upper() for name in hdu.columns.names]

    def cells(name: str) -> Any:
        """A column, or the keyword that may replace a constant one."""
        return hdu.data[name] if name in names else [hdu.header[name]] * len(hdu.data)

    channel, values = [], []
    for groups, starts, lengths, row in zip(
        *map(cells, ("N_GRP", "F_CHAN", "N_CHAN", "MATRIX")), strict=True
    ):
        # Rows of fixed length are padded.
        starts, lengths = (np.ravel(x)[: int(groups)].astype(np.int64) for x in (starts, lengths))
        if (lengths < 0).any() or lengths.sum() > np.size(row):
            raise InputError(f"N_CHAN in {path} does not fit its MATRIX; make the file again.")
        before = np.cumsum(lengths) - lengths
        channel.append(np.repeat(starts - before, lengths) + np.arange(lengths.sum()))
        values.append(np.ravel(row)[: lengths.sum()])
    index, data = np.concatenate(channel), np.concatenate(values).astype(np.float64)
    # TLMIN names the first channel. Without it, the matrix's ends or else EBOUNDS must tell.
    channels = len(numbers)
    first = 0 if 0 in index else 1 if channels in index else min(1, int(numbers[0]))
    if "F_CHAN" in names:
        first = int(hdu.header.get(f"TLMIN{names.index('F_CHAN') + 1}", first))
    index -= first
    if ((index < 0) | (index >= channels)).any():
        raise InputError(
            f"F_CHAN and N_CHAN in {path} do not fit its {channels} channels, "
            f"counted from {first}; check the TLMIN of F_CHAN."
        )
    ends = np.cumsum([0, *map(len, channel)])
    return sparse.csc_array((data, index, ends), shape=(channels, len(channel)))


def _read_area(path: Path, low: Floats, high: Floats, rmf: Path) -> Floats:
    """The effective area in cm² for each bin of the RMF."""
    with open_hdus(path) as hdus:
        if (hdu := find_extension(hdus, "SPECRESP")) is None:
            raise InputError(f"{path} has no SPECRESP extension; give an OGIP ARF.")
        area = np.asarray(hdu.data["SPECRESP"], np.float64)
        if area.ndim > 1:
            raise InputError(f"{path} is a type II file of many ARFs; split it into type I files.")
        if (unit := hdu.columns["SPECRESP"].unit) and not unit.lower().startswith("cm"):
            area = area * conversion(unit, "cm2", f"the area in {path}")
        own_low, own_high = energy_bins(hdu, path)
    order = np.argsort(own_high)
    rows = order[np.searchsorted(own_high[order], (low + high) / 2).clip(max=len(order) - 1)]
    slack = 1e-6 * high + 0.01 * (high - low)
    if (np.abs([own_low[rows] - low, own_high[rows] - high]) > slack).any():
        raise InputError(f"{path} and {rmf} have different energy bins; use files made together.")
    return np.asarray(area[rows])
