"""One source's flux points, or its light curve."""

import numpy as np
from matplotlib.figure import Figure

from onoff_jax.errors import InputError
from onoff_jax.io.results.points import Points, energy_unit
from onoff_jax.io.results.reader import Results
from onoff_jax.io.units import conversion
from onoff_jax.plots.rows import Source, opened
from onoff_jax.plots.signals import plot_signals

MOST_PANELS = 8


def plot_points(results: Source, *, threshold: float = 2.0, figure: Figure | None = None) -> Figure:
    """E² dN/dE against energy, or a light curve with a panel for each band.

    A row whose `bayes_z` is below the threshold is drawn as its upper limit.
    """
    results = opened(results)
    if not isinstance(results, Results) or (points := Points.of(results)) is None:
        raise InputError("give the result file of one source's flux points or light curve")
    if len(points.bands) > MOST_PANELS and points.is_light_curve:
        raise InputError(f"a light curve can show {MOST_PANELS} bands; sum them, or use fewer")
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    columns, unit = points.columns, energy_unit(results)
    scale, exposure = conversion("keV", unit, "the energies"), columns["exposure"].values
    if not points.is_light_curve:
        per_count = (
            columns["dnde_per_flux"].values * columns["e_ref"].values ** 2 * scale / exposure
        )
        ax = figure.add_subplot()
        options = {"exposure": 1 / per_count, "log": True}
        plot_signals(results, "e_min", "e_max", threshold=threshold, ax=ax, **options)
        ax.set(xlabel=f"energy [{unit}]", ylabel=f"E² dN/dE [{unit} / (cm² s)]")
        return figure

    figure.set_size_inches(8, 2 + 2.5 * len(points.bands) ** 0.8)
    signal = columns["mode_flux" if "mode_flux" in columns else "mode_rate"]
    label = f"{'flux' if 'mode_flux' in columns else 'rate'} [{signal.unit}]"
    panels = figure.subplots(len(points.bands), sharex=True, squeeze=False)[:, 0]
    for band, (ax, (low, high)) in enumerate(zip(panels, points.bands * scale, strict=True)):
        own = np.isin(np.arange(len(exposure)), points.rows[points.band == band])
        options = {"exposure": np.where(own, exposure, np.nan)}
        plot_signals(results, "time_min", "time_max", threshold=threshold, ax=ax, **options)
        ax.set(
            xlabel="time [MJD]",
            ylabel=f"{low:.3g} to {high:.3g} {unit}\n{label}" if high else label,
        )
        # The limit of a bin with next to no exposure would flatten all others.
        if (is_seen := own & (columns["bayes_z"].values >= threshold)).any():
            highest = (columns["hpd_high"].values / exposure)[is_seen].max()
            ax.set_ylim(top=min(ax.get_ylim()[1], 2 * highest))
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.label_outer()
        if band and (legend := ax.get_legend()):
            legend.remove()
    return figure
