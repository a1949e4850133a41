"""Sums of on/off measurements whose alpha differs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def sum_measurements(
    group: NDArray[np.intp], n_on: Floats, n_off: Floats, alpha: Floats, weight: ArrayLike = 1.0
) -> tuple[Floats, Floats, Floats]:
    """n_on, n_off and alpha of the one measurement that stands for each group 0, 1, 2...

    The pair alpha = V/B, n_off = B²/V keeps the background B = Σ alpha n_off and its variance
    V = Σ alpha² n_off (Cousins, Linnemann & Tucker 2008), and is the plain sum where alpha is
    constant. A group with no off count gets its mean alpha; `weight` is the number of
    measurements that each row already stands for. A group with a bad member is NaN.
    """
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        good = np.isfinite(n_on + n_off + alpha) & (n_on >= 0) & (n_off >= 0) & (alpha > 0)
        spoiled: Floats = np.where(np.bincount(group, ~good) > 0, np.nan, 0.0)

        # In units of one member's alpha, so that whole counts stay whole where alpha is constant
        # up to rounding.
        unit = np.zeros(len(spoiled))
        np.maximum.at(unit, group, alpha)
        ratio = alpha / unit[group]
        ratio[ratio > 1 - 1e-12] = 1

        background = np.bincount(group, ratio * n_off)
        variance = np.bincount(group, ratio**2 * n_off)
        weight = np.broadcast_to(weight, group.shape)
        mean = np.bincount(group, weight * ratio) / np.bincount(group, weight)
        scale = np.where(background > 0, variance / background, mean)
        return (
            spoiled + np.bincount(group, n_on),
            background / scale + spoiled,
            unit * scale + spoiled,
        )
