"""A statistic of one kind of measurement, made from that of another."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from onoff_jax.kernels.declaration import Input, Output, Regime, Solved, Statistic
from onoff_jax.kernels.numerics.special import log

Given = dict[str, Array]
"""A statistic's inputs, by name."""
Outputs = tuple[Array, ...]


def derived(
    base: Statistic,
    name: str,
    inputs: Sequence[Input],
    convert: Callable[[Given], tuple[Given, Array]],
    finish: Callable[[Array, Outputs], Outputs],
) -> Statistic:
    """The statistic with other inputs.

    `convert` gives the base's inputs and one more number for each row, with which `finish` then
    changes the base's outputs.
    """

    def by_name(*given: Array) -> tuple[list[Array], Array]:
        converted, number = convert({x.name: y for x, y in zip(inputs, given, strict=True)})
        return [converted[each.name] for each in base.inputs], number

    def prepare(*given: Array) -> tuple[Any, ...]:
        converted, number = by_name(*given)
        return number, *base.prepare(*converted)

    def wrapped(regime: Regime) -> Regime:
        suits, expand = regime.suits, regime.expand

        def solve(number: Array, *arguments: Any) -> Solved:
            values, converged = regime.solve(*arguments)
            return Solved((number, *values) if expand else finish(number, values), converged)

        return regime._replace(
            solve=solve,
            suits=suits and (lambda _, *arguments: suits(*arguments)),
            expand=expand and (lambda number, *values: finish(number[:, None], expand(*values))),
        )

    return Statistic(name, tuple(inputs), base.outputs, tuple(map(wrapped, base.regimes)), prepare)


def in_whole_counts(
    base: Statistic, name: str, shares: Sequence[Input], share: Callable[[Given], Array]
) -> Statistic:
    """The statistic for a source of whose counts only a `share` adds to the excess.

    Signals, given or found, are then the source's whole counts.
    """

    def convert(given: Given) -> tuple[Given, Array]:
        part = share(given)
        return given | ({"signal": given["signal"] * part} if "signal" in given else {}), part

    def scaled(output: Output, value: Array, part: Array) -> Array:
        if output.name.endswith("logpdf"):
            return value + log(part)
        return jnp.divide(value, part) if output.in_counts else value

    def finish(part: Array, values: Outputs) -> Outputs:
        return tuple(scaled(*pair, part) for pair in zip(base.outputs, values, strict=True))

    inputs = dict.fromkeys((*base.inputs, *shares))
    return derived(base, name, list(inputs), convert, finish)
