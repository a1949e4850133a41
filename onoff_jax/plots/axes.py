"""What the figures share: where they are drawn, their colours, and how they are saved."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from onoff_jax.errors import InputError, printable
from onoff_jax.io.atomic import atomic_write

FORMATS = ("png", "pdf", "svg")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "0.35"


def given_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def literal(text: str) -> str:
    """A user's text, kept from being read as mathematics."""
    return printable(text).replace("$", r"\$")


def format_of(path: Path) -> str:
    """The picture format that a file's name asks for."""
    if (suffix := path.suffix[1:].lower()) not in FORMATS:
        raise InputError(f"give the picture a name that ends in .png, .pdf or .svg, not {path}")
    return suffix


def save(figure: Figure, path: Path, *, overwrite: bool = False) -> None:
    """Write a figure whole or not at all. It needs no display."""
    with atomic_write(path, overwrite=overwrite) as stream:
        figure.savefig(stream, format=format_of(path), dpi=150)
