"""The law of v = ln(X/αY) between the two cuts, 0 ≤ v ≤ ln(f/αg).

Its density is log-concave, and is measured from its peak, at δ = v − v_peak. The other variable is
the odds o = β (eᵛ − 1), with β = α/(1 + α), in which X − αY = (X + Y) o/(1 + o).
"""

from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.legendre import legvander

from onoff_jax.kernels.numerics.brackets import extents
from onoff_jax.kernels.numerics.nodes import Table, column, gauss_legendre, stored
from onoff_jax.kernels.numerics.special import exp, expm1, log, log1p, log_near_one
from onoff_jax.kernels.posterior.density import peak_of_integrand

DEPTH = 32.0
"""Integrals end where their integrand has fallen by exp(−depth)."""
NO_CUT = 1e100
"""The odds at the second cut of a source that does not leak."""
_HARMLESS = 27.0
"""A cut where the density has fallen by exp(−27) removes at most that share of the probability."""


class Ratio(NamedTuple):
    """The law of v."""

    a: Array
    b: Array
    alpha: Array
    last: Array
    """The odds at the second cut."""

    @property
    def beta(self) -> Array:
        return self.alpha / (1 + self.alpha)

    @property
    def peak(self) -> Array:
        """The odds at the peak, which may be at either cut."""
        a, b, alpha, last = self
        return jnp.clip((a - alpha * b) / ((1 + alpha) * b), 0.0, last)

    @property
    def cuts(self) -> tuple[Array, Array]:
        """δ at the two cuts."""
        return self.offset(jnp.zeros_like(self.a)), self.offset(self.last)

    @property
    def is_whole(self) -> Array:
        """Whether the second cut removes nothing that matters."""
        return self.fall(self.cuts[1]) > _HARMLESS

    def is_whole_at(self, d: Array) -> Array:
        """Whether it also leaves the density at X − αY = d, which far into the tail it does not.

        Given d, the density of ln Y falls below its peak at least as that of Gamma(b − ½) does.
        """
        inside = jnp.where(d > 0, d, 1.0)
        part = inside / ((1 + self.alpha) * self.last * peak_of_integrand(inside, *self[:3]))
        deep = (part < 1) & ((self.b - 0.5) * (part - 1 - log(part)) > _HARMLESS)
        return (self.last >= NO_CUT) | (self.is_whole & deep)

    def offset(self, odds: Array, beyond_peak: Array | None = None) -> Array:
        """δ at some odds. A narrow peak needs their distance from it to full precision."""
        unit = 1 / (self.beta + self.peak)
        distance = odds - self.peak if beyond_peak is None else beyond_peak
        return log_near_one((self.beta + odds) * unit, distance * unit)

    def odds(self, offset: Array) -> Array:
        """The odds at δ."""
        return jnp.clip(self.peak + (self.beta + self.peak) * expm1(offset), 0.0, self.last)

    def fall(self, offset: Array) -> Array:
        """−ln of the density at δ over that at the peak."""
        a, b, alpha, _ = self
        ratio = (1 + alpha) * (self.beta + self.peak)
        # Swapping X and Y so that the share is at most ½ keeps the terms from cancelling.
        swap = ratio > 1
        share, step = jnp.where(swap, 1.0, ratio) / (1 + ratio), jnp.where(swap, -offset, offset)
        return jnp.subtract((a + b) * log1p(share * expm1(step)), jnp.where(swap, b, a) * step)

    def window(self) -> tuple[Array, Array]:
        """The δ between which the probability lies."""
        left, right = extents(self.fall, DEPTH, self.a)
        first, last = self.cuts
        return jnp.maximum(-left, first), jnp.minimum(right, last)

    def terms(self, nodes: int, start: Array, stop: Array) -> tuple[Array, Array]:
        """Gauss's nodes δ from `start` to `stop`, and the terms of the density's integral."""
        offset, weights = rule(nodes, start, stop)
        return offset, stored(weights * exp(-self.fall(offset)))


def rule(nodes: int, start: Array, stop: Array) -> tuple[Array, Array]:
    """Gauss's nodes and weights, on a first axis."""
    length = stop - start
    x, weights = (column(table, length) for table in gauss_legendre(nodes))
    return start + length * x, length * weights


def rule_error(terms: Array) -> Array:
    """The relative error of a sum by Gauss's rule.

    The rule is exact to twice the degree that its nodes resolve, so its error is about the square
    of the integrand's last Legendre coefficients.
    """
    whole = terms.sum(axis=0) + 1e-300
    last = ((column(row, whole) * terms).sum(axis=0) for row in _last_polynomials(len(terms)))
    return sum(((coefficient / whole) ** 2 for coefficient in last), jnp.zeros(()))


@cache
def _last_polynomials(nodes: int) -> Table:
    """The last two that the nodes resolve, with a mean square of about 1."""
    x, _ = gauss_legendre(nodes)
    return np.asarray(legvander(2 * x - 1, nodes - 1).T[-2:] * np.sqrt(2 * nodes))
