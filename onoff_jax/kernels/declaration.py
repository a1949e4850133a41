"""How a statistic is declared: its inputs and their domain, its outputs, and its fallbacks.

The JAX function, the host function and the columns of a result file all follow from this.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from jax import Array

from onoff_jax.kernels.numerics.nodes import Table
from onoff_jax.status import Status

Values = Any
"""A NumPy or a JAX array."""


class Input(NamedTuple):
    """A named argument, and the values that it may have."""

    name: str
    low: float = -math.inf
    high: float = math.inf
    default: float | None = None
    below: Status = Status.BAD_ARGUMENT
    above: Status = Status.BAD_ARGUMENT
    not_positive: Status | None = None
    """A cause of its own for values of 0 or less."""
    option: bool = False
    """Whether one value often serves all rows. It is then not repeated for each."""
    wording: str = ""
    """What it is, for the message that refuses it."""
    checked: bool = True

    def faults(self, values: Values) -> Iterator[tuple[Status, Values]]:
        """Each cause of a bad row, and the rows that have it."""
        if not self.checked:
            return
        yield Status.MISSING, values != values
        yield self.below, values < self.low
        yield self.above, values > self.high
        if self.not_positive:
            yield self.not_positive, values <= 0


def faults(inputs: Sequence[Input], values: Sequence[Values]) -> list[tuple[Status, Values]]:
    """The faults of all inputs, ending with the one that a row with several is to report."""
    found = (fault for each, x in zip(inputs, values, strict=True) for fault in each.faults(x))
    return sorted(found, key=lambda fault: -fault[0])


class Output(NamedTuple):
    """A column of results."""

    name: str
    meaning: str = ""
    """In words, for a result file. Names in braces stand for the analysis's settings."""
    in_counts: bool = False
    """Whether it is a signal, which an exposure turns into a rate."""
    points: int = 0
    """The length of its last axis, if it has more than one value for each row."""
    basis: Table | None = None
    """With one, regimes give a few weights for each row, whose product with it is the output."""

    @property
    def solved_shape(self) -> tuple[int, ...]:
        """The shape of what a regime gives for one row."""
        width = self.points if self.basis is None else len(self.basis)
        return (width,) if width else ()


class Solved(NamedTuple):
    """The outputs for some rows, and which rows are within the promised accuracy."""

    values: tuple[Array, ...]
    converged: Array


class Regime(NamedTuple):
    """One way to compute a statistic. Its functions take the statistic's prepared arguments."""

    solve: Callable[..., Solved]
    """It may not use a matrix product or a scatter, which a CPU cannot fuse with the rest."""
    suits: Callable[..., Array] | None = None
    """Which rows are worth trying; by default all. This decides only the speed."""
    tile: int = 256
    """The rows that a CPU takes at once: as many as keep the working arrays in its cache."""
    expand: Callable[..., tuple[Array, ...]] | None = None
    """From what `solve` gives to the outputs, where those are not the same."""
    shortcut: bool = False
    """Whether a later regime could take all its rows. Derivatives skip it, to compile sooner."""


def _as_given(*arguments: Array) -> tuple[Array, ...]:
    return arguments


@dataclass(frozen=True, eq=False)
class Statistic:
    """A function of rows. Each good row gets its outputs from the first regime that converges."""

    name: str
    """Unique, since compiled code is stored under it."""
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    regimes: tuple[Regime, ...]
    prepare: Callable[..., tuple[Any, ...]] = _as_given
    """From the inputs to the regimes' arguments. It runs once for each row."""
    too_large: Callable[..., Array] | None = None
    """From the inputs to the rows whose expected counts are past the domain."""
    inseparable: Callable[..., Array] | None = None
    """From the inputs to the rows whose source cannot be told from the background."""

    @cache  # noqa: B019  Statistics live as long as the process.
    def only(self, name: str) -> "Statistic":
        """The statistic with one of its outputs, which spares the work for the others."""
        place = [output.name for output in self.outputs].index(name)

        def narrowed(regime: Regime) -> Regime:
            def solve(*arguments: Any) -> Solved:
                values, converged = regime.solve(*arguments)
                return Solved((values[place],), converged)

            return regime._replace(solve=solve)

        regimes = tuple(map(narrowed, self.regimes))
        outputs = (self.outputs[place],)
        return replace(self, name=f"{name} of {self.name}", outputs=outputs, regimes=regimes)

    @cache  # noqa: B019
    def unchecked(self) -> "Statistic":
        """The statistic without its domain, for searches that stride a little past it."""
        inputs = tuple(each._replace(checked=False) for each in self.inputs)
        return replace(self, name=f"unchecked {self.name}", inputs=inputs)
