"""Spectral models and their algebra. A model is a JAX pytree; its parameters go by name."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.units import conversion, in_unit
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.spectra.bins import Bins, as_bins, quadrature

Floats = NDArray[np.float64]
Values = Mapping[str, Array]
Argument = str | float | None
"""A parameter's name, a fixed value, or None for a parameter named as the argument is."""

ERG_PER_KEV = 1.602176634e-9
_FLUX_BINS = 2048


class Slot(NamedTuple):
    """What one argument of a component is bound to."""

    argument: str
    source: str | float
    named: bool
    """False where the name is only the default."""
    domain: tuple[float, float]
    unit: str
    """That to which a Quantity is converted."""

    def get(self, values: Values) -> Array:
        return values[self.source] if isinstance(self.source, str) else jnp.asarray(self.source)


def bind(
    argument: str, given: Argument, domain: tuple[float, float] | None = None, unit: str = ""
) -> Slot:
    low, high = domain = domain or (-math.inf, math.inf)
    if isinstance(given, str) and not given.isidentifier():
        raise InputError(f"{given!r} cannot name a parameter; use letters, digits and _.")
    if given is None or isinstance(given, str):
        return Slot(argument, given or argument, given is not None, domain, unit)
    if not isinstance(number := in_unit(given, unit, argument), Real):
        raise InputError(f"Give {argument} a name or a number; its prior goes with the priors.")
    given = float(number)
    if not (low <= given <= high and math.isfinite(given)):
        raise InputError(f"{argument} is {given:g}; give a value from {low:g} to {high:g}.")
    return Slot(argument, given, True, domain, unit)


def static(**options: Any) -> Any:
    """A field of a model that is part of the compiled program, not of its input."""
    return field(metadata={"static": True}, **options)


class Model:
    """Photons / (cm² s keV), or a factor on them. Models add and multiply."""

    def density(self, bins: Bins, values: Values) -> Array:
        """The mean in each bin, for one value of each parameter. It is a JAX function."""
        raise NotImplementedError

    def components(self) -> Iterator[tuple[Slot, ...]]:
        """The slots of each component."""
        raise NotImplementedError

    @property
    def emits(self) -> bool:
        """Whether it is a spectrum, not a factor."""
        raise NotImplementedError

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """Each parameter's name, and the range in which the model is defined."""
        found: dict[str, tuple[float, float]] = {}
        unnamed: dict[str, tuple[Slot, ...]] = {}
        for slots in self.components():
            for slot in slots:
                if not isinstance(name := slot.source, str):
                    continue
                if not slot.named and unnamed.setdefault(name, slots) is not slots:
                    raise InputError(
                        f"Two components have a parameter {name}; rename one, as in "
                        f'{name}="{name}_2", or write {name}="{name}" to share it.'
                    )
                low, high = found.get(name, slot.domain)
                found[name] = (max(low, slot.domain[0]), min(high, slot.domain[1]))
        return found

    @property
    def units(self) -> dict[str, str]:
        """The unit of each parameter."""
        slots = (slot for slots in self.components() for slot in slots)
        return {slot.source: slot.unit for slot in slots if isinstance(slot.source, str)}

    def __add__(self, other: "Model | float") -> "Model":
        if _as_model(other).emits != self.emits:
            raise InputError("A factor cannot be added to a spectrum; multiply the two.")
        return Combined(self, _as_model(other), operator.add)

    def __mul__(self, other: "Model | float") -> "Model":
        if _as_model(other).emits and self.emits:
            raise InputError("Two spectra can only be added; multiply a spectrum only by a factor.")
        return Combined(self, _as_model(other), operator.mul)

    __radd__, __rmul__ = __add__, __mul__

    def __call__(self, energy: ArrayLike, /, **values: ArrayLike) -> Floats:
        """The model at energies in keV. The parameters broadcast; the energies' axes come last."""
        points = np.asarray(in_unit(energy, "keV", "the energies"), np.float64)
        with kernel_settings():
            slivers = as_bins(points.reshape(-1, 1) * [1 - 1e-6, 1 + 1e-6], points.reshape(-1, 1))
            found = self._each(_at_points, slivers, values)
        return found.reshape(found.shape[:-1] + points.shape)

    def integral(self, edges: ArrayLike, /, **values: ArrayLike) -> Floats:
        """Photons / (cm² s) in each bin between rising `edges` in keV, along a last axis."""
        coarse = np.asarray(in_unit(edges, "keV", "the edges"), np.float64)
        if coarse.ndim != 1 or len(coarse) < 2 or not (np.diff(coarse) > 0).all() or coarse[0] <= 0:
            raise InputError("Give the edges as positive energies in keV that rise.")
        fine, energy = quadrature(coarse)
        with kernel_settings():
            photons = self.means(as_bins(fine, energy), values) * np.diff(fine)
        return np.add.reduceat(photons, np.searchsorted(fine, coarse[:-1]), axis=-1)

    def photon_flux(
        self, low: float, high: float, values: Mapping[str, ArrayLike], *, unit: str = "keV"
    ) -> Floats:
        """Photons / (cm² s) between two energies, for parameters that broadcast."""
        return self._flux(low, high, unit, values, lambda energy: 1.0)

    def energy_flux(
        self, low: float, high: float, values: Mapping[str, ArrayLike], *, unit: str = "keV"
    ) -> Floats:
        """erg / (cm² s) between two energies, for parameters that broadcast."""
        return self._flux(low, high, unit, values, lambda energy: energy * ERG_PER_KEV)

    def _flux(
        self,
        low: float,
        high: float,
        unit: str,
        values: Mapping[str, ArrayLike],
        weight: Callable[[Floats], Floats | float],
    ) -> Floats:
        low, high = (in_unit(end, str(unit), "the band") for end in (low, high))
        if not 0 < low < high < math.inf:
            raise InputError("A flux needs a band of positive, finite energies, the lower first.")
        edges = np.geomspace(low, high, _FLUX_BINS + 1) * conversion(str(unit), "keV", "the band")
        edges, energy = quadrature(edges)
        with kernel_settings():
            rule = as_bins(edges, energy), np.diff(edges) * weight(energy)
            return self._each(_weighted, rule, values)

    def means(self, bins: Bins, values: Mapping[str, ArrayLike]) -> Floats:
        """`density` along a last axis, for parameters that broadcast."""
        return self._each(_density, bins, values)

    def _each(
        self,
        function: Callable[["Model", Any, Values], Array],
        shared: Any,
        values: Mapping[str, ArrayLike],
    ) -> Floats:
        """`function(model, shared, values)` for every set of parameters, which broadcast."""
        names = self.parameters
        if missing := [name for name in names if name not in values]:
            raise InputError(f"The model needs a value for {', '.join(missing)}; give one.")
        plain = (in_unit(values[name], unit, name) for name, unit in self.units.items())
        arrays = np.broadcast_arrays(0.0, *(np.asarray(value, np.float64) for value in plain))
        flat = np.stack([array.ravel() for array in arrays], axis=-1)
        with kernel_settings():
            found = np.asarray(_mapped(function, tuple(names), self, shared, flat))
        return found.reshape(arrays[0].shape + found.shape[1:])


def _map_rows(
    function: Callable[[Model, Any, Values], Array],
    names: tuple[str, ...],
    model: Model,
    shared: Any,
    rows: Array,
) -> Array:
    """The first column of `rows` only gives a model without parameters something to map over."""

    def one(row: Array) -> Array:
        return function(model, shared, dict(zip(names, row[1:], strict=True)))

    return jnp.asarray(jax.lax.map(one, rows, batch_size=128))


_mapped = jax.jit(_map_rows, static_argnums=(0, 1))


def _density(model: Model, bins: Bins, values: Values) -> Array:
    return model.density(bins, values)


def _at_points(model: Model, slivers: Bins, values: Values) -> Array:
    return jax.vmap(model.density, (0, None))(slivers, values)[:, 0]


def _weighted(model: Model, rule: tuple[Bins, Array], values: Values) -> Array:
    return model.density(rule[0], values) @ rule[1]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Formula(Model):
    """`function(bins, **arguments)`, with energies in a unit of its own."""

    function: Callable[..., Array] = static()  # noqa: RUF009
    slots: tuple[Slot, ...] = static()
    kev: float = static(default=1.0)
    """The unit of energy in keV."""
    per_energy: bool = static(default=True)
    """False for a factor, which has no unit."""

    def density(self, bins: Bins, values: Values) -> Array:
        arguments = {slot.argument: slot.get(values) for slot in self.slots}
        found = self.function(bins.scaled(1 / self.kev), **arguments)
        return jnp.broadcast_to(found / self.kev if self.per_energy else found, bins.energy.shape)

    @property
    def emits(self) -> bool:
        return self.per_energy

    def components(self) -> Iterator[tuple[Slot, ...]]:
        yield self.slots


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Combined(Model):
    left: Model
    right: Model
    operation: Callable[[Array, Array], Array] = static()  # noqa: RUF009

    def density(self, bins: Bins, values: Values) -> Array:
        return self.operation(self.left.density(bins, values), self.right.density(bins, values))

    @property
    def emits(self) -> bool:
        return self.left.emits or self.right.emits

    def components(self) -> Iterator[tuple[Slot, ...]]:
        yield from self.left.components()
        yield from self.right.components()


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Redshifted(Model):
    model: Model
    slots: tuple[Slot, ...] = static()

    def density(self, bins: Bins, values: Values) -> Array:
        return self.model.density(bins.scaled(1 + self.slots[0].get(values)), values)

    @property
    def emits(self) -> bool:
        return self.model.emits

    def components(self) -> Iterator[tuple[Slot, ...]]:
        yield from self.model.components()
        yield self.slots


def redshift(model: Model, z: Argument = None) -> Model:
    """N(E (1 + z)) for a rest-frame model N, as in XSPEC's zpowerlw, zwabs and zashift."""
    return Redshifted(_as_model(model), (bind("z", z, (-0.999, math.inf)),))


def constant(factor: Argument = None) -> Model:
    """A factor that is the same at all energies."""
    return Formula(_constant, (bind("factor", factor),), per_energy=False)


def _constant(bins: Bins, factor: Array) -> Array:
    return factor


def _as_model(item: object) -> Model:
    if isinstance(item, Model):
        return item
    if isinstance(item, Real):
        return constant(float(item))
    raise InputError(f"{item!r} is not a model; build one from components such as power_law().")
