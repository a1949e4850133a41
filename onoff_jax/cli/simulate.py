"""`onoff simulate`: a survey drawn from true rates, analysed, and compared with the truth."""

from pathlib import Path
from typing import Annotated, Any

import typer

from onoff_jax.cli import options, studies
from onoff_jax.cli.output import Overwrite, PartRows, Scheduler, ShardText, run_and_report
from onoff_jax.errors import InputError


def _rate(text: str) -> Any:
    return typer.Option(metavar="LAW|COLUMN", help=text, rich_help_panel="The survey")


def simulate(
    table: Annotated[
        str | None, typer.Argument(help="A table of true rates: mu_sig, mu_bkg and alpha.")
    ] = None,
    signal: Annotated[str | None, _rate("A source's signal counts; by default none.")] = None,
    background: Annotated[str | None, _rate("The background counts in the on region.")] = None,
    alpha: Annotated[str | None, _rate("On exposure / off exposure.")] = None,
    fraction: Annotated[
        float, typer.Option(help="The part of the rows that shine.", rich_help_panel="The survey")
    ] = 1.0,
    rows: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="How many to draw; by default 1e5, or the table's, which is repeated for more.",
            rich_help_panel="The survey",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Picks the catalog.", rich_help_panel="The survey")] = 0,
    output: studies.MaybeOutput = None,
    report: Annotated[
        Path | None, typer.Option(metavar="RESULTS", help="Only report on this earlier simulation.")
    ] = None,
    statistic: studies.Statistic = "bayes_z",
    threshold: studies.Threshold = 5.0,
    hpd: options.Hpd = 0.68,
    upper_limit: options.UpperLimit = 0.99,
    prior: options.Prior = "jeffreys",
    alpha_sigma: options.AlphaSigma = 0.0,
    with_: options.With = "",
    plot: studies.Plot = None,
    device: options.Device = "auto",
    overwrite: Overwrite = False,
    shard: ShardText = None,
    scheduler: Scheduler = None,
    part_rows: PartRows = None,
) -> None:
    """Draw a survey, analyse it, and report completeness, purity, bias and coverage.

    A LAW is a number, uniform:LOW:HIGH, loguniform:LOW:HIGH or powerlaw:LOW:HIGH:INDEX.
    With a table, the three rates name its columns.
    """
    if report and any(x is not None for x in (table, signal, background, alpha, rows, output)):
        raise InputError("--report reads a finished simulation, so leave out the survey and -o")
    if not (report or table or (background and alpha)):
        raise InputError("give --background and --alpha, or a table of true rates")
    if (shard or scheduler) and not output:
        raise InputError("--shard and --scheduler need a result file; add -o")
    if plot and not (report or table or signal):
        raise InputError("--plot draws the sources; add --signal")
    studies.prepare(plot, overwrite, filter(None, (table, report)), output)

    from onoff_jax.batch import Shard
    from onoff_jax.engine.pipeline import Analysis
    from onoff_jax.studies.simulation_job import (
        RateTable,
        simulation_job,
        stream_report,
        survey_report,
    )
    from onoff_jax.studies.survey_report import check_rule
    from onoff_jax.studies.surveys import Survey

    check_rule(statistic, threshold)
    if report:
        found = survey_report(report, statistic=statistic, threshold=threshold)
    else:
        methods, share = options.methods(with_), None if shard is None else Shard.parse(shard)
        analysis = Analysis(hpd, upper_limit, prior, alpha_sigma, methods=methods, device=device)
        size: Any = int(rows) if rows is not None and rows.is_integer() else rows
        if table:
            given = RateTable.read(table, signal or "mu_sig", background or "mu_bkg", alpha)
            studies.prepare(plot, overwrite, given.stamps)  # The table may link to other files.
            rates = given.block
            survey = Survey.of(*rates.on_off(), size, fraction, seed)
            job = simulation_job(survey, analysis, part_rows, given)
        else:
            size = 10**5 if size is None else size
            survey = Survey.of(signal or 0, str(background), str(alpha), size, fraction, seed)
            job = simulation_job(survey, analysis, part_rows)
        if output:
            run_and_report(job, output, shard=share, scheduler=scheduler, overwrite=overwrite)
            if share:
                typer.echo("`onoff merge` joins the shards, and --report reports on them all.")
                return
            found = survey_report(output, statistic=statistic, threshold=threshold)
        else:
            found, tally = stream_report(job, statistic, threshold)
            if tally.complaint:
                typer.echo(f"warning: {tally.complaint}.", err=True)

    keys = "mu_sig", "fraction", "mu_bkg", "alpha", "seed"
    typer.echo(", ".join(f"{key} = {found.settings[key]}" for key in keys))
    typer.echo(found)
    if plot:
        from onoff_jax.plots.studies import plot_survey

        with studies.picture(plot, overwrite) as (ax,):
            plot_survey(found, ax=ax)
