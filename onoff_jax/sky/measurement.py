"""The on/off measurement about each centre, from some rows of the images."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from onoff_jax.engine.rows import Floats
from onoff_jax.sky.regions import Region
from onoff_jax.sky.sums import Centres

Images = Mapping[str, Floats]
"""By their roles, each as planes × y × x. One plane may serve for all."""

_POSITIVE = ("acceptance", "acceptance_off", "exposure", "mask")
_FFT_NOISE = 1e-6
"""gammapy's ring sums are not rounded, so an empty ring may hold a little less than nothing."""


def with_area(images: Images) -> dict[str, Floats]:
    """The images with zeros where a pixel has no area, and the image `area` of ones and zeros.

    Negative counts are set apart as the image `negative`.
    """
    area = np.isfinite(images["counts"])
    for role, image in images.items():
        if role in _POSITIVE:
            area = area & (image > 0) & (image < np.inf)
        elif role in ("background", "counts_off"):
            area = area & (image > -_FFT_NOISE) & (image < np.inf)
    whole = area.all()
    found = {role: x if whole else np.where(area, x, 0.0) for role, x in images.items()}
    found["area"] = np.ones((1, *area.shape[1:])) if whole else area.astype(np.float64)
    if (found["counts"] < 0).any():
        found["negative"] = np.maximum(-found["counts"], 0)
        found["counts"] = np.maximum(found["counts"], 0)
    for role in found.keys() & {"background", "counts_off"}:
        found[role] = np.maximum(found[role], 0)
    if "usable" in found:
        found["usable"] = np.where(np.abs(found["usable"]) > 0, 1.0, 0.0)
    return found


@dataclass(frozen=True)
class Regions:
    """Where the counts are taken."""

    on: Region
    ring: Region | None = None
    correlate_off: bool = False
    """Whether an image of off counts is summed over the aperture, or taken at its centre."""

    @property
    def reach(self) -> tuple[int, int]:
        return (self.ring or self.on).reach

    def measure(self, images: Images, centres: Centres) -> dict[str, Floats]:
        """`n_on`, then `n_off` and `alpha` or `background`, and perhaps the mean `exposure`.

        `images` come from `with_area`. With A the acceptance, or else the area,

            alpha = Σ_aperture A / Σ_ring A usable.
        """
        weight = "acceptance" if "acceptance" in images else "area"
        covered = centres.values(images["area"]) > 0
        # A source on a dead pixel is still measured, but gammapy's mask is taken at its word.
        small_gaps = "mask" not in images and "counts_off" not in images and not covered.all()
        roles = ["counts", "negative", "exposure"]
        roles += ["background" if "background" in images else weight]
        # Between pixels, a small aperture may hold the centre of none.
        tiny = min(self.on.outer.extent) < 1
        roles += ["area"] * (small_gaps or tiny or "exposure" in images)
        on = _sums(images, roles, centres, self.on)
        if small_gaps:
            covered |= on["area"] > self.on.mask().sum() / 2
        if tiny:
            covered &= on["area"] > 0

        with np.errstate(divide="ignore", invalid="ignore"):
            found = {"n_on": np.where(covered, _counts(on), np.nan)}
            if self.ring:
                found |= _from_ring(images, weight, on[weight], centres, self.ring)
            elif "counts_off" in images:
                found |= self._from_off_counts(images, on[weight], centres)
            else:
                found["background"] = on["background"]
            if "exposure" in images:
                found["exposure"] = on["exposure"] / on["area"]
        return dict(zip(found, np.broadcast_arrays(*found.values()), strict=True))

    def _from_off_counts(
        self, images: Images, acceptance: Floats, centres: Centres
    ) -> dict[str, Floats]:
        """As gammapy's ExcessMapEstimator does it, with and without `correlate_off`."""
        n_off, acceptance_off = images["counts_off"], images["acceptance_off"]
        if not self.correlate_off:
            alpha = _ratio(acceptance, centres.values(acceptance_off))
            return {"n_off": centres.values(n_off), "alpha": alpha}
        background = np.nan_to_num(n_off * _ratio(images["acceptance"], acceptance_off))
        n_off, background, acceptance_off = centres.sums(
            [n_off, background, acceptance_off], self.on
        )
        alpha = np.where(n_off > 0, background / n_off, _ratio(acceptance, acceptance_off))
        return {"n_off": n_off, "alpha": alpha}


def _from_ring(
    images: Images, weight: str, weight_on: Floats, centres: Centres, ring: Region
) -> dict[str, Floats]:
    roles = [role for role in ("counts", "negative", weight) if role in images]
    if "usable" in images:
        images = {role: images[role] * images["usable"] for role in roles}
    off = _sums(images, roles, centres, ring)
    return {"n_off": _counts(off), "alpha": _ratio(weight_on, off[weight])}


def _sums(images: Images, roles: list[str], centres: Centres, region: Region) -> dict[str, Floats]:
    present = [role for role in dict.fromkeys(roles) if role in images]
    return dict(zip(present, centres.sums([images[x] for x in present], region), strict=True))


def _counts(sums: Images) -> Floats:
    """A region with negative pixels gets their sum alone, which makes its row bad."""
    if "negative" not in sums:
        return sums["counts"]
    return np.where(sums["negative"] > 0, -sums["negative"], sums["counts"])


def _ratio(on: Floats, off: Floats) -> Floats:
    return np.where(off > 0, on / off, np.nan)
