"""Shared fixtures. JAX stays in its 32-bit default, as most users run it."""

import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from onoff_jax.cli.app import main

SHARED = Path(__file__).parents[2] / "shared"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def onoff(monkeypatch, capsys):
    """Run the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["onoff", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def real():
    """The folder of real data files, which are not ours to ship."""
    if not (SHARED / "real").is_dir():
        pytest.skip("the real data files are not beside this checkout")
    return SHARED / "real"
