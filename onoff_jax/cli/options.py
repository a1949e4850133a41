"""Options and remarks that several commands share."""

import math
import re
import sys
from typing import Annotated, Any

import typer

from onoff_jax.errors import InputError

Hpd = Annotated[float, typer.Option(help="Probability inside the HPD interval.")]
UpperLimit = Annotated[float, typer.Option(help="Probability below the upper limit.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|gpu", help="Where to compute.")]
Prior = Annotated[
    str, typer.Option(metavar="jeffreys|flat", help="Prior for the mode and the bounds.")
]
AlphaSigma = Annotated[float, typer.Option(help="Relative error on alpha, such as 0.05.")]
Grid = Annotated[
    int | None,
    typer.Option(metavar="POINTS", help="Also store each row's posterior at this many points."),
]
With = Annotated[
    str, typer.Option("--with", metavar="z_bi,rolke,profile|all", help="Other methods to add.")
]


def real(text: str, panel: str | None = None, metavar: str | None = None) -> Any:
    """An option for one number. In Python a NaN only makes a bad row, which would not name it."""

    def check(value: float | None) -> float | None:
        if value is not None and math.isnan(value):
            raise typer.BadParameter("give a number, not nan")
        return value

    return typer.Option(help=text, rich_help_panel=panel, metavar=metavar, callback=check)


def in_panel(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


def reading(metavar: str, text: str) -> Any:
    """An option on how the input is read."""
    return in_panel("Reading the input", metavar, text)


def switch(flag: str, text: str) -> Any:
    """One that takes no value."""
    return typer.Option(flag, help=text, rich_help_panel="Reading the input")


Inputs = Annotated[
    list[str],
    typer.Argument(
        help="CSV, TSV, ECSV, FITS, Parquet or HDF5 tables; spectra, or a table that lists them; "
        "- is standard input."
    ),
]
NOn = Annotated[str | None, reading("COLUMN", "The on counts.")]
NOff = Annotated[str | None, reading("COLUMN", "The off counts.")]
Alpha = Annotated[
    str | None,
    reading("COLUMN|VALUE|A/B", "On exposure / off exposure, as in 0.2, 1/tau or t_on/t_off."),
]
Name = Annotated[
    str | None, reading("COLUMN", "The rows' names; by default the first text column.")
]
GroupBy = Annotated[str | None, reading("COLUMN", "Sum the rows that have the same value here.")]
Table = Annotated[
    str | None, reading("NAME", "The HDF5 path or FITS extension, where there are several.")
]
Energy = Annotated[str | None, reading("BAND", "A spectrum's band, as in 0.5:8keV.")]
_NAMED = "FILE|PATTERN|COLUMN"
BackgroundFile = Annotated[
    str | None, reading(_NAMED, "In place of BACKFILE, as in '*_bkg.pha' or '{stem}_bkg.pha'.")
]
Rmf = Annotated[str | None, reading(_NAMED, "In place of RESPFILE.")]
Arf = Annotated[str | None, reading(_NAMED, "In place of ANCRFILE, or none.")]
DropDubious = Annotated[bool, switch("--drop-dubious", "Leave out the channels of QUALITY 2.")]

LARGE_ALPHA = 2.0
LARGE_ALPHA_REMARK = (
    "note: alpha is above 2. It is on exposure / off exposure, so check that it is not swapped; "
    "bayes_z runs high there."
)


def check_quoted(inputs: list[str]) -> None:
    """A shell turns a bare pattern into one file for all spectra, and the rest into inputs."""
    words = sys.argv
    for i, flag in enumerate(words[:-2]):
        if flag in ("--background-file", "--rmf", "--arf") and words[i + 2] in inputs:
            first, second = (re.sub(r"[0-9]+", "0", word) for word in words[i + 1 : i + 3])
            if first == second or not set(words[2:i]).isdisjoint(inputs):
                raise InputError(
                    f"{flag} is followed by several files; put a pattern in quotes, "
                    "and the spectra before it."
                )


def methods(text: str) -> tuple[str, ...]:
    """The names in a comma-separated list, each once."""
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def measurement(n_on: str, n_off: str, alpha: str) -> tuple[float, float, float]:
    """Three numbers as typed on the command line."""
    return number("n_on", n_on), number("n_off", n_off), number("alpha", alpha, ratio=True)


def number(name: str, text: str, *, ratio: bool = False) -> float:
    """A number as typed; with `ratio`, also one such as 33/525."""
    from onoff_jax.io.tables.numbers import AmbiguousNumber, Marks, parse_number

    try:
        value = parse_number(text, Marks(), ratio=ratio)
    except AmbiguousNumber:
        value = math.nan
    if math.isnan(value):
        raise InputError(
            f"give {name} as a number, such as {'0.2 or 33/525' if ratio else 15}, not {text!r}"
        )
    return value
