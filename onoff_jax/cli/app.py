"""The command's entry point. Command modules import their heavy libraries only when they run."""

import atexit
import gc
import re
import sys
from importlib import import_module
from typing import NoReturn

import typer

from onoff_jax.cli.output import stop_cleanly
from onoff_jax.errors import InputError, printable

COMMANDS = (
    "calc",
    "run",
    "map",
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
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    app.command(context_settings=_SETTINGS.get(_name))(
        getattr(import_module(f"onoff_jax.cli.{_name}"), _name)
    )


def main() -> None:
    """Run the command, reporting a bad call or file in one line."""
    # Searching JAX's many objects for garbage, as they load and at the end, takes a fifth of the
    # time of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        with stop_cleanly():
            sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)", error.exit_code)
    except InputError as error:
        _fail(with_flags(str(error)))
    except OSError as error:
        _fail(str(error if error.filename else error.strerror or error))
    except MemoryError:
        _fail("There is not enough memory; give fewer rows, or a smaller --part-rows.")


def with_flags(message: str) -> str:
    """A message with each of the running command's options as it is typed: --n-on for `n_on`."""
    command = getattr(typer.main.get_command(app), "commands", {}).get(sys.argv[1])
    flags = {option.name: option.opts[0] for option in getattr(command, "params", ())}
    return re.sub(r"`(\w+)`", lambda named: flags.get(named[1], named[0]), message)


def _fail(message: str, status: int = 1) -> NoReturn:
    typer.echo(f"error: {printable(message)}", err=True)
    sys.exit(status)
