"""`onoff plot`: a posterior, a light curve or spectrum, a map, or a catalog at a glance."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onoff_jax.cli import options
from onoff_jax.cli.output import Overwrite
from onoff_jax.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POSTERIOR, _SIGNALS, _MAP = "One posterior", "A light curve or spectrum", "A map"


def plot(
    source: Annotated[
        list[str],
        typer.Argument(
            metavar="RESULTS | N_ON N_OFF ALPHA", help="A result file, or a measurement."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The picture to write: .png, .pdf or .svg.")
    ],
    overwrite: Overwrite = False,
    row: Annotated[
        int | None, options.in_panel(_POSTERIOR, "N", "This row of the file, from 0.")
    ] = None,
    name: Annotated[
        str | None, options.in_panel(_POSTERIOR, "TEXT", "The row with this name.")
    ] = None,
    hpd: Annotated[
        float | None, options.in_panel(_POSTERIOR, "P", "By default the file's, or 0.68.")
    ] = None,
    upper_limit: Annotated[
        float | None, options.in_panel(_POSTERIOR, "P", "By default the file's, or 0.99.")
    ] = None,
    prior: Annotated[
        str | None,
        options.in_panel(_POSTERIOR, "jeffreys|flat", "By default the file's, or jeffreys."),
    ] = None,
    alpha_sigma: Annotated[
        float | None, options.in_panel(_POSTERIOR, "K", "By default the file's, or 0.")
    ] = None,
    x: Annotated[
        str | None, options.in_panel(_SIGNALS, "COLUMN", "Times, energies or names; or `row`.")
    ] = None,
    x_max: Annotated[
        str | None, options.in_panel(_SIGNALS, "COLUMN", "The ends of bins that start at --x.")
    ] = None,
    exposure: Annotated[
        str | None,
        options.in_panel(_SIGNALS, "COLUMN", "Divide by this; by default the run's --exposure."),
    ] = None,
    threshold: Annotated[
        float | None,
        options.in_panel(_SIGNALS, "Z", "Below this bayes_z, draw a limit. By default 5."),
    ] = None,
    log: Annotated[
        bool, typer.Option("--log", help="Logarithmic axes.", rich_help_panel=_SIGNALS)
    ] = False,
    column: Annotated[
        str | None, options.in_panel(_MAP, "NAME", "The column to draw; by default li_ma.")
    ] = None,
    plane: Annotated[
        int | None,
        options.in_panel(_MAP, "N", "Of a cube, from 0; by default that of the highest peak."),
    ] = None,
) -> None:
    """Draw a posterior, a light curve or spectrum, a map, or a whole catalog.

    A result file with no other option gives its flux points, light curve or map, or else the
    catalog at a glance.
    """
    from matplotlib.figure import Figure

    from onoff_jax.engine.startup import configure
    from onoff_jax.io.atomic import check_output
    from onoff_jax.plots.axes import format_of, save

    if len(source) not in (1, 3):
        raise InputError("give one result file, or n_on, n_off and alpha, as in 15 19 33/525")
    model = _given(hpd=hpd, upper_limit=upper_limit, prior=prior, alpha_sigma=alpha_sigma)
    curve = _given(x_max=x_max, exposure=exposure, threshold=threshold, log=log or None)
    one = len(source) == 3 or row is not None or name is not None
    if model and not one:
        raise InputError(f"{_flag(model)} is for one posterior; add --row or --name")
    if one and (x is not None or curve):
        raise InputError(f"{_flag(_given(x=x) | curve)} is not for one posterior; leave it out")
    if curve and x is None:
        raise InputError(f"{_flag(curve)} is for a light curve or spectrum; add --x")
    if row is not None and (name is not None or len(source) == 3):
        raise InputError("give one of --row, --name and a measurement")
    image = _given(column=column, plane=plane)
    if image and (one or x is not None):
        raise InputError(f"{_flag(image)} is for a whole map; leave it out")
    format_of(output)
    check_output(output, overwrite=overwrite, inputs=source)

    configure()
    figure = Figure(layout="constrained")
    if len(source) == 3:
        from onoff_jax.plots.posterior import plot_posterior

        measurement = options.measurement(*source)
        plot_posterior(*measurement, **model, name=name or "", ax=figure.add_subplot())
    elif one:
        from onoff_jax.plots.posterior import plot_row

        plot_row(source[0], str(name) if row is None else row, **model, ax=figure.add_subplot())
    elif x is not None:
        from onoff_jax.plots.signals import plot_signals

        figure.set_size_inches(8, 4.5)
        plot_signals(source[0], x, **curve, ax=figure.add_subplot())
    else:
        _at_a_glance(figure, source[0], image)
    save(figure, output, overwrite=overwrite)
    typer.echo(f"Wrote {output}.")


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _flag(given: dict[str, Any]) -> str:
    return "--" + next(iter(given)).replace("_", "-")


def _at_a_glance(figure: "Figure", path: str, image: dict[str, Any]) -> None:
    from onoff_jax.io.results.points import Points
    from onoff_jax.io.results.reader import read_results
    from onoff_jax.plots.catalog import plot_comparison, plot_significances
    from onoff_jax.plots.points import MOST_PANELS, plot_points

    results = read_results(path)
    if results.kind == "map":
        from onoff_jax.plots.maps import plot_map

        figure.set_size_inches((8.5, 7) if "column" in image else (13.5, 7))
        if "column" in image:
            plot_map(path, **image, ax=figure.add_subplot())
        else:
            places = figure.add_gridspec(5, 2, width_ratios=(5, 3))
            plot_map(path, **image, ax=figure.add_subplot(places[:, 0]))
            plot_significances(path, ax=figure.add_subplot(places[1:4, 1]))
        return
    if image:
        raise InputError(f"{_flag(image)} is for a result of `onoff map`; leave it out")
    if (points := Points.of(results)) and not (
        points.is_light_curve and len(points.bands) > MOST_PANELS
    ):
        plot_points(results, figure=figure)
        return
    figure.set_size_inches(11, 4.5)
    plot_significances(path, ax=figure.add_subplot(1, 2, 1))
    plot_comparison(path, ax=figure.add_subplot(1, 2, 2))
