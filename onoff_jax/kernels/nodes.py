"""Fixed nodes and Chebyshev series. Nodes lie along the first axis and rows along the last."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

Table = NDArray[Any]
"""Constants, worked out by NumPy while a kernel is traced."""

# A short series is fastest as one loop over rows; a long one would compile slowly that way.
_UNROLLED_TERMS = 81
# Within one piece of code, XLA does not vectorise a longer product over rows.
_VECTORISED_TERMS = 48


def column(nodes: Table, like: Array) -> Table:
    """The nodes on a new first axis, before those of `like`."""
    return nodes.reshape(-1, *[1] * like.ndim)


def apply(matrix: Table, values: Array) -> Array:
    """A constant matrix, or vector, times the values at each row's nodes."""
    if len(values) > _VECTORISED_TERMS and values.shape[-1] > 1:
        half = len(values) // 2
        return apply(matrix[..., :half], values[:half]) + apply(matrix[..., half:], values[half:])
    return jnp.tensordot(matrix, values, axes=1)


def once(value: Array) -> Array:
    """The same value, which XLA will store in place of working it out again at every node.

    XLA copies cheap operations into each loop that uses them, and stops only at a division.
    """
    return value / jnp.where(value == value, 1.0, value)


@cache
def gauss_legendre(size: int) -> tuple[Table, Table]:
    """Nodes and weights on 0 to 1."""
    nodes, weights = legendre.leggauss(size)
    return (nodes + 1) / 2, weights / 2


def chebyshev_nodes(size: int) -> Table:
    """The zeros of T_size, increasing."""
    return np.asarray(chebyshev.chebpts1(size))


@cache
def chebyshev_fit(size: int) -> Table:
    """The matrix from values at the nodes to the coefficients of their Chebyshev series."""
    angles = np.pi * (np.arange(size)[::-1] + 0.5) / size
    matrix = np.cos(np.outer(np.arange(size), angles)) * 2 / size
    matrix[0] /= 2
    return np.asarray(matrix)


@jax.jit
def chebyshev_sum(coefficients: Array, x: Array) -> Array:
    """Σ cₖ Tₖ(x), by Clenshaw's recurrence."""

    def step(later: tuple[Array, Array], c: Array) -> tuple[tuple[Array, Array], None]:
        return ((c - later[1]) + twice * later[0], later[0]), None

    # T_{k+4} = 2 T₄ T_k − T_{k−4} splits the sum into four that the CPU can overlap.
    low = [jnp.ones_like(x), x]
    for _ in range(3):
        low.append(2 * x * low[-1] - low[-2])
    twice, zero = 2 * low[4], jnp.zeros_like(x)
    total = zero
    for k in range(4):
        if len(coefficients) <= _UNROLLED_TERMS:
            later = (zero, zero)
            for index in reversed(range(k, len(coefficients), 4)):
                later, _ = step(later, coefficients[index])
        else:
            later, _ = lax.scan(step, (zero, zero), coefficients[k::4], reverse=True)
        total += later[0] * low[k] - later[1] * low[4 - k]
    return total
