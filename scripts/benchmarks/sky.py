"""Maps and forced photometry, beside gammapy, photutils and `analyze` on the same rows."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

import onoff_jax as oj
from benchmarks.timing import Line, Time, in_turn, once, warm

CRAB = Path(__file__).parents[3] / "shared" / "real" / "hess_crab_map" / "dataset.fits.gz"
PIXEL = 0.002
REGIONS = {"a wide ring": (5.5, (25.5, 39.5)), "a small ring": (3, (6, 10))}
"""In pixels. The first are those of the Crab's map."""
LIMIT_BYTES = 2e9
_STRIP = 500
# A child's ru_maxrss starts from the size of its parent, so it reports its own peak.
_COMMAND = """
import atexit, pathlib, re
from onoff_jax.cli.app import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1]))
main()
"""


def _wcs(side):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [83.6, 22.0]
    wcs.wcs.crpix, wcs.wcs.cdelt = [(side + 1) / 2] * 2, [-PIXEL, PIXEL]
    return wcs


def _images(side, rows):
    """Counts and acceptance. It varies, so that no two apertures have the same alpha."""
    y, x = np.ogrid[rows, :side]
    acceptance = (1 + 0.5 * np.sin(x / 97) * np.cos(y / 131)).astype("f4")
    return np.random.default_rng(rows.start).poisson(0.3 * acceptance).astype("i4"), acceptance


def _write_images(folder, side):
    paths = Path(folder, "counts.fits"), Path(folder, "acceptance.fits")
    headers = (
        fits.PrimaryHDU(np.broadcast_to(np.zeros(1, kind), (side, side)), _wcs(side).to_header())
        for kind in ("i4", "f4")
    )
    streams = [fits.StreamingHDU(x, hdu.header) for x, hdu in zip(paths, headers, strict=True)]
    for top in range(0, side, _STRIP):
        for stream, strip in zip(streams, _images(side, slice(top, top + _STRIP)), strict=True):
            stream.write(strip)
    for stream in streams:
        stream.close()
    return paths


def _analyze(result):
    return partial(oj.analyze, result.n_on, result.n_off, result.alpha), result.n_on.size


def _crab():
    """gammapy takes minutes for the map, so it gets a cutout, and both are timed for a pixel."""
    from gammapy.datasets import MapDatasetOnOff
    from gammapy.estimators import ExcessMapEstimator

    dataset = MapDatasetOnOff.read(CRAB)
    part = dataset.cutout(dataset.counts.geom.to_image().wcs.pixel_to_world(175, 125), 0.8)
    estimator = ExcessMapEstimator(
        "0.1 deg", selection_optional=["errn-errp", "ul"], correlate_off=False
    )
    ours = warm(partial(oj.analyze_map, dataset, radius="0.1deg", methods=["profile"]), 7)
    inside = [each.mask_safe.data.sum() for each in (dataset, part)]
    theirs = once(partial(estimator.run, part)).per(inside[1] / inside[0])
    return Line("the Crab map, errors and limits", ours, "gammapy, scaled", theirs, 2000, "map")


def _large_image(side):
    radius, ring = REGIONS["a wide ring"]
    counts, acceptance = _images(side, slice(0, 4 * 10**6 // side))
    analyze, rows = _analyze(
        oj.analyze_map(counts, radius=radius, ring=ring, acceptance=acceptance)
    )
    with tempfile.TemporaryDirectory() as folder:
        counts, acceptance = _write_images(folder, side)
        command = [sys.executable, "-c", _COMMAND, "map", counts, "-o", Path(folder, "map.h5")]
        command += ["--radius", f"{radius}pix", "--ring", "{}:{}pix".format(*ring)]
        command += ["--acceptance", acceptance]
        printed = []
        before = warm(analyze)
        ours = once(lambda: printed.extend(subprocess.check_output(command).split()))
    theirs = Time(*np.mean([before, warm(analyze)], axis=0)).per(rows)
    peak = 1024 * int(printed[-1])
    memory = f"{peak / 1e9:.2f} GB" + ", **over 2 GB**" * (peak > LIMIT_BYTES)
    work = f"`onoff map`, {side:,}² pixels, in {memory}"
    return Line(work, ours.per(side**2), "analyze", theirs, 0.5, "pixel")


def _positions(count, words, radius, ring):
    """The target is twice the time of `analyze` or a fifth of photutils', whichever is longer."""
    from photutils.aperture import CircularAnnulus, CircularAperture, aperture_photometry

    side, few = 4000, 10**4
    counts, acceptance = _images(side, slice(0, side))
    pixels = np.random.default_rng(0).uniform(0, side - 1, (count, 2))
    ra, dec = _wcs(side).pixel_to_world_values(*pixels.T)
    options = {"radius": radius, "ring": ring, "acceptance": acceptance, "wcs": _wcs(side)}
    ours = partial(oj.analyze_map, counts, **options, at={"ra": ra, "dec": dec})
    images = counts.astype(float), acceptance.astype(float)

    def photutils():
        apertures = CircularAperture(pixels[:few], radius), CircularAnnulus(pixels[:few], *ring)
        return [aperture_photometry(image, apertures, method="center") for image in images]

    times = in_turn(ours, _analyze(ours())[0], photutils, repeats=3)
    mine, analyze, theirs = (x.per(n) for x, n in zip(times, (count, count, few), strict=True))
    lenient = theirs.wall / 5 > 2 * analyze.wall
    work = f"{count:,} positions, {words}"
    yield Line(work, mine, "photutils' sums", theirs, 5 if lenient else None, "position")
    yield Line(work, mine, "analyze", analyze, None if lenient else 0.5, "position")


def measure(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore", oj.BadRowsWarning)
    if CRAB.exists():
        yield _crab()
    for words, regions in REGIONS.items():
        yield from _positions(10**5 if quick else 10**6, words, *regions)
    yield _large_image(3000 if quick else 10**4)
