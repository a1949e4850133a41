"""The Bayes factor that goes with `prior="flat"`. Arguments are as for `analyze`."""

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine.block import Block
from onoff_jax.engine.classical import check_range
from onoff_jax.engine.ladders import Model
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.engine.runner import compute
from onoff_jax.engine.stage import Stage
from onoff_jax.errors import InputError
from onoff_jax.kernels import density, flat

_LADDER = (
    Stage(flat.log_bayes_factor_of_huge_range, tile=264),
    Stage(flat.log_bayes_factor_of_wide_range),
    *(Stage(flat.log_bayes_factor, (nodes,), tile=8) for nodes in density.NODES),
)
_LARGEST_SIGNAL = 1e15


def flat_log_bayes_factor(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    s_max: ArrayLike,
    s_min: ArrayLike = 0.0,
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """ln B01 of background alone over a signal equally likely from s_min to s_max (Loredo 1992).

    The background's prior is flat too. The result depends on the range: state it beside the value.
    """
    model = Model(alpha_sigma=alpha_sigma)
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha, s_min=s_min, s_max=s_max)
    check_range("s_min", rows.arrays[3], 0, _LARGEST_SIGNAL)
    check_range("s_max", rows.arrays[4], 0, _LARGEST_SIGNAL)
    if np.any(rows.arrays[3] >= rows.arrays[4]):
        raise InputError("give a range of signals with s_max above s_min")

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        block.solve(_LADDER, model.measurement(block, columns) + columns[3:], outputs)

    return compute(work, rows, [0], device)[0]
