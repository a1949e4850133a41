"""An OGIP light curve (OGIP/93-003) as a table: a row for each bin with exposure, in each band."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.block import BAND, Column
from onoff_jax.io.fits import is_true
from onoff_jax.io.ogip.extensions import Extension, Kind, read_extensions
from onoff_jax.io.ogip.links import Link, existing, partner
from onoff_jax.io.ogip.times import as_mjd, time_unit
from onoff_jax.io.tables.columns import RESERVED, matches
from onoff_jax.io.tables.table import Table, table_in_memory
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]

_OFF_COUNTS = ("BACK_COUNTS", "BG_COUNTS")
"""eROSITA's column, and CIAO's."""


def curve_table(name: str, curve: Extension, background: Link | None, *, has_alpha: bool) -> Table:
    """`has_alpha` says that the user gives it, so that the files need not."""
    n_on, exposure = _counts(curve), _exposure(curve)
    if background:
        n_off, alpha = _from_file(curve, existing(background, curve, "background_file"))
    elif found := [column for column in _OFF_COUNTS if column in curve.columns]:
        n_off, alpha = _by_bin(curve, found[0]), _own_alpha(curve)
    else:
        raise InputError(
            f"{curve} has no off counts; give the off region's light curve with `background_file`."
        )
    if alpha is None and not has_alpha:
        raise InputError(f"{curve} does not give the regions' sizes; give their ratio as `alpha`.")
    try:
        n_on, n_off, exposure = np.broadcast_arrays(n_on, n_off, exposure)
    except ValueError:
        raise InputError(f"The columns of {curve} differ in their bands; correct that.") from None

    band = np.arange(n_on.shape[1])
    columns = {"file": np.array(name.encode(errors="replace")), "n_on": n_on, "n_off": n_off}
    columns |= {"alpha": np.array(np.nan) if alpha is None else alpha, "exposure": exposure}
    columns |= {"object": np.array(curve.text("OBJECT").encode()), BAND: band, "element": band}
    columns |= _energies(curve, len(band)) | _times(curve)
    units = {"exposure": "s", "e_min": "keV", "e_max": "keV", "time_min": "d", "time_max": "d"}
    for column, cells in curve.columns.items():
        fits = cells.ndim == 1 or cells.shape[1:] == band.shape
        if fits and cells.dtype.kind in "biuf" and not matches([*columns, *RESERVED], [column]):
            columns[column], units[column] = (
                cells.reshape(len(cells), -1),
                curve.units[column] or "",
            )

    if not (is_exposed := exposure > 0).any():
        raise InputError(f"{curve} has no bin with exposure; leave it out.")
    rows = {
        key: Column(np.broadcast_to(cells, n_on.shape)[is_exposed], unit=units.get(key) or None)
        for key, cells in columns.items()
    }
    return replace(table_in_memory(name, rows), kind="light curve")


def _by_bin(curve: Extension, name: str, default: float | None = None) -> Floats:
    """Bins × bands, or × 1 where all bands have one value."""
    bins, cells = len(curve["TIME"]), curve.get(name)
    if np.ndim(cells) > 1:
        return np.asarray(cells, np.float64).reshape(bins, -1)
    return curve.numbers(name, bins, default)[:, None]


def _widths(curve: Extension) -> Floats:
    """In seconds."""
    unit = curve.units.get("TIMEDEL") or time_unit(curve)
    return _by_bin(curve, "TIMEDEL") * conversion(unit, "s", f"TIMEDEL in {curve}")


def _exposure(curve: Extension) -> Floats:
    if "FRACEXP" not in curve.columns and "EXPOSURE" in curve.columns:
        return _by_bin(curve, "EXPOSURE")
    return _by_bin(curve, "FRACEXP", 1) * _widths(curve)


def _counts(curve: Extension) -> Floats:
    """Rates will do if they are whole counts over the bins' exposure or width."""
    is_net = curve.word("HDUCLAS2") == "NET" or is_true(curve.get("BACKAPP"))
    if "COUNTS" in curve.columns and not (is_net and "NET_COUNTS" not in curve.columns):
        return _by_bin(curve, "COUNTS")
    for time in () if is_net else (_exposure(curve), _widths(curve)):
        counts = _by_bin(curve, "RATE") * time
        if not (np.abs(counts - np.round(counts)) > 1e-3 + 1e-6 * counts).any():
            return np.round(counts)
    raise InputError(
        f"{curve} holds net or corrected rates; the on/off analysis needs the observed counts, "
        "so give the light curves of both regions as they were extracted."
    )


def _own_alpha(curve: Extension) -> Floats | None:
    if "BACKRATIO" in curve.columns:
        return _by_bin(curve, "BACKRATIO")
    if not {"AREA", "BG_AREA"} <= curve.columns.keys():
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        alpha = _by_bin(curve, "AREA") / _by_bin(curve, "BG_AREA")
        if "BG_EXPOSURE" in curve.columns:
            alpha = alpha * _exposure(curve) / _by_bin(curve, "BG_EXPOSURE")
    return alpha


def _from_file(curve: Extension, link: Link) -> tuple[Floats, Floats | None]:
    """The off counts of a light curve with the same bins, and alpha if both have a BACKSCAL."""
    found = link.choose(read_extensions(link.path, [Kind.CURVE]), Kind.CURVE)
    off = partner(curve, 1, found, "background")
    if off.path.samefile(curve.path) and off.number == curve.number:
        raise InputError(f"{curve} cannot be its own background; name another.")
    if not _have_the_same_bins([curve, off]):
        raise InputError(f"{off} and {curve} have different bins; extract both with the same.")
    if curve.get("BACKSCAL") is None or off.get("BACKSCAL") is None:
        return _counts(off), None
    with np.errstate(divide="ignore", invalid="ignore"):
        on_scale, off_scale = (_by_bin(it, "BACKSCAL") * _exposure(it) for it in (curve, off))
        return _counts(off), on_scale / off_scale


def _have_the_same_bins(curves: Sequence[Extension]) -> bool:
    one, other = (np.hstack(_edges(curve)) + curve.get("TIMEZERO", 0) for curve in curves)
    return one.shape == other.shape and not (np.abs(one - other) > 0.01 * np.diff(one)).any()


def _edges(curve: Extension) -> tuple[Floats, Floats]:
    """In the file's unit of time. TIMEPIXR says where in its bin a time lies."""
    width = _widths(curve)[:, :1] * conversion("s", time_unit(curve), f"TIMEDEL in {curve}")
    start = _by_bin(curve, "TIME") - _by_bin(curve, "TIMEPIXR", 0.5) * width
    return start, start + width


def _times(curve: Extension) -> dict[str, Any]:
    dates = as_mjd(np.array(_edges(curve)), curve)
    return {} if dates is None else {"time_min": dates[0], "time_max": dates[1]}


def _energies(curve: Extension, bands: int) -> dict[str, Any]:
    suffixes = [""] if bands == 1 and "E_MIN" in curve.keywords else range(1, bands + 1)
    ends = [[curve.keywords.get(f"{end}{i}") for i in suffixes] for end in ("E_MIN", "E_MAX")]
    unit = re.sub("(?i)^kev$", "keV", curve.text("EUNIT") or "keV")
    if unit[-2:] != "eV" or not all(isinstance(it, int | float) for end in ends for it in end):
        return {}
    low, high = np.array(ends) * conversion(unit, "keV", f"the bands of {curve}")
    return {"e_min": low, "e_max": high}
