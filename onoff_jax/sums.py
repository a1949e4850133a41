"""Sums of on/off measurements whose alpha differs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_ADDED_VARIANCE = 2.0
"""Without it, one empty channel with an alpha of 1,000 would hide a source in all the others."""


class Sums(NamedTuple):
    """Sums over the members of each group.

    They are in units of the largest alpha, with r = alpha / largest, so that whole counts stay
    whole where alpha is constant.
    """

    n_on: Floats
    on_variance: Floats
    """Σ r n_on"""
    background: Floats
    """Σ r n_off"""
    off_variance: Floats
    """Σ r² n_off"""
    largest: Floats

    @classmethod
    def of(cls, n_on: Floats, n_off: Floats, alpha: Floats) -> "Sums":
        """Each measurement as a sum of one member. A bad one makes NaN of any sum that has it."""
        with np.errstate(invalid="ignore", over="ignore"):
            good = np.isfinite(n_on + n_off + alpha) & (n_on >= 0) & (n_off >= 0) & (alpha > 0)
        n_on, n_off, alpha = (np.where(good, x, np.nan) for x in (n_on, n_off, alpha))
        return cls(n_on, n_on, n_off, n_off, alpha)

    def add(self, group: NDArray[np.intp]) -> "Sums":
        """Add up those of each group 0, 1, 2..."""
        largest = np.zeros(group.max(initial=-1) + 1)
        with np.errstate(invalid="ignore"):
            np.maximum.at(largest, group, self.largest)
        r = self.largest / largest[group]
        # Alphas that differ by rounding are one.
        r[r > 1 - 1e-12] = 1

        def total(terms: Floats) -> Floats:
            return np.bincount(group, terms).astype(np.float64, copy=False)

        return Sums(
            n_on=total(self.n_on),
            on_variance=total(r * self.on_variance),
            background=total(r * self.background),
            off_variance=total(r**2 * self.off_variance),
            largest=largest,
        )

    def measurement(self) -> tuple[Floats, Floats, Floats]:
        """n_on, n_off and alpha of the one measurement that stands for each sum.

        It keeps n_on and the background B = Σ alpha n_off. Its alpha is the larger of

            from_off = Σ alpha² n_off / B
            from_on = (Σ alpha n_on + min(largest, 2)) / Σ n_on

        and at most the largest alpha. The first keeps the variance of B (Cousins, Linnemann &
        Tucker 2008), but misses a member that happens to have no off count. The second keeps the
        part of the excess's variance that the on counts show, and adds that of one more count at
        the largest alpha, for a member that has no count at all.
        """
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            added = np.minimum(1, _MOST_ADDED_VARIANCE / self.largest)
            from_off = self.off_variance / self.background
            from_on = (self.on_variance + added) / self.n_on
            r = np.minimum(np.fmax(from_off, from_on), 1)
            return self.n_on, self.background / r, self.largest * r


def sum_measurements(
    group: NDArray[np.intp], n_on: Floats, n_off: Floats, alpha: Floats
) -> tuple[Floats, Floats, Floats]:
    """n_on, n_off and alpha of the one measurement that stands for each group 0, 1, 2..."""
    return Sums.of(n_on, n_off, alpha).add(group).measurement()


def with_shared_background(
    shared: NDArray[np.intp], n_off: Floats, alpha: Floats
) -> tuple[Floats, Floats]:
    """n_off and alpha for measurements that can be summed as if they were independent.

    Those with one label in `shared` have the same off counts, so their errors add in full:

        B = Σ alpha n_off,  V = (Σ alpha √n_off)²

    Each keeps its background and takes the alpha V / B, which is Σ alpha if n_off is the same.
    """
    members = np.bincount(shared)[shared]
    background = np.bincount(shared, alpha * n_off)[shared]
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = np.bincount(shared, alpha * np.sqrt(n_off))[shared] ** 2
        common = np.where(background > 0, variance / background, np.bincount(shared, alpha)[shared])
        common = np.where(members > 1, common, alpha)
        return np.where(members > 1, alpha * n_off / common, n_off), common
