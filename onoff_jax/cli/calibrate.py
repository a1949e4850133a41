"""`onoff calibrate`: exact error rates, thresholds, coverage and the expected limit."""

from typing import Annotated, Any

import typer

from onoff_jax.cli import options, studies
from onoff_jax.cli.output import Overwrite
from onoff_jax.errors import InputError


def calibrate(
    background: Annotated[str, typer.Argument(help="The true background in the on region.")],
    alpha: Annotated[
        str, typer.Argument(help="On exposure / off exposure: 0.2, or 33/525; or the word known.")
    ],
    signal: Annotated[
        str | None, typer.Option(metavar="S,S,...", help="True signals to try, besides none.")
    ] = None,
    statistic: Annotated[
        str, typer.Option(metavar=studies.STATISTICS, help="One or more, between commas.")
    ] = "bayes_z,li_ma,z_bi",
    threshold: Annotated[
        float | None, options.real("The statistic's value that is a detection; by default 5.")
    ] = None,
    false_alarm: Annotated[
        float | None,
        options.real("Find the threshold with this chance of any false alarm.", metavar="P"),
    ] = None,
    trials: Annotated[float, typer.Option(min=1, help="Independent empty fields searched.")] = 1,
    method: Annotated[
        str, typer.Option(metavar="bayes|rolke|profile", help="Whose intervals and limits.")
    ] = "bayes",
    hpd: options.Hpd = 0.68,
    upper_limit: options.UpperLimit = 0.99,
    prior: options.Prior = "jeffreys",
    alpha_sigma: options.AlphaSigma = 0.0,
    plot: studies.Plot = None,
    device: options.Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Give exact rates of false alarms and detections, the coverage and the expected limit."""
    mean = options.number("the background", background)
    model: dict[str, Any] = {"background": mean}
    if alpha != "known":
        model = {"mu_bkg": mean, "alpha": options.number("alpha", alpha, ratio=True)}
    signals = list(dict.fromkeys([0.0, *(studies.numbers("--signal", signal) if signal else [])]))
    if threshold is not None and false_alarm is not None:
        raise InputError("give one of --threshold and --false-alarm, which finds the threshold")
    names = options.methods(statistic)
    if threshold is None and false_alarm is None and {"log_b01", "excess"} & set(names):
        raise InputError("log_b01 and excess are no z-values; add --threshold or --false-alarm")
    studies.prepare(plot, overwrite)

    from onoff_jax.studies.limits import coverage, expected_limit
    from onoff_jax.studies.rates import detection_rate, detection_threshold, in_any_trial
    from onoff_jax.studies.tables import aligned

    many = [f"in {trials:,.15g} trials"] * (trials > 1)
    rates = [["", "threshold", "false alarms", *many, *(f"detects {s:g}" for s in signals[1:])]]
    cuts = dict.fromkeys(names, 5.0 if threshold is None else threshold)
    levels: dict[str, Any] = {"upper_limit": upper_limit, "prior": prior, "method": method}
    with studies.no_bad_rows():
        for name in names:
            test: dict[str, Any] = {"statistic": name, "alpha_sigma": alpha_sigma, "device": device}
            if false_alarm is not None:
                found = detection_threshold(**model, false_alarm=false_alarm, trials=trials, **test)
                cuts[name] = float(found.value)
            null, *power = detection_rate(signals, **model, threshold=cuts[name], **test)
            shown = null, *(in_any_trial(null, trials) for _ in many), *power
            rates.append([name, f"{cuts[name]:.10g}", *(f"{rate:.4g}" for rate in shown)])
        covered = coverage(signals, **model, hpd=hpd, **levels, device=device)
        limits = expected_limit(**model, mu_sig=signals, **levels, device=device)

    design = f"alpha = {model['alpha']:.6g}" if "alpha" in model else "known"
    typer.echo(f"background = {mean:.12g}, {design}\n")
    typer.echo(aligned(rates))
    interval, limit = (
        f"{100 * hpd:.10g}% interval covers",
        f"{100 * upper_limit:.10g}% limit covers",
    )
    bounds = [["signal", interval, limit, "limit at -2 sigma", "-1", "median", "+1", "+2"]]
    for true, inside, below, *bands in zip(signals, *covered, *limits, strict=True):
        bounds.append([f"{true:g}", f"{inside:.4f}", f"{below:.4f}", *(f"{x:.2f}" for x in bands)])
    typer.echo(f"\n{aligned(bounds)}")
    if alpha_sigma:
        typer.echo("The statistics allow for --alpha-sigma; the intervals and limits do not.")
    if plot:
        from onoff_jax.plots.studies import plot_detection_rate

        with studies.picture(plot, overwrite) as (ax,):
            for name, cut in cuts.items():
                test = {"statistic": name, "threshold": cut, "alpha_sigma": alpha_sigma}
                plot_detection_rate(**model, **test, ax=ax)
