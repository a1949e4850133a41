"""The counts of a PHA extension (OGIP/92-007), and whether they are observed ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.fits import is_true
from onoff_jax.io.ogip.channels import Channels
from onoff_jax.io.ogip.extensions import Extension

Floats = NDArray[np.float64]

_SIDES = {"BACKGROUND_UP": "BACKSCUP", "BACKGROUND_DOWN": "BACKSCDN"}
"""The strips beside a grating's spectrum, each with its BACKSCAL."""


class Counts(NamedTuple):
    """One region's spectrum."""

    channels: Channels
    counts: Floats
    """NaN where a channel has none that can be used."""
    scale: Floats
    """EXPOSURE × BACKSCAL × AREASCAL"""
    quality: NDArray[np.int64]


def observed_counts(pha: Extension, role: str) -> Counts:
    """The method holds for nothing but Poisson counts."""
    what = f"The {role} {pha}"
    if pha.word("HDUCLAS2") == "NET":
        raise _refusal(what, "holds net counts, with the background already subtracted")
    if _holds_rates(pha):
        raise _refusal(what, "holds rates")
    counts = _whole(pha, "COUNTS", what)
    stated = pha.get("POISSERR")
    is_vouched = "STAT_ERR" not in pha.columns if stated is None else is_true(stated)
    if not (is_vouched or _has_poisson_errors(pha, counts)):
        raise _refusal(what, "has errors that are not Poisson, so it is modelled or scaled")
    return _region(pha, counts)


def expected_counts(pha: Extension) -> Counts:
    """A background that is taken as exact may be a model's, and may be given as rates."""
    column = "RATE" if "RATE" in pha.columns and _holds_rates(pha) else "COUNTS"
    values = pha.numbers(column, len(pha[column]))
    return _region(
        pha, values * pha.numbers("EXPOSURE", len(values)) if _holds_rates(pha) else values
    )


def side_counts(pha: Extension) -> Counts | None:
    """The background that a grating's spectrum holds in columns of its own, if it does."""
    if not (sides := [side for side in _SIDES if side in pha.columns]):
        return None
    counts = np.sum([_whole(pha, side, f"{side} of {pha}") for side in sides], axis=0)
    return _region(pha, counts, tuple(_SIDES[side] for side in sides))


def _region(pha: Extension, counts: Floats, sizes: tuple[str, ...] = ("BACKSCAL",)) -> Counts:
    if not (rows := len(counts)):
        raise InputError(f"{pha} has no channels; make the file again.")
    size = sum(pha.numbers(name, rows) for name in sizes)
    scale = pha.numbers("EXPOSURE", rows) * size * pha.numbers("AREASCAL", rows, 1)
    if not (scale > 0).any():
        raise InputError(f"EXPOSURE × {sizes[0]} × AREASCAL is not positive in {pha}; correct it.")
    quality = np.nan_to_num(pha.numbers("QUALITY", rows, 0), nan=-1).astype(np.int64)
    return Counts(Channels.of(pha, rows), counts, np.where(scale > 0, scale, np.nan), quality)


def _holds_rates(pha: Extension) -> bool:
    return "COUNTS" not in pha.columns or pha.word("HDUCLAS3") == "RATE"


def _whole(pha: Extension, column: str, what: str) -> Floats:
    """A flaw in most channels that have counts is the spectrum's; in fewer it is theirs alone."""
    counts = pha.numbers(column, len(pha[column]))
    counts[np.isinf(counts)] = np.nan
    negative, broken = counts < 0, np.abs(counts - np.round(counts)) > 1e-6
    flawed = negative | broken
    if 2 * flawed.sum() > np.count_nonzero(np.abs(counts) > 0):
        if negative.any():
            raise _refusal(what, "has negative counts, as net counts do")
        raise _refusal(what, "has counts that are not whole, so it is modelled or scaled")
    return np.where(flawed, np.nan, counts)


def _has_poisson_errors(pha: Extension, counts: Floats) -> bool:
    """Some pipelines write out √N, or Gehrels' 1 + √(N + ¾), in place of POISSERR = T."""
    if "STAT_ERR" not in pha.columns:
        return False
    error = pha.numbers("STAT_ERR", len(counts))
    judged = (counts > 0) & np.isfinite(error) & (pha.numbers("QUALITY", len(counts), 0) != 1)
    error, n = error[judged], counts[judged]
    usual = (np.sqrt(n), 1 + np.sqrt(n + 0.75))
    return bool(np.isclose(error, usual, rtol=0.01).any(axis=0).all())


def _refusal(what: str, fault: str) -> InputError:
    return InputError(f"{what} {fault}; the on/off analysis needs the observed counts.")
