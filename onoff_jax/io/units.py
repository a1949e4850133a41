"""Conversion between the units that files declare."""

from onoff_jax.errors import InputError


def conversion(unit: str | None, target: str | None, what: str) -> float:
    """The factor that takes `what` from `unit` to `target`."""
    if unit == target:
        return 1.0
    from astropy.units import Unit

    try:
        return float(Unit(unit or "").to(target or ""))
    except ValueError:
        raise InputError(
            f"Cannot convert {what} from {unit or 'no unit'} to {target or 'no unit'}; "
            "give both in units of one kind."
        ) from None
