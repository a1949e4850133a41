"""Priors. Each is a map from the unit interval, held as arrays so that sources can differ."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from onoff_jax.errors import InputError
from onoff_jax.io.units import conversion, in_unit

Floats = NDArray[np.float64]

_TABLE_POINTS = 1024
_TAIL = 1e-15


class Quantiles(NamedTuple):
    """u ↦ f(y), with y linear between the knots (cdf, value) and f chosen by the flags."""

    cdf: Floats
    value: Floats
    logarithmic: bool = False
    """f(y) = exp y."""
    normal: bool = False
    """f(y) = mean + sigma Φ⁻¹(y)."""
    mean: float = 0.0
    sigma: float = 1.0

    def at(self, u: ArrayLike) -> Floats:
        y = np.interp(np.asarray(u, np.float64), self.cdf, self.value)
        if self.normal:
            return np.asarray(self.mean + self.sigma * ndtri(y))
        return np.asarray(np.exp(y) if self.logarithmic else y)


class Prior:
    """A proper distribution of one parameter. Its values may be Quantities."""

    unit: str | None = None
    """That of its values, if they were given as Quantities."""

    def to(self, unit: str, name: str) -> "Prior":
        """The same prior for a parameter that is measured in `unit`."""
        if self.unit is None:
            return self
        factor, converted = conversion(self.unit, unit, f"the prior of {name}"), copy(self)
        vars(converted).update({key: it * factor for key, it in self._values().items()}, unit=None)
        return converted

    def _values(self) -> dict[str, Any]:
        return {key: it for key, it in vars(self).items() if key not in ("unit", "density")}

    def _drop_units(self) -> None:
        values = self._values()
        if units := [str(it.unit) for it in values.values() if hasattr(it, "unit")]:
            plain = {key: in_unit(it, units[0], "a prior's values") for key, it in values.items()}
            vars(self).update(plain, unit=units[0])

    def quantiles(self) -> Quantiles:
        raise NotImplementedError

    def quantile(self, q: ArrayLike) -> Floats:
        """The values below which the shares `q` of the prior lie."""
        return self.quantiles().at(q)


@dataclass(frozen=True)
class Uniform(Prior):
    """Uniform from `low` to `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        self._drop_units()
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"{self} is no prior; give finite bounds, the lower one first.")

    def quantiles(self) -> Quantiles:
        return Quantiles(np.array([0.0, 1.0]), np.array([self.low, self.high], np.float64))


@dataclass(frozen=True)
class LogUniform(Prior):
    """Uniform in the logarithm. The bounds are values, not their logarithms."""

    low: float
    high: float

    def __post_init__(self) -> None:
        self._drop_units()
        if not 0 < self.low < self.high < math.inf:
            raise InputError(
                f"{self} is no prior; give positive values, not logarithms, the lower one first."
            )

    def quantiles(self) -> Quantiles:
        bounds = np.log([float(self.low), float(self.high)])
        return Quantiles(np.array([0.0, 1.0]), bounds, logarithmic=True)


@dataclass(frozen=True)
class Normal(Prior):
    """Normal, and cut at `low` and `high` if they are given."""

    mean: float
    sigma: float
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        self._drop_units()
        proper = math.isfinite(self.mean) and 0 < self.sigma < math.inf
        if not (proper and np.diff(self.quantiles().value)[0] > 1e-9):
            raise InputError(
                f"{self} is no prior; give a positive sigma, and bounds near the mean."
            )

    def quantiles(self) -> Quantiles:
        cut = ndtr((np.array([self.low, self.high]) - self.mean) / self.sigma)
        bounds = np.clip(cut, _TAIL, 1 - _TAIL)
        return Quantiles(
            np.array([0.0, 1.0]), bounds, normal=True, mean=self.mean, sigma=self.sigma
        )


class Tabulated(Prior):
    """A density that is linear between points and 0 beyond them. It need not be normalised."""

    def __init__(self, value: ArrayLike, density: ArrayLike) -> None:
        self.value, self.density = np.array(value, np.float64), np.array(density, np.float64)
        self.unit = str(value.unit) if hasattr(value, "unit") else None
        if self.value.ndim != 1 or self.value.shape != self.density.shape or len(self.value) < 2:
            raise InputError("A tabulated prior needs two or more values, each with a density.")
        if not (np.isfinite(self.value).all() and (np.diff(self.value) > 0).all()):
            raise InputError("The values of a tabulated prior must rise; sort them.")
        if not ((self.density >= 0).all() and 0 < self.density.sum() < math.inf):
            raise InputError("The densities of a tabulated prior must be at least 0, not all 0.")

    def __repr__(self) -> str:
        return f"Tabulated({len(self.value)} points from {self.value[0]:g} to {self.value[-1]:g})"

    def quantiles(self) -> Quantiles:
        held = np.flatnonzero(self.density)
        kept = self.value[max(held[0] - 1, 0) : held[-1] + 2]
        # In pieces this short, the density is as good as constant.
        pieces = max(1, (_TABLE_POINTS - 1) // (len(kept) - 1))
        steps = np.arange(len(kept)) * pieces
        value = np.interp(np.arange(steps[-1] + 1), steps, kept)
        density = np.interp(value, self.value, self.density)
        cdf = np.cumsum([0, *(np.diff(value) * (density[1:] + density[:-1]))])
        return Quantiles(cdf / cdf[-1], value)


def stack(priors: Sequence[Prior]) -> Quantiles:
    """The maps of several parameters, with a leading axis and a common number of knots."""
    tables = [prior.quantiles() for prior in priors]
    knots = max(len(table.cdf) for table in tables)
    knots = knots if knots == 2 else max(_TABLE_POINTS, 2 ** math.ceil(math.log2(knots)))

    def pad(array: Floats) -> Floats:
        return np.pad(array, (0, knots - len(array)), "edge")

    padded = [table._replace(cdf=pad(table.cdf), value=pad(table.value)) for table in tables]
    return Quantiles._make(np.array(field) for field in zip(*padded, strict=True))


@jax.vmap
def from_unit(table: Quantiles, u: Array) -> Array:
    """The parameters at a point of the unit cube, given their stacked maps."""
    cdf, value = jnp.asarray(table.cdf), jnp.asarray(table.value)
    u = jnp.clip(u, 0.0, 1 - 2.0**-53)
    i = 1 if len(cdf) == 2 else jnp.searchsorted(cdf, u, side="right", method="scan_unrolled")
    y = value[i - 1] + (value[i] - value[i - 1]) * (u - cdf[i - 1]) / (cdf[i] - cdf[i - 1])
    normal = table.mean + table.sigma * jax.scipy.special.ndtri(y)
    return jnp.where(table.normal, normal, jnp.where(table.logarithmic, jnp.exp(y), y))
