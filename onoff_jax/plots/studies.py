"""Figures of simulated surveys, error rates, plans, tests and populations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from onoff_jax.errors import InputError
from onoff_jax.plots.axes import BLUE, GREY, ORANGE, given_or_new, literal
from onoff_jax.studies.designs import designed
from onoff_jax.studies.flux import JointFlux
from onoff_jax.studies.hypotheses import Associations, Roc
from onoff_jax.studies.planning import correct_decision, distinguishability
from onoff_jax.studies.population import Population
from onoff_jax.studies.rates import detection_rate
from onoff_jax.studies.survey_report import SurveyReport

_GREEN = "#009E73"
_SIGNAL = "true signal [counts]"


def _finished(ax: Axes, **properties: Any) -> Axes:
    ax.set(**properties)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return ax


def _one_each(**numbers: float) -> None:
    if any(np.ndim(number) for number in numbers.values()):
        raise InputError(f"give {' and '.join(numbers)} as one number each")


def plot_survey(report: SurveyReport, *, ax: Axes | None = None) -> Axes:
    """Completeness and coverage against the true signal. Dotted lines are the stated levels."""
    bins, settings = report.by_signal, report.settings
    if not len(bins.rows):
        raise InputError("the survey has no source to draw; give it a signal")
    hpd, limit = settings["hpd"], settings["upper_limit"]
    ax = given_or_new(ax)
    for (value, error), colour, marker, label in (
        (bins.detected, BLUE, "o", f"detected, {report.rule}"),
        (bins.interval, ORANGE, "s", f"{100 * hpd:.10g}% HPD covers"),
        (bins.upper_limit, _GREEN, "^", f"{100 * limit:.10g}% upper limit covers"),
    ):
        ax.errorbar(bins.signal, value, error, color=colour, marker=marker, ms=4, label=label)
    for level, colour in ((hpd, ORANGE), (limit, _GREEN)):
        ax.axhline(level, color=colour, linestyle=":", linewidth=1)
    return _finished(ax, xscale="log", xlabel=_SIGNAL, ylabel="part of the sources", ylim=(0, 1.03))


def plot_detection_rate(
    mu_bkg: float | None = None,
    alpha: float | None = None,
    *,
    background: float | None = None,
    statistic: str = "bayes_z",
    threshold: float = 5.0,
    alpha_sigma: float = 0.0,
    ax: Axes | None = None,
) -> Axes:
    """The exact chance of a detection against the signal. Calls on one `ax` add curves."""
    truth: dict[str, Any] = designed(0.0, mu_bkg, alpha, background)[1]
    _one_each(**truth, threshold=threshold)
    options: dict[str, Any] = {"statistic": statistic, "threshold": threshold}
    options |= {"alpha_sigma": alpha_sigma, "background": background}
    false_alarm = detection_rate(0, mu_bkg, alpha, **options)
    if np.isnan(false_alarm):
        raise InputError("give a background and an alpha within the domain")
    top = np.sqrt(1 + truth["mu_bkg"] * (1 + (alpha or 0)))
    while top < 1e9 and detection_rate(top, mu_bkg, alpha, **options) < 0.995:
        top *= 1.5
    signal = np.linspace(0, top, 100)
    sign = "≤" if statistic == "log_b01" else "≥"
    label = f"{statistic} {sign} {threshold:g}: false alarms {false_alarm:.2g}"
    ax = given_or_new(ax)
    ax.plot(signal, detection_rate(signal, mu_bkg, alpha, **options), label=label)
    design = f"α = {alpha:.4g}" if background is None else f"known as {background:g}"
    title = f"background {truth['mu_bkg']:g}, {design}"
    return _finished(ax, xlabel=_SIGNAL, ylabel="chance of a detection", title=title)


def plot_planning(
    mu_sig: float,
    mu_bkg: float,
    time: ArrayLike,
    *,
    uncertain: bool = False,
    systematic: float = 0.0,
    ax: Axes | None = None,
) -> Axes:
    """The distinguishability, its two error rates and the correct decisions, against time."""
    _one_each(mu_sig=mu_sig, mu_bkg=mu_bkg, systematic=systematic)
    time = np.sort(np.ravel(time))
    test, decision = (
        figure(mu_sig, mu_bkg, time=time, uncertain=uncertain, systematic=systematic)
        for figure in (distinguishability, correct_decision)
    )
    ax = given_or_new(ax)
    ax.plot(time, decision.value, color=_GREEN, linestyle="--", label="correct decision")
    ax.plot(time, test.value, color=BLUE, label="distinguishability")
    ax.plot(time, test.miss, color=ORANGE, linewidth=1, label="miss")
    ax.plot(time, test.false_alarm, color=GREY, linewidth=1, label="false alarm")
    title = f"signal {mu_sig:g} and background {mu_bkg:g} in unit time"
    return _finished(ax, xscale="log", xlabel="time", ylabel="probability", title=title)


def plot_roc(roc: Roc, *, label: str = "", ax: Axes | None = None) -> Axes:
    """The power against the false alarms. Calls on one `ax` add curves."""
    ax = given_or_new(ax)
    ax.plot(roc.false_alarm, roc.power, label=f"{literal(label)} (area {roc.area:.3f})".strip())
    return _finished(ax, xlabel="false-alarm rate", ylabel="power", xlim=(0, 1), ylim=(0, 1.02))


def plot_associations(table: Associations, names: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """The part of each model's data that goes to each model."""
    true, fitted = table.rate.shape
    if len(names) != max(true, fitted):
        raise InputError(f"give {max(true, fitted)} names, one for each model")
    ax, labels = given_or_new(ax), [literal(name) for name in names]
    ax.imshow(table.rate, cmap="Blues", vmin=0, vmax=1)
    for (i, j), rate in np.ndenumerate(table.rate):
        text, colour = f"{rate:.3f}\n± {table.error[i, j]:.3f}", "white" if rate > 0.6 else "black"
        ax.text(j, i, text, color=colour, ha="center", va="center")
    ax.set_xticks(range(fitted), labels[:fitted])
    ax.set_yticks(range(true), labels[:true])
    return _finished(ax, xlabel="chosen model", ylabel="true model")


def plot_population(population: Population, *, ax: Axes | None = None) -> Axes:
    """The posterior of the fraction of rows that shine, with its central 68% shaded."""
    fraction = population.fraction
    first, low, median, high, last = fraction.quantile([0.001, 0.16, 0.5, 0.84, 0.999])
    edges = np.linspace(first, last, 101)
    density = np.diff(np.interp(edges, fraction.grid, fraction.cdf)) / np.diff(edges)
    ax = given_or_new(ax)
    ax.stairs(density, edges, color=BLUE, linewidth=1.5)
    label = f"{median:.3g} (68%: {low:.3g} to {high:.3g})"
    ax.axvspan(low, high, color=BLUE, alpha=0.2, linewidth=0, label=label)
    title = f"{population.rows:,} rows: ln B01 = {population.log_b01:.2f}"
    xlabel = "fraction of the rows that shine, if any do"
    return _finished(ax, xlabel=xlabel, ylabel="posterior density", title=title)


def plot_joint_flux(joint: JointFlux, *, ax: Axes | None = None) -> Axes:
    """The posterior of the common flux, with its HPD interval and upper limit."""
    ax = given_or_new(ax)
    flux, logpdf = joint.grid()
    ax.plot(flux, np.exp(logpdf), color=BLUE)
    label = f"HPD {joint.hpd_low:.4g} to {joint.hpd_high:.4g}"
    ax.axvspan(joint.hpd_low, joint.hpd_high, color=BLUE, alpha=0.2, linewidth=0, label=label)
    label = f"upper limit {joint.upper_limit:.4g}"
    ax.axvline(joint.upper_limit, ymax=0.6, color=ORANGE, linestyle="--", label=label)
    xlabel = "common flux [counts per unit of exposure]"
    return _finished(ax, xlabel=xlabel, ylabel="posterior density", ylim=(0, None))
