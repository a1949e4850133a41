"""Rates and times that are given as Quantities."""

from typing import Any, cast

from onoff_jax.errors import InputError
from onoff_jax.io.units import in_unit


def in_one_unit(mu_sig: Any, mu_bkg: Any, *time: Any) -> tuple[Any, ...]:
    """The unit of time, None for plain numbers, and then the arguments as numbers in it."""
    has_unit = [hasattr(it, "unit") or hasattr(it, "sec") for it in (mu_sig, mu_bkg, *time)]
    if not any(has_unit):
        return None, mu_sig, mu_bkg, *time
    from astropy import units

    try:
        rates = [it / units.ct if units.ct in it.unit.bases else it for it in (mu_sig, mu_bkg)]
    except AttributeError:
        rates = []
    if not (all(has_unit) and rates and rates[0].unit.is_equivalent("1 / s")):
        raise InputError(
            "give mu_sig and mu_bkg as rates such as 3 / u.h, with any time as a Quantity too, "
            "or all as plain numbers"
        )
    unit = rates[0].unit ** -1
    numbers = (in_unit(rate, str(rates[0].unit), "mu_bkg") for rate in rates)
    return unit, *numbers, *(in_unit(it, str(unit), "time") for it in time)


def with_unit[T](time: T, unit: Any) -> T:
    return time if unit is None else cast(T, time * unit)
