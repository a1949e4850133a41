"""Objective Bayesian on/off analysis for whole catalogs.

Names load on first use, so importing the package imports no JAX and changes none of its settings.
The stub file beside this one lists them, for type checkers and for this module alike.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from onoff_jax import forks

__version__ = "0.3.0"

forks.watch()

_STUB = Path(__file__).with_suffix(".pyi").read_text()
_MODULES = {name: module for module, name in re.findall(r"from (\S+) import (\w+) as", _STUB)}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] == ".":
        return import_module(f".{name}", __name__)
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
