"""What the commands for studies share."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onoff_jax.cli import options
from onoff_jax.errors import BadRowsWarning, InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STATISTICS = "bayes_z|log_b01|li_ma|z_bi|excess"

Plot = Annotated[
    Path | None, typer.Option(metavar="PICTURE", help="Also draw a figure: .png, .pdf or .svg.")
]
MaybeOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="Also write the rows to this result file.")
]
Statistic = Annotated[str, typer.Option(metavar=STATISTICS, help="What decides on a detection.")]
Threshold = Annotated[float, options.real("The statistic's value that is a detection.")]


def prepare(
    plot: Path | None,
    overwrite: bool,
    inputs: Iterable[str | Path] = (),
    output: Path | None = None,
) -> None:
    """Refuse a picture that could not be written, and set JAX up."""
    from onoff_jax.engine.startup import configure

    if plot:
        from onoff_jax.io.atomic import check_output
        from onoff_jax.plots.axes import format_of

        if output and output.resolve() == plot.resolve():
            raise InputError(f"-o and --plot both name {plot}; give each its own file")
        format_of(plot)
        check_output(plot, overwrite=overwrite, inputs=inputs)
    configure()


@contextmanager
def picture(path: Path, overwrite: bool, panels: int = 1) -> Iterator[list["Axes"]]:
    """Axes side by side, which are then saved."""
    from matplotlib.figure import Figure

    from onoff_jax.plots.axes import save

    figure = Figure(figsize=(1 + 5.4 * panels, 4.5), layout="constrained")
    yield [figure.add_subplot(1, panels, panel + 1) for panel in range(panels)]
    save(figure, path, overwrite=overwrite)
    typer.echo(f"Wrote {path}.")


@contextmanager
def no_bad_rows() -> Iterator[None]:
    """Rates typed on the command line are right or wrong as a whole."""
    try:
        with warnings.catch_warnings(action="error", category=BadRowsWarning):
            yield
    except BadRowsWarning as bad:
        raise InputError(f"check the rates, because {str(bad).rpartition(': ')[2]}") from None


def numbers(name: str, text: str) -> list[float]:
    """The numbers in a comma-separated list."""
    return [options.number(name, word) for word in text.split(",")]
