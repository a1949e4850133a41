"""`onoff calc`: one measurement."""

import math
from decimal import MIN_EMIN, Context, Decimal
from typing import Annotated, Any

import typer

from onoff_jax.cli import options
from onoff_jax.errors import InputError
from onoff_jax.status import Status


def calc(
    n_on: Annotated[str, typer.Argument(help="Counts in the on region.")],
    n_off: Annotated[str, typer.Argument(help="Counts in the off region.")],
    alpha: Annotated[str, typer.Argument(help="On exposure / off exposure: 0.2, or 33/525.")],
    hpd: options.Hpd = 0.68,
    upper_limit: options.UpperLimit = 0.99,
    threshold: Annotated[float, typer.Option(help="The bayes_z that counts as a detection.")] = 5.0,
    prior: options.Prior = "jeffreys",
    alpha_sigma: options.AlphaSigma = 0.0,
    device: options.Device = "auto",
) -> None:
    """Analyse one measurement."""
    from onoff_jax.engine.pipeline import Analysis
    from onoff_jax.engine.startup import configure

    measurement = options.measurement(n_on, n_off, alpha)
    if not 0 < threshold < math.inf:
        raise InputError(f"give --threshold as a z-value above 0, such as 5, not {threshold}")
    configure()
    analysis = Analysis(hpd, upper_limit, prior, alpha_sigma, device=device)
    row = {name: value.item() for name, value in analysis(*measurement).items()}
    if row["status"]:
        raise InputError(f"there is no result, because {Status(row['status']).message}")

    typer.echo("n_on = {:.12g}, n_off = {:.12g}, alpha = {:.6g}".format(*measurement))
    for label, text in _lines(row, hpd, upper_limit):
        typer.echo(f"  {label:<22}{text}")
    if prior == "flat":
        typer.echo("The signal and its bounds use the flat prior; B01 and bayes_z use Jeffreys'.")
    if row["bayes_z"] >= threshold:
        typer.echo(f"Detected: bayes_z reaches the threshold of {threshold:g}.")
    else:
        typer.echo(f"Not detected: bayes_z is below the threshold of {threshold:g}.")
    if measurement[2] > options.LARGE_ALPHA:
        typer.echo(options.LARGE_ALPHA_REMARK, err=True)


def _lines(row: dict[str, Any], hpd: float, upper_limit: float) -> list[tuple[str, str]]:
    mode, low, high = row["mode"], row["hpd_low"], row["hpd_high"]
    return [
        ("B01", _exp(row["log_b01"])),
        ("ln B01", f"{row['log_b01']:.6f}"),
        ("bayes_z", f"{row['bayes_z']:.2f}"),
        ("Li & Ma", f"{row['li_ma']:.2f}"),
        ("excess", f"{row['excess']:.2f}"),
        ("signal (mode)", f"{mode:.2f} -{mode - low:.2f} +{high - mode:.2f}"),
        (f"{100 * hpd:.10g}% HPD interval", f"{low:.2f} to {high:.2f}"),
        (f"{100 * upper_limit:.10g}% upper limit", f"{row['upper_limit']:.2f}"),
    ]


def _exp(logarithm: float) -> str:
    """exp(logarithm), also where a float would underflow."""
    if abs(logarithm) < math.log(1e3):
        return f"{math.exp(logarithm):.5g}"
    return f"{Decimal(logarithm).exp(Context(prec=8, Emin=MIN_EMIN)):.2e}"
