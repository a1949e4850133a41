"""The inputs that several statistics share, with their domain."""

from typing import NamedTuple

from onoff_jax.kernels.declaration import Input, Values
from onoff_jax.status import (
    MAX_ALPHA,
    MAX_COUNT,
    MAX_LEVEL,
    MIN_ALPHA,
    MIN_CONTAINMENT,
    MIN_LEVEL,
    Status,
)


def count(name: str) -> Input:
    """A count, seen or expected."""
    return Input(name, 0, MAX_COUNT, below=Status.NEGATIVE_COUNT, above=Status.COUNT_TOO_LARGE)


def level(name: str, default: float) -> Input:
    """A probability that bounds can be computed for."""
    return Input(name, MIN_LEVEL, MAX_LEVEL, default, option=True, wording="a probability")


def sigmas(name: str, default: float) -> Input:
    """A significance."""
    return Input(name, 0.1, 100, default, option=True, wording="a number of sigmas")


def free(*names: str) -> tuple[Input, ...]:
    """Inputs that come from the package itself, and need no check."""
    return tuple(Input(name, checked=False) for name in names)


N_ON, N_OFF, BACKGROUND = count("n_on"), count("n_off"), count("background")
ALPHA = Input(
    "alpha",
    MIN_ALPHA,
    MAX_ALPHA,
    below=Status.ALPHA_OUT_OF_RANGE,
    above=Status.ALPHA_OUT_OF_RANGE,
    not_positive=Status.ALPHA_NOT_POSITIVE,
)
ALPHA_SIGMA = Input("alpha_sigma", 0, 1, 0.0, option=True, wording="a relative error")
CONTAINMENT, LEAKAGE = (
    Input(name, least, 1, default, Status.BAD_SHARE, Status.BAD_SHARE, option=True)
    for name, least, default in (("containment", MIN_CONTAINMENT, 1.0), ("leakage", 0, 0.0))
)

MEASUREMENT = N_ON, N_OFF, ALPHA
UNCERTAIN_MEASUREMENT = *MEASUREMENT, ALPHA_SIGMA


class Measurement(NamedTuple):
    """Counts on and off, and the ratio of their exposures."""

    n_on: Values
    n_off: Values
    alpha: Values


def effective(n_on: Values, n_off: Values, alpha: Values, alpha_sigma: Values) -> Measurement:
    """The measurement whose background has the same mean, and the variance of a relative error k.

    n_off′ = n_off/(1 + k² n_off)        α′ = α (1 + k² n_off)
    """
    widening = 1 + alpha_sigma**2 * n_off
    return Measurement(n_on, n_off / widening, alpha * widening)


def effective_first(*inputs: Values) -> tuple[Values, ...]:
    """The effective measurement, in place of the uncertain one with which the inputs begin."""
    count = len(UNCERTAIN_MEASUREMENT)
    return *effective(*inputs[:count]), *inputs[count:]
