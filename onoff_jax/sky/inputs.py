"""The images of one map, checked against each other, with their regions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError
from onoff_jax.io.images.datasets import open_counts
from onoff_jax.io.images.geometry import Geometry
from onoff_jax.io.images.image import Image, open_image
from onoff_jax.io.stamps import Stamps, recording_stamps, stamp_files
from onoff_jax.io.units import is_rate
from onoff_jax.sky import regions
from onoff_jax.sky.exposure import flux_exposure
from onoff_jax.sky.measurement import Regions, with_area


@dataclass(frozen=True)
class MapOptions:
    """What the user may say about a map. An image is a FITS file or an object in memory."""

    radius: Any
    """Of the on aperture: an angle, or pixels."""
    ring: Any = None
    """The inner and outer radius of the off region."""
    background: Any = None
    """An image of the known background, in counts."""
    acceptance: Any = None
    """An image of the background's shape, in any scale."""
    usable: Any = None
    """An image that is zero where no off counts may be taken."""
    exposure: Any = None
    """An image of the counts for a unit of flux, or of the time."""
    correlate_off: bool = False
    """Sum a MapDatasetOnOff's off counts over the aperture."""
    index: float | None = None
    """The photon index of the power law that a dataset's fluxes assume; by default 2."""
    at: Any = None
    """Positions for forced photometry: a table, its file, a dict of columns or a SkyCoord."""
    coordinates: str | None = None
    """Its two columns, as `ra,dec`, where they have no usual names."""
    frame: str | None = None
    """icrs, fk5, fk4, galactic or pixel, where the columns' names do not tell."""
    wcs: Any = None
    """The WCS of counts that come without one."""


@dataclass(frozen=True)
class MapInput:
    images: dict[str, Image]
    """By their roles."""
    regions: Regions
    settings: dict[str, Any]
    stamps: Stamps

    @property
    def geometry(self) -> Geometry:
        return self.images["counts"].geometry

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that `regions.measure` gives."""
        others = ("background",) if "background" in self.images else ("n_off", "alpha")
        return "n_on", *others, *self.images.keys() & {"exposure"}

    def rows(self, planes: range, rows: range) -> tuple[Callable[[], dict[str, Floats]], int]:
        """What reads the pixels that these rows' regions need, and the first row that it reads."""
        reach = self.regions.reach[0]
        span = slice(max(rows.start - reach, 0), min(rows.stop + reach, self.geometry.height))
        readers = {role: image.rows(planes, span) for role, image in self.images.items()}
        return partial(_read, readers), span.start


def _read(readers: dict[str, Callable[[], Floats]]) -> dict[str, Floats]:
    return with_area({role: read() for role, read in readers.items()})


def open_map(source: Any, options: MapOptions) -> MapInput:
    """Open counts or a dataset, and the other images. Those given outrank a dataset's own."""
    with recording_stamps() as recorded:
        own = open_counts(source)
        roles = "background", "acceptance", "usable", "exposure"
        given = {x: open_image(getattr(options, x), x) for x in roles if _has(options, x)}
    counts = own["counts"]
    if options.wcs is not None:
        counts = replace(counts, geometry=replace(counts.geometry, wcs=options.wcs))
    geometry = counts.geometry

    radius = regions.read_length(options.radius, "radius", geometry)
    on, ring = regions.aperture(radius, geometry), None
    settings: dict[str, Any] = {"radius": str(radius)}
    if options.ring is not None:
        radii = regions.read_ring(options.ring, geometry)
        ring = regions.annulus(radii, on, geometry)
        settings["ring"] = ":".join(map(str, radii))

    images = {"counts": counts} | _background_images(own, given, options)
    if "mask" in own:
        images["mask"] = own["mask"]
    if "exposure" in given:
        images["exposure"] = given["exposure"]
    elif exposure := flux_exposure(own, index := 2.0 if options.index is None else options.index):
        images["exposure"], settings["index"] = exposure, index
    if options.index is not None and "index" not in settings:
        raise InputError("`index` is for a dataset's own exposure; leave it out.")
    if options.correlate_off:
        settings["correlate_off"] = True
    _check(images)
    files = dict.fromkeys(x.path for x in (*own.values(), *given.values()) if x.path)
    return MapInput(
        images, Regions(on, ring, options.correlate_off), settings, stamp_files(files, recorded)
    )


def _has(options: MapOptions, name: str) -> bool:
    return getattr(options, name) is not None


def _background_images(
    own: dict[str, Image], given: dict[str, Image], options: MapOptions
) -> dict[str, Image]:
    """Those from which the background follows, by a ring, off counts or a known one."""
    ring = _has(options, "ring")
    if ring and "background" in given:
        raise InputError(
            "Give `ring` or `background`; a background of unknown scale is the ring's `acceptance`."
        )
    off_counts = "counts_off" in own and not ring and "background" not in given
    if options.correlate_off and not off_counts:
        raise InputError(
            "`correlate_off` is for the off counts of a MapDatasetOnOff; leave it out."
        )
    if ring:
        # Counts follow the exposure. If alpha did not, each edge and gap would give false sources.
        shape = given.get("acceptance") or own.get("acceptance") or own.get("background")
        found = {"acceptance": shape or given.get("exposure"), "usable": given.get("usable")}
        return {role: image for role, image in found.items() if image}
    if idle := [role for role in ("acceptance", "usable") if role in given]:
        raise InputError(f"`{idle[0]}` serves a ring; give `ring`, or leave it out.")
    if off_counts:
        return {role: own[role] for role in ("counts_off", "acceptance", "acceptance_off")}
    if background := given.get("background") or own.get("background"):
        return {"background": background}
    raise InputError("There is no background; give `ring`, as in 0.5:0.8deg, or `background`.")


def _check(images: dict[str, Image]) -> None:
    counts = images["counts"]
    for role, image in images.items():
        if difference := counts.geometry.mismatch(image.geometry):
            raise InputError(
                f"The grid of {image.source} is not that of {counts.source}, as {difference}; "
                "reproject it first."
            )
        if role in ("counts", "background"):
            if image.geometry.planes != counts.geometry.planes:
                raise InputError(f"Give `background` a plane for each of {counts.source}.")
            if is_rate(image.unit):
                raise InputError(
                    f"The unit of {image.source} is {image.unit}; give counts, and not rates."
                )
