"""gammapy's MapDataset and MapDatasetOnOff, as files or objects. gammapy is not imported."""

from dataclasses import replace
from typing import Any

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.images.image import (
    Image,
    choose_image,
    from_hdu,
    is_path,
    open_fits,
    open_image,
    split_extension,
)

_PARTS = (
    "counts",
    "background",
    "counts_off",
    "acceptance",
    "acceptance_off",
    "mask_safe",
    "mask_fit",
    "exposure",
    "edisp",
)
"""A dataset's attributes, and in capitals its extensions."""


def open_counts(source: Any) -> dict[str, Image]:
    """The images of a dataset by their names in gammapy, or a plain image as `counts`.

    Its two masks come as one, `mask`. `exposure` and `edisp` have planes of true energy.
    """
    parts = _from_file(source) if is_path(source) else _from_object(source)
    if "counts_off" in parts and not {"acceptance", "acceptance_off"} <= parts.keys():
        raise InputError("The dataset has off counts but lacks an acceptance; give it both.")
    if masks := [parts.pop(name) for name in ("mask_safe", "mask_fit") if name in parts]:
        inside = np.ones(1, bool)
        for mask in masks:
            inside = inside & (mask.read() > 0)
        largest = max(masks, key=lambda mask: mask.geometry.planes)
        parts["mask"] = replace(largest, pixels=inside)
    return parts


def _from_file(source: Any) -> dict[str, Image]:
    path, extension = split_extension(source)
    with open_fits(path) as hdus:
        names = [hdu.name for hdu in hdus if hdu.is_image]
        if extension or "COUNTS" not in names or "WCSSHAPE" not in hdus["COUNTS"].header:
            return {"counts": choose_image(hdus, path, extension, "counts")}
        found = (name for name in names if name.lower() in _PARTS)
        return {name.lower(): from_hdu(hdus, hdus[name], path) for name in found}


def _from_object(dataset: Any) -> dict[str, Image]:
    if hasattr(dataset, "stack_reduce"):
        raise InputError("give one dataset; `stack_reduce()` makes one of several")
    if not hasattr(dataset, "npred_background"):
        return {"counts": open_image(dataset, "counts")}
    if dataset.counts is None:
        raise InputError("The dataset has no counts; fill it first.")
    maps = {name: getattr(dataset, name, None) for name in _PARTS if name != "background"}
    maps["edisp"] = getattr(dataset.edisp, "edisp_map", None)
    if not hasattr(dataset, "counts_off"):
        maps["background"] = dataset.npred_background()
    for name in ("acceptance", "acceptance_off"):
        if np.isscalar(maps[name]):
            maps[name] = np.full(dataset.counts.data.shape[-2:], maps[name])
    if maps["edisp"] is not None and maps["edisp"].geom.is_region:
        maps["edisp"] = maps["exposure"] = None
    return {name: open_image(each, name) for name, each in maps.items() if each is not None}
