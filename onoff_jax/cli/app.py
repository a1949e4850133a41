"""The command's entry point. Command modules import their heavy libraries only when they run."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from onoff_jax.errors import InputError

COMMANDS = (
    "calc",
    "run",
    "show",
    "export",
    "merge",
    "verify",
    "plot",
    "simulate",
    "calibrate",
    "plan",
    "population",
    "fit",
)

# A negative number is a bad count, not an unknown option.
_SETTINGS = {name: {"ignore_unknown_options": True} for name in ("calc", "calibrate", "plan")}

app = typer.Typer(
    help="Objective Bayesian on/off analysis: n_on counts on a source, n_off beside it, "
    "and alpha = on exposure / off exposure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for _name in COMMANDS:
    if find_spec(f"onoff_jax.cli.{_name}"):
        app.command(context_settings=_SETTINGS.get(_name))(
            getattr(import_module(f"onoff_jax.cli.{_name}"), _name)
        )


def main() -> None:
    """Run the command, reporting a bad call or file in one line."""
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
