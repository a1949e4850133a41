"""Flux points and light curves in the Gamma Astro Data Formats, which gammapy reads."""

import io
import re
from typing import Any, BinaryIO

import numpy as np

from onoff_jax.io.ogip.times import in_scale
from onoff_jax.io.results.export.fits import RECORD_BYTES
from onoff_jax.io.results.points import Points, energy_unit
from onoff_jax.io.results.reader import Results

_SED = re.compile(r"(e?flux|dnde|e2dnde)(_errn|_errp|_ul)?")


def append_flux_points(results: Results, stream: BinaryIO) -> None:
    """Add the extension FLUXPOINTS to a FITS file, if the rows are one source's fluxes."""
    from astropy import table, units
    from astropy.io import fits

    kind = next((name for name in ("flux", "eflux") if name in results), None)
    if kind is None or (points := Points.of(results)) is None:
        return
    # The format has no gaps between bands, so a gap becomes a band of NaN.
    edges = np.unique(points.bands)
    edges = edges[np.diff(edges, prepend=0) > 1e-5 * edges]
    first, last = np.abs(np.log(points.bands[..., None] / edges)).argmin(axis=-1).T
    if (last != first + 1).any():
        return

    def cells(values: Any, unit: str | None = None) -> Any:
        """A row for each time of a light curve, and otherwise one for each band."""
        grid = np.broadcast_to(values, (len(points.times), len(edges) - 1))
        return units.Quantity(grid if points.is_light_curve else grid[0], unit)

    def spread(name: str) -> Any:
        grid = np.full((len(points.times), len(edges) - 1), np.nan)
        grid[points.time, first[points.band]] = points.columns[name].values[points.rows]
        return cells(grid, points.columns[name].unit)

    made = table.QTable(meta={"SED_TYPE": kind, "UL_CONF": results.settings["upper_limit"]})
    if points.is_light_curve:
        # gammapy counts the days from the epoch as elapsed time, which in UTC they are not.
        made["time_min"], made["time_max"] = in_scale(0, points.times, "utc", "tt").T
        made.meta.update(MJDREFI=0, MJDREFF=0.0, TIMESYS="tt", TIMEUNIT="d")
    low, high = (cells(ends, "keV").to(energy_unit(results)) for ends in (edges[:-1], edges[1:]))
    made["e_ref"], made["e_min"], made["e_max"] = np.sqrt(low * high), low, high
    for name in filter(_SED.fullmatch, results.columns):
        made[name] = spread(name)
    made["sqrt_ts"] = spread("li_ma")

    hdu = fits.table_to_hdu(made)
    hdu.name = "FLUXPOINTS"
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(content := io.BytesIO())
    stream.write(content.getbuffer()[RECORD_BYTES:])
