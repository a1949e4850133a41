"""The times of OGIP files (OGIP/93-003), as modified Julian dates in UTC."""

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import ignoring
from onoff_jax.io.ogip.extensions import Extension
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]

_SCALES = {"TT": "tt", "TDT": "tt", "TDB": "tdb", "TAI": "tai"}
"""Any other TIMESYS is UTC or, by the standard, an epoch in its place."""


def span(pha: Extension, gti: Extension | None) -> tuple[float, float] | None:
    """When a spectrum starts and ends: by its own row's times, its GTI, or TSTART and TSTOP."""
    if "ENDTIME" in pha.columns:
        source, ends = pha, (pha.get("TIME"), pha.get("ENDTIME"))
    elif gti and len(gti["START"]) and "TSTART" not in pha.columns:
        source, ends = gti, (gti["START"].min(), gti["STOP"].max())
    else:
        source, ends = pha, (pha.get("TSTART"), pha.get("TSTOP"))
    if not all(isinstance(end, int | float | np.number) for end in ends):
        return None
    dates = as_mjd(np.array(ends, np.float64), source, pha)
    return None if dates is None else (float(dates[0]), float(dates[1]))


def as_mjd(times: Floats, *extensions: Extension) -> Floats | None:
    """By the keywords of the first extension that gives an epoch; None if none does."""
    for extension in extensions:
        keywords = {k: v for k, v in extension.keywords.items() if isinstance(v, int | float)}
        if "MJDREFI" in keywords:
            day, fraction = keywords["MJDREFI"], keywords.get("MJDREFF", 0)
        elif "MJDREF" in keywords:
            day, fraction = keywords["MJDREF"], 0
        else:
            continue
        zero = keywords.get("TIMEZERO", keywords.get("TIMEZERI", 0) + keywords.get("TIMEZERF", 0))
        days = (times + zero) * conversion(time_unit(extension), "d", f"the times in {extension}")
        return in_scale(day, fraction + days, _SCALES.get(extension.word("TIMESYS"), "utc"), "utc")
    return None


def time_unit(extension: Extension) -> str:
    return extension.text("TIMEUNIT").lower() or "s"


def in_scale(day: float, fraction: Floats, scale: str, target: str) -> Floats:
    """The MJD `day + fraction` of one time scale in another."""
    from astropy.time import Time
    from astropy.utils import iers

    known = np.isfinite(fraction)
    # Leap seconds are not worth a download, nor a warning about a date far from today's.
    with iers.conf.set_temp("auto_download", False), ignoring(Warning):
        dates = Time(day, np.where(known, fraction, 0), format="mjd", scale=scale)
        return np.where(known, np.asarray(getattr(dates, target).mjd), np.nan)
