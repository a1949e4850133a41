"""A statistic as a JAX function of arrays that broadcast, under `jit`, `vmap` and `grad`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from onoff_jax.errors import InputError
from onoff_jax.kernels import routing, tiling
from onoff_jax.kernels.declaration import Input, Regime, Solved, Statistic
from onoff_jax.kernels.routing import Results
from onoff_jax.kernels.settings import kernel_settings, require_x64
from onoff_jax.kernels.sharding import on_each_device


def call(statistic: Statistic, *first: ArrayLike, **named: ArrayLike) -> Results:
    """The results for the given inputs. Others have their defaults, and spare ones are ignored."""
    given = dict(zip((each.name for each in statistic.inputs), first, strict=False)) | named
    require_x64()
    with kernel_settings():
        values = (given.get(each.name, each.default) for each in statistic.inputs)
        results: Results = _function(statistic)(*map(as_floats, values))
    return results


def as_floats(values: Any) -> Array:
    """An argument in 64-bit floats, with NaN where it is masked."""
    if isinstance(values, np.ma.MaskedArray):
        values = values.astype(float).filled(np.nan)
    return jnp.asarray(values, jnp.float64)


@cache
def _function(statistic: Statistic) -> Callable[..., Results]:
    @custom_vmap
    def on_rows(*inputs: Array) -> Results:
        return _on_any_devices(statistic, inputs)

    @on_rows.def_vmap
    def more_rows(_: int, batched: Sequence[bool], *inputs: Array) -> tuple[Results, Any]:
        """A batch axis only adds rows. By JAX's own rule each row would pay for every regime."""
        rank = max(x.ndim - has_axis for x, has_axis in zip(inputs, batched, strict=True))
        aligned = (
            jnp.expand_dims(x, range(1, rank + 2 - x.ndim)) if has_axis else x
            for x, has_axis in zip(inputs, batched, strict=True)
        )
        results: Results = on_rows(*aligned)
        return results, jax.tree.map(lambda _: True, results)

    differentiable = jax.custom_jvp(lambda *inputs: on_rows(*inputs))
    differentiable.defjvp(partial(_tangents, statistic), symbolic_zeros=True)
    return jax.jit(differentiable)


@kernel_settings()
def _on_any_devices(statistic: Statistic, inputs: Sequence[Array]) -> Results:
    try:
        jnp.broadcast_shapes(*(x.shape for x in inputs))
    except ValueError:
        named = zip(statistic.inputs, inputs, strict=True)
        shapes = ", ".join(f"{each.name} {x.shape}" for each, x in named if x.ndim)
        raise InputError(f"give arguments whose shapes broadcast, not {shapes}") from None
    return on_each_device(partial(_on_any_shape, statistic), inputs)


def _on_any_shape(statistic: Statistic, *inputs: Array) -> Results:
    shape = jnp.broadcast_shapes(*(x.shape for x in inputs))
    if 0 in shape:
        tails = [(output.points,) if output.points else () for output in statistic.outputs]
        return Results(tuple(jnp.zeros(shape + x) for x in tails), jnp.zeros(shape, jnp.uint8))
    flat = (
        x if each.option and not x.ndim else jnp.broadcast_to(x, shape).ravel()
        for each, x in zip(statistic.inputs, inputs, strict=True)
    )
    on_cpu, on_gpu = (partial(routing.solve, statistic, way) for way in (tiling.CPU, tiling.GPU))
    solved, status = lax.platform_dependent(*flat, cpu=on_cpu, default=on_gpu)
    pairs = zip(solved, statistic.outputs, strict=True)
    results = Results(tuple(x if y.basis is None else x @ y.basis for x, y in pairs), status)
    shaped: Results = jax.tree.map(lambda x: x.reshape(shape + x.shape[1:]), results)
    return shaped


@kernel_settings()
def _tangents(
    statistic: Statistic, inputs: Sequence[Array], tangents: Sequence[Any]
) -> tuple[Results, Results]:
    """Reverse mode cannot go through the routing, so the partial derivatives are routed too."""
    varied = tuple(k for k, dx in enumerate(tangents) if not isinstance(dx, SymbolicZero))
    along = partial(_function(_directional(statistic, varied)), *inputs)
    both, statuses = jax.vmap(along)(*jnp.eye(len(varied)))
    count, status = len(statistic.outputs), statuses[0]

    def change(slopes: Array) -> Array:
        def widened(x: Array) -> Array:
            return x[..., None] if slopes.ndim > statuses.ndim else x

        # A bad row has no slope, so that a sum which leaves it out keeps its gradient.
        good = widened(status) == 0
        terms = (
            jnp.where(good, slopes[i], 0.0) * widened(tangents[k]) for i, k in enumerate(varied)
        )
        return jnp.where(good, sum(terms, jnp.zeros(())), 0.0)

    values = tuple(value[0] for value in both[:count])
    unchanged: Any = SymbolicZero(jax.typeof(status).to_tangent_aval())
    return Results(values, status), Results(tuple(map(change, both[count:])), unchanged)


@cache
def _directional(statistic: Statistic, varied: tuple[int, ...]) -> Statistic:
    """The outputs, and then their derivatives along a direction in the `varied` inputs."""
    count = len(statistic.inputs)

    def prepare(*given: Array) -> tuple[Any, ...]:
        def of_varied(*moved: Array) -> tuple[Any, ...]:
            inputs = dict(enumerate(given[:count])) | dict(zip(varied, moved, strict=True))
            return statistic.prepare(*inputs.values())

        # A direction may differ from row to row where an option does not.
        pairs = zip(varied, given[count:], strict=True)
        moved, direction = zip(*(jnp.broadcast_arrays(given[k], d) for k, d in pairs), strict=True)
        return tuple(jax.jvp(of_varied, moved, direction))

    def extended(regime: Regime) -> Regime:
        def solve(arguments: Any, direction: Any) -> Solved:
            plain = lambda *x: tuple(regime.solve(*x))  # noqa: E731
            values, slopes, converged = jax.jvp(plain, arguments, direction, has_aux=True)
            return Solved((*values, *slopes), converged)

        def expand(*both: Array) -> tuple[Array, ...]:
            half = len(both) // 2
            values, slopes = jax.jvp(regime.expand or (lambda *x: x), both[:half], both[half:])
            return *values, *slopes

        suits = regime.suits
        return Regime(
            solve, suits and (lambda arguments, _: suits(*arguments)), regime.tile, expand
        )

    too_large, inseparable = statistic.too_large, statistic.inseparable
    return Statistic(
        f"{statistic.name} along {varied}",
        statistic.inputs + tuple(Input(f"direction {k}", option=True) for k in varied),
        statistic.outputs * 2,
        tuple(extended(regime) for regime in statistic.regimes if not regime.shortcut),
        prepare,
        too_large and (lambda *given: too_large(*given[:count])),
        inseparable and (lambda *given: inseparable(*given[:count])),
    )
