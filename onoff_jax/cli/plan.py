"""`onoff plan`: how often an experiment will decide rightly, and the time that it needs."""

import math
from typing import Annotated, Any

import typer

from onoff_jax.cli import options, studies
from onoff_jax.cli.output import Overwrite

_ON_OFF = "An on/off measurement"


def plan(
    signal: Annotated[str, typer.Argument(help="Signal counts in unit time.")],
    background: Annotated[str, typer.Argument(help="Background counts in unit time.")],
    time: Annotated[
        str, typer.Option(metavar="T,T,...", help="The observing times to list.")
    ] = "1,2,5,10,20,50,100",
    wanted: Annotated[float, options.real("The distinguishability to reach.")] = 0.95,
    uncertain: Annotated[
        bool, typer.Option("--uncertain", help="The expected counts are themselves estimates.")
    ] = False,
    systematic: Annotated[
        float, options.real("Relative error on the background, and so on alpha.")
    ] = 0.0,
    alpha: Annotated[
        str | None,
        typer.Option(help="Also plan with this on / off exposure.", rich_help_panel=_ON_OFF),
    ] = None,
    chance: Annotated[float, options.real("The chance of a detection to reach.", _ON_OFF)] = 0.5,
    statistic: studies.Statistic = "bayes_z",
    threshold: studies.Threshold = 5.0,
    plot: studies.Plot = None,
    device: options.Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Plan a counting experiment after Bityukov and Krasnikov, or an on/off measurement."""
    rates = options.number("the signal", signal), options.number("the background", background)
    ratio = None if alpha is None else options.number("alpha", alpha, ratio=True)
    times = studies.numbers("--time", time)
    studies.prepare(plot, overwrite)

    import numpy as np

    from onoff_jax.studies import planning
    from onoff_jax.studies.rates import detection_rate
    from onoff_jax.studies.tables import aligned

    errors: dict[str, Any] = {"uncertain": uncertain, "systematic": systematic}
    with studies.no_bad_rows():
        test = planning.distinguishability(*rates, time=times, **errors, device=device)
        right = planning.correct_decision(*rates, time=times, **errors, device=device)
        columns = {"time": np.array(times), "n0": test.n0}
        columns |= {"miss": test.miss, "false alarm": test.false_alarm}
        columns |= {"distinguishability": test.value, "correct decision": right.value}
        enough = planning.time_to_distinguish(*rates, wanted=wanted, **errors, device=device)
        needed = {f"A distinguishability of {wanted:g}": enough}
        if ratio is not None:
            rule: dict[str, Any] = {"statistic": statistic, "threshold": threshold}
            rule |= {"alpha_sigma": systematic, "device": device}
            source, noise = np.outer(rates, times)
            columns["on/off detection"] = detection_rate(source, noise, ratio, **rule)
            goal = f"A chance of {chance:g} to reach {statistic} = {threshold:g}"
            needed[goal] = planning.time_to_detect(*rates, ratio, chance=chance, **rule)

    typer.echo("In unit time: signal = {:.12g}, background = {:.12g}".format(*rates))
    typer.echo("A signal is claimed above n0 counts.\n")
    cells = (
        [name, *(format(x, ".12g" if name in ("time", "n0") else ".4g") for x in values)]
        for name, values in columns.items()
    )
    typer.echo(aligned(list(zip(*cells, strict=True))) + "\n")
    for goal, span in needed.items():
        typer.echo(
            f"{goal} " + (f"takes a time of {span:.4g}." if span < math.inf else "is out of reach.")
        )
    if plot:
        from onoff_jax.plots.studies import plot_planning

        last = max(times) or 1.0
        grid = np.geomspace(min(times) if 0 < min(times) < last else last / 100, last, 400)
        with studies.picture(plot, overwrite) as (ax,):
            plot_planning(*rates, grid, **errors, ax=ax)
