"""The kinds of measurement, and which one a caller's arguments describe."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from onoff_jax.errors import InputError
from onoff_jax.kernels.measurements import known, leaking
from onoff_jax.kernels.measurements.kind import Kind
from onoff_jax.kernels.statistics import posterior

ON_OFF = Kind("off counts", None, posterior.grid)

COLUMNS = "n_on", "n_off", "alpha", "background", "containment", "leakage"
"""All that a measurement may consist of, in the order of a result's columns."""


def measurement[T](n_on: T, *others: T | None) -> dict[str, T]:
    """Those of a caller's arguments that were given, by name, from the order of `COLUMNS`."""
    return {"n_on": n_on} | given_only(dict(zip(COLUMNS[1:], others, strict=False)))


def given_only[T](arguments: Mapping[str, T | None]) -> dict[str, T]:
    """The arguments that are not None."""
    return {name: value for name, value in arguments.items() if value is not None}


def kind_of(given: Mapping[str, Any]) -> Kind:
    """The kind of measurement that has these inputs."""
    if "background" not in given:
        if not {"n_off", "alpha"} <= given.keys():
            raise InputError("give `n_off` and `alpha`, or a known `background` in their place")
        return leaking.LEAKING if given.keys() & {"containment", "leakage"} else ON_OFF
    if "n_off" in given or "alpha" in given:
        raise InputError("give a known `background` in place of `n_off` and `alpha`, not with them")
    if "leakage" in given:
        raise InputError("a known `background` has no off region, so leave out `leakage`")
    error = given.get("alpha_sigma", 0.0)
    return known.EXACT if isinstance(error, Real) and error == 0 else known.UNCERTAIN
