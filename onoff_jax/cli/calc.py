"""`onoff calc`: one measurement."""

import math
from decimal import MIN_EMIN, Context, Decimal
from typing import Annotated, Any, NamedTuple

import typer

from onoff_jax.cli import options
from onoff_jax.errors import InputError
from onoff_jax.status import Status


class _Words(NamedTuple):
    """What goes by another name over a known background."""

    li_ma: str
    z_bi: str
    uncertain: str


_WITH_OFF_COUNTS = _Words("Li & Ma", "binomial", "alpha")
_WITH_BACKGROUND = _Words("Cash", "Poisson", "the background")


def _number(text: str) -> Any:
    return typer.Option(metavar="VALUE", help=text)


def calc(
    n_on: Annotated[str, typer.Argument(help="Counts in the on region.")],
    n_off: Annotated[str | None, typer.Argument(help="Counts in the off region.")] = None,
    alpha: Annotated[
        str | None, typer.Argument(help="On exposure / off exposure: 0.2, or 33/525.")
    ] = None,
    background: Annotated[
        str | None, _number("A known background in the on region, in place of N_OFF and ALPHA.")
    ] = None,
    containment: Annotated[str | None, _number("The source's share in the on region.")] = None,
    leakage: Annotated[str | None, _number("The source's share in the off region.")] = None,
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
    from onoff_jax.kernels.measurements import measurement

    if (n_off, alpha).count(None) != (0 if background is None else 2):
        raise InputError("give N_ON N_OFF ALPHA, or N_ON alone with a known --background")
    typed = measurement(n_on, n_off, alpha, background, containment, leakage)
    given = {name: options.number(name, x, ratio=name == "alpha") for name, x in typed.items()}
    if not 0 < threshold < math.inf:
        raise InputError(f"give --threshold as a z-value above 0, such as 5, not {threshold}")
    configure()
    methods = options.methods(with_)
    analysis = Analysis(hpd, upper_limit, prior, alpha_sigma, methods=methods, device=device)
    row = {name: value.item() for name, value in analysis(**given).items()}
    if row["status"]:
        raise InputError(f"there is no result, because {Status(row['status']).message}")

    shown = (f"{name} = {x:.{6 if name == 'alpha' else 12}g}" for name, x in given.items())
    typer.echo(", ".join(shown))
    words = _WITH_OFF_COUNTS if background is None else _WITH_BACKGROUND
    for label, text in _lines(row, hpd, upper_limit, words):
        typer.echo(f"  {label:<22}{text}")
    if methods:
        typer.echo(_side_by_side(row, upper_limit, words))
    if alpha_sigma:
        error = f"{100 * alpha_sigma:.10g}% on {words.uncertain}"
        typer.echo(f"All but {words.li_ma} allow for an error of {error}.")
    if given.keys() & {"containment", "leakage"}:
        typer.echo("The excess, the signal and its bounds are the source's whole counts.")
    if prior == "flat":
        typer.echo("The signal and its bounds use the flat prior; B01 and bayes_z use Jeffreys'.")
    if row["bayes_z"] >= threshold:
        typer.echo(f"Detected: bayes_z reaches the threshold of {threshold:g}.")
    else:
        typer.echo(f"Not detected: bayes_z is below the threshold of {threshold:g}.")
    if given.get("alpha", 0) > options.LARGE_ALPHA:
        typer.echo(options.LARGE_ALPHA_REMARK, err=True)


def _lines(
    row: dict[str, Any], hpd: float, upper_limit: float, words: _Words
) -> list[tuple[str, str]]:
    low, high = row["hpd_low"], row["hpd_high"]
    return [
        ("B01", _exp(row["log_b01"])),
        ("ln B01", f"{row['log_b01']:.6f}"),
        ("bayes_z", f"{row['bayes_z']:.2f}"),
        (words.li_ma, f"{row['li_ma']:.2f}"),
        ("excess", f"{row['excess']:.2f}"),
        ("signal (mode)", _estimate(row)),
        (f"{100 * hpd:.10g}% HPD interval", f"{low:.2f} to {high:.2f}"),
        (f"{100 * upper_limit:.10g}% upper limit", f"{row['upper_limit']:.2f}"),
    ]


def _estimate(row: dict[str, Any]) -> str:
    return _with_errors(row["mode"], row["mode"] - row["hpd_low"], row["hpd_high"] - row["mode"])


def _with_errors(value: float, down: float, up: float) -> str:
    return f"{value:.2f} -{down:.2f} +{up:.2f}"


def _side_by_side(row: dict[str, Any], upper_limit: float, words: _Words) -> str:
    """A line for each method that was computed."""
    shown = {name: f"{value:.2f}" for name, value in row.items()}
    lines = [
        ("method", "z", "signal", "lower limit", "upper limit"),
        ("Bayesian", shown["bayes_z"], _estimate(row), "", shown["upper_limit"]),
        (words.li_ma, shown["li_ma"], "", "", ""),
    ]
    if "z_bi" in row:
        lines.append((f"{words.z_bi} (z_bi)", shown["z_bi"], "", "", ""))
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
    if logarithm == -math.inf:
        return "0"
    if abs(logarithm) < math.log(1e3):
        return f"{math.exp(logarithm):.5g}"
    return f"{Decimal(logarithm).exp(Context(prec=8, Emin=MIN_EMIN)):.2e}"
