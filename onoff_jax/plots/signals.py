"""A light curve or a spectrum."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from numpy.typing import ArrayLike, NDArray

from onoff_jax.engine.result import Result
from onoff_jax.errors import InputError
from onoff_jax.io.block import Column
from onoff_jax.io.results.points import energy_unit
from onoff_jax.io.results.text import as_text
from onoff_jax.io.units import conversion
from onoff_jax.plots.axes import BLUE, ORANGE, given_or_new, literal
from onoff_jax.plots.rows import Source, opened, prior_remark, size

MAX_ROWS = 20_000
_MAX_LABELS = 60
_SIGNALS = ("mode", "hpd_low", "hpd_high", "upper_limit")


def plot_signals(
    results: Source,
    x: str | ArrayLike = "row",
    x_max: str | ArrayLike | None = None,
    *,
    exposure: str | ArrayLike | None = None,
    threshold: float = 5.0,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Error bars for the rows whose `bayes_z` reaches the threshold, and arrows for the others.

    `x`, `x_max` and `exposure` are each a column's name, or a value for every row. `x` may hold
    numbers, Quantities, dates, a Time or labels, and is by default the row's number. With `x_max` a
    row is the bin between the two. Signals are divided by `exposure`, by default that of a run
    with `--exposure` or `--flux`.
    """
    results = opened(results)
    if size(results) > MAX_ROWS:
        raise InputError(
            f"a light curve can show {MAX_ROWS:,} rows, not {size(results):,}; "
            "draw the catalog at a glance instead"
        )
    if not 0 <= threshold < np.inf:
        raise InputError(f"give threshold as a z-value, such as 3, not {threshold!r}")
    if isinstance(results, Result):
        columns = {name: Column(values) for name, values in results.columns().items()}
    else:
        columns = results.with_input()
        # A run stores its channels' energies in keV, whichever unit its band had.
        if (unit := energy_unit(results)) != "keV":
            stored = {"e_min", "e_max", "e_ref"} & set(columns)
            columns |= {name: _converted(columns[name], unit) for name in stored}
    columns.setdefault("row", Column(np.arange(size(results))))
    if exposure is None and columns.keys() & {"mode_rate", "mode_flux"}:
        exposure = "exposure"

    along = _column(columns, "x", x)
    place, spread = _places(along, None if x_max is None else _column(columns, "x_max", x_max), log)
    scale, ylabel = _scale(None if exposure is None else _column(columns, "exposure", exposure))
    if exposure is None and columns.keys() & {"containment", "leakage"}:
        ylabel = "signal (the source's whole counts)"
    mode, low, high, limit = (columns[name].values / scale for name in _SIGNALS)
    shown = ~along.missing & (place == place) & np.isfinite(limit)
    if not shown.any():
        raise InputError("there is no good row to draw")
    detected = shown & (columns["bayes_z"].values >= threshold)

    ax, settings = given_or_new(ax), results.settings
    if place.dtype.kind == "U":
        ax.set_xticks(range(len(place)), map(literal, place), rotation=90)
        place = np.arange(len(place))
    if (rows := detected).any():
        label = f"bayes_z ≥ {threshold:g}: mode and {100 * settings['hpd']:.10g}% HPD"
        errors = np.stack([mode - low, high - mode])[:, rows]
        xerr = None if spread is None else spread[:, rows]
        ax.errorbar(place[rows], mode[rows], errors, xerr, "o", ms=4, color=BLUE, label=label)
    if (rows := shown & ~detected).any():
        label = f"{100 * settings['upper_limit']:.10g}% upper limit"
        length = (
            0.3 * limit[rows] if log else np.minimum(0.5 * limit[rows], 0.05 * limit[shown].max())
        )
        xerr = None if spread is None else spread[:, rows]
        ax.errorbar(
            place[rows], limit[rows], length, xerr, "_", color=ORANGE, uplims=True, label=label
        )

    xlabel = x if isinstance(x, str) else ""
    if isinstance(x, str) and isinstance(x_max, str):
        xlabel = f"{x} to {x_max}"
    ax.set(
        xlabel=literal(f"{xlabel} [{along.unit}]".lstrip() if along.unit else xlabel), ylabel=ylabel
    )
    if place.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if log:
        ax.set(xscale="log", yscale="log")
    else:
        ax.set_ylim(bottom=0)
    ax.legend(
        title=prior_remark(settings["prior"]),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )
    return ax


def _converted(column: Column, unit: str | None) -> Column:
    if not (unit and column.unit) or column.values.dtype.kind not in "iuf":
        return column
    return Column(column.values * conversion(column.unit, unit, "x_max"), column.mask, unit)


def _column(columns: dict[str, Column], role: str, given: str | ArrayLike) -> Column:
    if isinstance(given, str):
        if given not in columns:
            raise InputError(f"there is no column {given!r}: choose from {', '.join(columns)}")
        return columns[given]
    if hasattr(given, "sec") and hasattr(given, "to"):  # astropy's TimeDelta
        given = given.to("s")
    elif hasattr(given, "utc"):  # astropy's Time
        given = given.utc.datetime64
    values, rows = np.ravel(np.asarray(given)), len(columns["status"].values)
    if len(values) != rows and not (role == "exposure" and len(values) == 1):
        raise InputError(f"give {role} with {rows} values, one for each row, not {len(values)}")
    mask = np.ma.getmaskarray(np.ma.ravel(given)) if np.ma.is_masked(given) else None
    return Column(values, mask, str(getattr(given, "unit", None) or "") or None)


def _values(column: Column) -> NDArray[Any]:
    """Floats or dates, with NaN or NaT for a missing one; failing that, text."""
    values = as_text(column.values)
    if values.dtype.kind in "biuf":
        return np.where(column.missing, np.nan, values)
    text = np.where(column.missing, "", values.astype(str))
    # NumPy would take a name such as 070521 for a year.
    if (np.strings.find(text[text != ""], "-") == 4).all():
        with suppress(ValueError):
            return np.asarray(np.strings.rstrip(text, "Z"), "datetime64[ms]")
    return text


def _places(x: Column, x_max: Column | None, log: bool) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Where each row stands, and how far its bin reaches to either side."""
    start = _values(x)
    if log and (start.dtype.kind != "f" or (start <= 0).any()):
        raise InputError("give x as numbers above 0 for logarithmic axes")
    if x_max is None:
        if start.dtype.kind == "U" and len(start) > _MAX_LABELS:
            raise InputError(f"give x as numbers or ISO dates for more than {_MAX_LABELS} rows")
        return start, None
    x_max = _converted(x_max, x.unit)
    stop = _values(x_max)
    if start.dtype.kind == "U" or stop.dtype != start.dtype or x.unit != x_max.unit:
        raise InputError("give x and x_max as numbers in one unit, or as ISO dates")
    if (stop < start).any():
        raise InputError("give x_max as the bins' upper ends, which are not below x")
    middle = np.sqrt(start * stop) if log else start + (stop - start) / 2
    return middle, np.abs([middle - start, stop - middle])


def _scale(exposure: Column | None) -> tuple[NDArray[Any] | float, str]:
    """What signals are divided by, and the axis's label."""
    if exposure is None:
        return 1.0, "signal (counts in the on region)"
    values = _values(exposure)
    if values.dtype.kind != "f":
        raise InputError("give exposure as numbers")
    unit = f" [counts per {literal(exposure.unit)}]" if exposure.unit else ""
    return np.where(values > 0, values, np.nan), f"signal / exposure{unit}"
