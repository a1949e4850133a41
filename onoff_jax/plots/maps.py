"""A map on sky axes. A large one is read in bands, and drawn with fewer pixels."""

import math
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm, Normalize
from matplotlib.patheffects import withStroke

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError, check_count
from onoff_jax.plots.axes import literal
from onoff_jax.sky.peaks import find_peaks
from onoff_jax.sky.view import MapSource, MapView

_MOST_PIXELS = 800
"""On a side. No more than the picture has, or Matplotlib would drop some."""
_MOST_MARKS, _MOST_LABELS = 200, 12
_LINEAR = 5.0
_LABELS = {"li_ma": "Li & Ma significance", "bayes_z": "bayes_z"}
_AXES = {"RA": "right ascension", "DEC": "declination"}
_AXES |= {"GLON": "Galactic longitude", "GLAT": "Galactic latitude"}


def plot_map(
    results: MapSource, column: str = "li_ma", *, plane: int | None = None, ax: Axes | None = None
) -> Axes:
    """One column of a map, with a circle on each peak that is significant after trials.

    Of a cube it draws `plane`, or that of the highest peak. `ax` gives way to sky axes in its
    place, which are returned.
    """
    view = MapView(results)
    geometry = view.geometry
    if column not in view.columns:
        raise InputError(f"there is no column {column!r}; give one of {', '.join(view.columns)}")
    found = find_peaks(results, top=1)
    peaks = found.table[: found.significant]
    if geometry.planes > 1:
        plane = int([*found.table["plane"], 0][0]) if plane is None else plane
        peaks = peaks[peaks["plane"] == plane]
    plane = check_count("`plane`", plane or 0, 0, geometry.planes - 1)
    step = math.ceil(max(geometry.height, geometry.width) / _MOST_PIXELS)
    values = np.concatenate(
        [_reduced(x.values, step) for x in view.bands(column, plane, unit=step)]
    )

    ax = _sky_axes(ax, view)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    if column == "li_ma":
        # Noise keeps its colours beside a bright source.
        top = max(high, -low, _LINEAR)
        norm = AsinhNorm(_LINEAR / 2, -top, top) if top > 2 * _LINEAR else Normalize(-top, top)
        colours = "RdBu_r"
    else:
        usual = np.median(np.abs(finite)) if len(finite) else 0
        bright = usual > 0 and max(high, -low) > 10 * usual
        norm, colours = AsinhNorm(usual, low, high) if bright else Normalize(low, high), "viridis"
    extent = (-0.5, step * values.shape[1] - 0.5, -0.5, step * values.shape[0] - 0.5)
    shown = np.clip(values, norm.vmin, norm.vmax)
    image = ax.imshow(shown, colours, norm, origin="lower", extent=extent, interpolation="nearest")
    ax.set(xlim=(-0.5, geometry.width - 0.5), ylim=(-0.5, geometry.height - 0.5), facecolor="0.85")
    unit = view.units.get(column)
    label = _LABELS.get(column, column) + (f" [{literal(unit)}]" if unit else "")
    bar = ax.figure.colorbar(image, ax=ax, label=label, shrink=0.85)
    if column == "li_ma" and isinstance(norm, AsinhNorm):
        ticks = [x for x in (0, 2, 5, 10, 20, 50, 100, 300, 1000, 10**4) if x <= top]
        bar.set_ticks(np.union1d(np.negative(ticks), ticks).tolist())
        bar.ax.yaxis.set_major_formatter("{x:g}")
        bar.minorticks_off()

    outline = [withStroke(linewidth=2.5, foreground="white")]
    marked = peaks[:_MOST_MARKS]
    ax.scatter(
        marked["x_pixel"],
        marked["y_pixel"],
        260,
        "none",
        edgecolors="black",
        linewidths=0.8,
        path_effects=outline,
    )
    for peak in peaks if len(peaks) <= _MOST_LABELS else ():
        place, text = (peak["x_pixel"], peak["y_pixel"]), f"{peak['after_trials']:.1f}σ"
        ax.annotate(text, place, (9, 7), textcoords="offset points", path_effects=outline)
    title = "circled: significant after trials" if len(peaks) else "no significant peak"
    ax.set_title(f"plane {plane}; " * (geometry.planes > 1) + title, fontsize="medium")
    return ax


def _reduced(values: Floats, step: int) -> Floats:
    """The largest value in each square, so that no source is lost."""
    for axis in (0, 1):
        values = np.fmax.reduceat(values, np.arange(0, values.shape[axis], step), axis)
    return values


def _sky_axes(ax: Axes | None, view: MapView) -> Axes:
    sky = view.geometry.sky
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot(projection=sky)
    elif sky and not hasattr(ax, "coords"):
        figure, place = ax.figure, ax.get_subplotspec() or ax.get_position().bounds
        ax.remove()
        add: Any = figure.add_axes if isinstance(place, tuple) else figure.add_subplot
        ax = cast(Axes, add(place, projection=sky))
    if sky is None:
        ax.set(xlabel="x [pixel]", ylabel="y [pixel]")
        return ax
    for axis, kind in zip(cast(Any, ax).coords, sky.wcs.ctype, strict=False):
        axis.set_axislabel(_AXES.get(name := kind[:4].strip("-"), name))
    ax.grid(color="0.5", alpha=0.4, linewidth=0.5)
    return ax
