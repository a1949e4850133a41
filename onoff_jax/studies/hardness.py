"""Hardness ratios, from an on/off measurement in each of two bands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine import devices
from onoff_jax.engine.rows import Codes, Floats, Rows, warn_of_bad_rows
from onoff_jax.engine.runner import evaluate
from onoff_jax.errors import InputError
from onoff_jax.kernels.statistics.hardness import HARDNESS, PROBABILITIES
from onoff_jax.kernels.statistics.posterior import QUANTILE, shape_offset

_MEASUREMENT = "n_on", "n_off", "alpha"
_BLOCK_ROWS = 2**18
"""The quantiles of so many rows are held at once."""


class Hardness(NamedTuple):
    """Quantiles of (H − S)/(H + S), where S and H are the signals in the two bands."""

    median: Floats
    low: Floats
    """At 16%."""
    high: Floats
    """At 84%."""
    status: Codes


def hardness_ratio(
    soft: Sequence[ArrayLike],
    hard: Sequence[ArrayLike],
    *,
    prior: str = "jeffreys",
    device: str = "auto",
) -> Hardness:
    """Each band is (n_on, n_off, alpha), and all six broadcast. The result is good to 1e-3."""
    given: dict[str, ArrayLike] = {}
    for band, measurement in (("soft", soft), ("hard", hard)):
        if not isinstance(measurement, Sequence | np.ndarray) or len(measurement) != 3:
            raise InputError(f"give {band} as (n_on, n_off, alpha)")
        given |= {f"{band} {name}": x for name, x in zip(_MEASUREMENT, measurement, strict=True)}
    rows, offset, targets = Rows(**given), shape_offset(prior), devices.find(device)

    found = {name: np.empty(rows.size) for name in ("median", "low", "high")}
    status = np.empty(rows.size, np.uint8)
    for start in range(0, rows.size, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        # Nodes × bands × rows
        n_on, n_off, alpha = np.reshape(rows[block], (2, 3, -1)).swapaxes(0, 1)
        nodes = Rows(
            n_on=n_on, n_off=n_off, alpha=alpha, shape_offset=offset, q=PROBABILITIES[:, None, None]
        )
        quantiles, causes = evaluate([QUANTILE], nodes, targets).values()
        names = (each.name for each in HARDNESS.inputs)
        by_name = zip(names, [*quantiles[:, 0], *quantiles[:, 1]], strict=True)
        ratios = evaluate([HARDNESS], Rows(**dict(by_name)), targets)
        cause = causes.max(axis=(0, 1))
        status[block] = np.where(cause, cause, ratios["status"])
        for name, values in found.items():
            values[block] = np.where(status[block], np.nan, ratios[name])
    warn_of_bad_rows(status.reshape(rows.shape))
    return Hardness(
        **{k: x.reshape(rows.shape) for k, x in found.items()}, status=status.reshape(rows.shape)
    )
