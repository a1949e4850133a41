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
    with_: options.With = "",
    device: options.Device = "auto",
) -> None:
    """Analyse one measurement."""
    from onoff_jax.engine.pipeline import Analysis
    from onoff_jax.engine.startup import configure

    measurement = options.measurement(n_on, n_off, alpha)
    if not 0 < threshold < math.inf:
        raise InputError(f"give --threshold as a z-value above 0, such as 5, not {threshold}")
    configure()
    methods = options.methods(with_)
    analysis = Analysis(hpd, upper_limit, prior, alpha_sigma, methods=methods, device=device)
    row = {name: value.item() for name, value in analysis(*measurement).items()}
    if row["status"]:
        raise InputError(f"there is no result, because {Status(row['status']).message}")

    typer.echo("n_on = {:.12g}, n_off = {:.12g}, alpha = {:.6g}".format(*measurement))
    for label, text in _lines(row, hpd, upper_limit):
        typer.echo(f"  {label:<22}{text}")
    if methods:
        typer.echo(_side_by_side(row, upper_limit))
    if alpha_sigma:
        typer.echo(f"All but Li & Ma allow for an error of {100 * alpha_sigma:.10g}% on alpha.")
    if prior == "flat":
        typer.echo("The signal and its bounds use the flat prior; B01 and bayes_z use Jeffreys'.")
    if row["bayes_z"] >= threshold:
        typer.echo(f"Detected: bayes_z reaches the threshold of {threshold:g}.")
    else:
        typer.echo(f"Not detected: bayes_z is below the threshold of {threshold:g}.")
    if measurement[2] > options.LARGE_ALPHA:
        typer.echo(options.LARGE_ALPHA_REMARK, err=True)


def _lines(row: dict[str, Any], hpd: float, upper_limit: float) -> list[tuple[str, str]]:
    low, high = row["hpd_low"], row["hpd_high"]
    return [
        ("B01", _exp(row["log_b01"])),
        ("ln B01", f"{row['log_b01']:.6f}"),
        ("bayes_z", f"{row['bayes_z']:.2f}"),
        ("Li & Ma", f"{row['li_ma']:.2f}"),
        ("excess", f"{row['excess']:.2f}"),
        ("signal (mode)", _estimate(row)),
        (f"{100 * hpd:.10g}% HPD interval", f"{low:.2f} to {high:.2f}"),
        (f"{100 * upper_limit:.10g}% upper limit", f"{row['upper_limit']:.2f}"),
    ]


def _estimate(row: dict[str, Any]) -> str:
    return _with_errors(row["mode"], row["mode"] - row["hpd_low"], row["hpd_high"] - row["mode"])


def _with_errors(value: float, down: float, up: float) -> str:
    return f"{value:.2f} -{down:.2f} +{up:.2f}"


def _side_by_side(row: dict[str, Any], upper_limit: float) -> str:
    """A line for each method that was computed."""
    shown = {name: f"{value:.2f}" for name, value in row.items()}
    lines = [
        ("method", "z", "signal", "lower limit", "upper limit"),
        ("Bayesian", shown["bayes_z"], _estimate(row), "", shown["upper_limit"]),
        ("Li & Ma", shown["li_ma"], "", "", ""),
    ]
    if "z_bi" in row:
        lines.append(("binomial (z_bi)", shown["z_bi"], "", "", ""))
    if "profile_errn" in row:
        signal = _with_errors(row["excess"], row["profile_errn"], row["profile_errp"])
        lines.append(("profile (1 sigma)", "", signal, "", shown["profile_upper_limit"]))
    if "rolke_upper_limit" in row:
        limits = shown["rolke_lower_limit"], shown["rolke_upper_limit"]
        lines.append(("Rolke (unbounded)", "", "", *limits))
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    table = (
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in lines
    )
    return "\n".join([f"Side by side, each limit one-sided at {100 * upper_limit:.10g}%:", *table])


def _exp(logarithm: float) -> str:
    """exp(logarithm), also where a float would underflow."""
    if abs(logarithm) < math.log(1e3):
        return f"{math.exp(logarithm):.5g}"
    return f"{Decimal(logarithm).exp(Context(prec=8, Emin=MIN_EMIN)):.2e}"
