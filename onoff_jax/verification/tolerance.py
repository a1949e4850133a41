"""The accuracy that the package promises. Needs NumPy alone."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

WIDTH_LEVEL = 0.68

_RELATIVE = {"log_b01", "bayes_z", "li_ma", "excess", "logpdf", "logpdf_at_median"}
_SIGNALS = {"mode", "hpd_low", "hpd_high", "upper_limit", "median", "quantile"}


def tolerance(
    quantity: str,
    exact: ArrayLike,
    n_on: ArrayLike,
    n_off: ArrayLike,
    *,
    width: ArrayLike | None = None,
    level: ArrayLike = 0.0,
    leaks: ArrayLike = False,
) -> NDArray[np.float64]:
    """The largest absolute error allowed in a quantity whose true value is `exact`.

    `quantity` is a column of the results or of a reference table, or "logpdf", "cdf" or
    "quantile". Those measured in signal counts need `width`, that of the row's 68% HPD interval.
    `level` is the level of the interval or quantile, if it has one. A known background counts as
    `n_off`, and a source that `leaks` is allowed a hundred times as much. Arguments broadcast.
    """
    scale: ArrayLike
    if quantity in _RELATIVE:
        scale = np.maximum(1.0, np.abs(np.asarray(exact)))
    elif quantity == "cdf":
        scale = 1.0
    elif quantity not in _SIGNALS:
        raise ValueError(f"no accuracy is promised for {quantity!r}")
    elif width is None:
        raise ValueError(f"the tolerance of {quantity} needs the width of the 68% HPD interval")
    else:
        scale = width
    relaxed = (np.maximum(n_on, n_off) > 1e8) | (np.asarray(level) > 0.999)
    share = np.where(relaxed, 1e-6, 1e-8) * np.where(leaks, 100, 1)
    return np.asarray(share * scale * np.ones(np.shape(exact)))
