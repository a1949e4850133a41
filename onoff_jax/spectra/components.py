"""The analytic components of models.

An argument is a parameter's name or a fixed number; left out, it is a parameter of its own name.
Energies are in `unit`, and amplitudes in photons / (cm² s `unit`).
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import erf

from onoff_jax.errors import InputError
from onoff_jax.io.units import conversion
from onoff_jax.spectra.bins import Bins
from onoff_jax.spectra.models import Argument, Formula, Model, Slot, bind, constant

_POSITIVE = (1e-300, math.inf)
_NOT_NEGATIVE = (0.0, math.inf)

# Morrison & McCammon 1983, ApJ 270, 119, table 2, on which the transcriptions in pyXSIM and
# PINTofALE agree. From each energy in keV on, σ = (c₀ + c₁E + c₂E²) E⁻³ × 1e-24 cm².
CROSS_SECTION = (
    (0.030, (17.3, 608.1, -2150.0)),
    (0.100, (34.6, 267.9, -476.1)),
    (0.284, (78.1, 18.8, 4.3)),
    (0.400, (71.4, 66.8, -51.4)),
    (0.532, (95.5, 145.8, -61.1)),
    (0.707, (308.9, -380.6, 294.0)),
    (0.867, (120.6, 169.3, -47.7)),
    (1.303, (141.3, 146.8, -31.5)),
    (1.840, (202.7, 104.7, -17.0)),
    (2.471, (342.7, 18.7, 0.0)),
    (3.210, (352.2, 18.7, 0.0)),
    (4.038, (433.9, -2.4, 0.75)),
    (7.111, (629.0, 30.9, 0.0)),
    (8.331, (701.2, 25.2, 0.0)),
)


def power_law(
    amplitude: Argument = None, index: Argument = None, *, reference: float = 1.0, unit: str = "keV"
) -> Model:
    """amplitude × x^−index, with x = E / reference."""
    return Formula(_power_law, _power_slots(amplitude, index, reference, unit), _kev(unit))


def cutoff_power_law(
    amplitude: Argument = None,
    index: Argument = None,
    cutoff: Argument = None,
    *,
    reference: float = 1.0,
    unit: str = "keV",
) -> Model:
    """amplitude × x^−index × exp(−E / cutoff), with x = E / reference."""
    slots = (
        *_power_slots(amplitude, index, reference, unit),
        bind("cutoff", cutoff, _POSITIVE, str(unit)),
    )
    return Formula(_cutoff_power_law, slots, _kev(unit))


def log_parabola(
    amplitude: Argument = None,
    index: Argument = None,
    curvature: Argument = None,
    *,
    reference: float = 1.0,
    unit: str = "keV",
) -> Model:
    """amplitude × x^(−index − curvature log₁₀ x), with x = E / reference."""
    slots = (*_power_slots(amplitude, index, reference, unit), bind("curvature", curvature))
    return Formula(_log_parabola, slots, _kev(unit))


def black_body(norm: Argument = None, temperature: Argument = None) -> Model:
    """norm × 8.0525 E² / (kT⁴ (exp(E/kT) − 1)), with kT in keV, as XSPEC's bbody.

    `norm` is the luminosity in 1e39 erg/s over the squared distance in 10 kpc.
    """
    return Formula(
        _black_body, (bind("norm", norm), bind("temperature", temperature, _POSITIVE, "keV"))
    )


def gaussian_line(
    flux: Argument = None, energy: Argument = None, width: Argument = None, *, unit: str = "keV"
) -> Model:
    """A line of `flux` photons / (cm² s), whose standard deviation `width` may be 0."""
    slots = (
        bind("flux", flux, unit="1 / (cm2 s)"),
        bind("energy", energy, unit=str(unit)),
        bind("width", width, _NOT_NEGATIVE, str(unit)),
    )
    return Formula(_gaussian_line, slots, _kev(unit))


def absorption(n_h: Argument = None) -> Model:
    """exp(−n_h σ(E)) for a column of `n_h` hydrogen atoms / cm² (Morrison & McCammon 1983).

    Their fit covers 0.03 to 10 keV; its first and last pieces are continued beyond that.
    """
    return Formula(_absorption, (bind("n_h", n_h, _NOT_NEGATIVE, "1 / cm2"),), per_energy=False)


def scattered(fraction: Argument = None) -> Model:
    """The share of a continuum that passes its absorber: `absorption() + scattered()`."""
    return constant("fraction" if fraction is None else fraction)


def function_model(
    function: Callable[..., Array], /, *, unit: str | None = "keV", **arguments: Argument
) -> Model:
    """A JAX function `function(energy, a, b, ...)` of an array of energies and scalars.

    It gives photons / (cm² s `unit`), or with `unit=None` a factor of the energy in keV. An
    argument that has a default is fixed at that, unless it is given here.
    """
    declared = dict(list(inspect.signature(function).parameters.items())[1:])
    if unknown := [name for name in arguments if name not in declared]:
        raise InputError(f"The function has no argument {unknown[0]} after its energy; drop it.")
    slots = tuple(
        bind(name, arguments.get(name))
        for name, item in declared.items()
        if name in arguments or item.default is item.empty
    )
    return Formula(_OfEnergy(function), slots, _kev(unit or "keV"), per_energy=unit is not None)


@dataclass(frozen=True)
class _OfEnergy:
    """Equal for equal functions, so that a model built twice compiles once."""

    function: Callable[..., Array]

    def __call__(self, bins: Bins, /, **arguments: Array) -> Array:
        return self.function(bins.energy, **arguments)


def _kev(unit: str) -> float:
    return conversion(str(unit), "keV", "a component's energies")


def _power_slots(
    amplitude: Argument, index: Argument, reference: float, unit: str
) -> tuple[Slot, ...]:
    return (
        bind("amplitude", amplitude, unit=f"1 / (cm2 s {unit})"),
        bind("index", index),
        bind("pivot", reference, _POSITIVE, str(unit)),
    )


def _power_law(bins: Bins, amplitude: Array, index: Array, pivot: Array) -> Array:
    return amplitude * jnp.exp(-index * (bins.log_energy - jnp.log(pivot)))


def _cutoff_power_law(
    bins: Bins, amplitude: Array, index: Array, pivot: Array, cutoff: Array
) -> Array:
    return amplitude * jnp.exp(-index * (bins.log_energy - jnp.log(pivot)) - bins.energy / cutoff)


def _log_parabola(
    bins: Bins, amplitude: Array, index: Array, pivot: Array, curvature: Array
) -> Array:
    log_x = bins.log_energy - jnp.log(pivot)
    return amplitude * jnp.exp(-(index + curvature / math.log(10) * log_x) * log_x)


def _black_body(bins: Bins, norm: Array, temperature: Array) -> Array:
    return norm * 8.0525 / temperature**4 * bins.energy**2 / jnp.expm1(bins.energy / temperature)


def _gaussian_line(bins: Bins, flux: Array, energy: Array, width: Array) -> Array:
    """Integrated, since a line may be narrower than a bin."""
    below = erf((bins.edges - energy) / (math.sqrt(2) * jnp.maximum(width, 1e-100))) / 2
    return flux * jnp.diff(below) / jnp.diff(bins.edges)


def _absorption(bins: Bins, n_h: Array) -> Array:
    e = bins.energy
    fit = jnp.zeros_like(e)
    # Selections vectorise, where looking the coefficients up would not.
    for piece, (start, (c0, c1, c2)) in enumerate(CROSS_SECTION):
        fit = jnp.where(e >= (start if piece else 0), c0 + e * (c1 + e * c2), fit)
    return jnp.exp(-n_h * 1e-24 * fit / e**3)
