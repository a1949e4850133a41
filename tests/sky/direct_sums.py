"""Sums over apertures, pixel by pixel, and images to take them on."""

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS


def make_wcs(shape, scale=(-0.02, 0.02), turn=0.0, centre=(83.6, 22.0), kinds=("RA--", "DEC-")):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = [f"{kind}-TAN" for kind in kinds]
    wcs.wcs.crval, wcs.wcs.crpix = centre, [(shape[-1] + 1) / 2, (shape[-2] + 1) / 2]
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    wcs.wcs.cd = np.array([[cos, -sin], [sin, cos]]) @ np.diag(scale)
    return wcs


def write_image(path, values, wcs=None, **keywords):
    header = wcs.to_header() if wcs else fits.Header()
    header.update(keywords)
    fits.writeto(path, values, header)
    return path


def direct_sum(image, x, y, outer, inner=-1.0, steps=((1, 0), (0, 1))):
    """Over the pixels from `inner` to `outer` of each place. `steps` takes pixels to that unit."""
    rows, columns = np.indices(image.shape)

    def one(x, y):
        offsets = np.tensordot(steps, [columns - x, rows - y], 1)
        distance = np.sqrt((offsets**2).sum(axis=0))
        return np.nansum(image[(distance <= outer) & (distance >= inner)], dtype=float)

    return np.vectorize(one)(x, y)


def direct_measurement(counts, x, y, radius, ring, acceptance=1.0, usable=1.0, **steps):
    """n_on, n_off and alpha."""
    counts, weight = counts + 0.0 * acceptance, acceptance + 0.0 * counts
    on = (direct_sum(image, x, y, radius, **steps) for image in (counts, weight))
    off = (direct_sum(image * usable, x, y, *ring[::-1], **steps) for image in (counts, weight))
    (n_on, weight_on), (n_off, weight_off) = on, off
    with np.errstate(divide="ignore", invalid="ignore"):
        return n_on, n_off, weight_on / weight_off
