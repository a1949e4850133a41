"""The excess that a detection needs. Arguments are as for `analyze`."""

from numpy.typing import ArrayLike

from onoff_jax.engine.block import Block
from onoff_jax.engine.classical import N_SIGMA, check_range
from onoff_jax.engine.ladders import Model
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.engine.runner import compute
from onoff_jax.engine.stage import Stage
from onoff_jax.errors import InputError
from onoff_jax.kernels.profile import STEPS
from onoff_jax.kernels.sensitivity import bayes_excess, li_ma_excess, systematic_excess
from onoff_jax.status import MAX_COUNT, Status

_LADDERS = {
    "li_ma": tuple(Stage(li_ma_excess, (steps,), tile=256) for steps in STEPS),
    "bayes_z": tuple(Stage(bayes_excess, (steps,)) for steps in STEPS),
}
_SYSTEMATIC = tuple(Stage(systematic_excess, (steps,)) for steps in STEPS)


def sensitivity(
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    statistic: str = "bayes_z",
    threshold: ArrayLike = 5.0,
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """The excess n_on − alpha n_off at which "bayes_z" or "li_ma" equals the threshold.

    n_on is taken as continuous. `alpha_sigma` means what it does in `analyze` for the one, and in
    `li_ma` for the other.
    """
    if statistic not in _LADDERS:
        raise InputError(f"give statistic as 'bayes_z' or 'li_ma', not {statistic!r}")
    model = Model(alpha_sigma=alpha_sigma)
    rows = Rows(n_on=0.0, n_off=n_off, alpha=alpha, threshold=threshold)
    check_range("threshold", rows.arrays[3], *N_SIGMA)

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        background = columns[1] * columns[2]
        block.reject(background > MAX_COUNT, Status.COUNT_TOO_LARGE)
        if statistic == "li_ma" and alpha_sigma:
            block.solve(_SYSTEMATIC, columns, outputs, alpha_sigma)
        else:
            measurement = model.measurement(block, columns)
            block.solve(_LADDERS[statistic], measurement + columns[3:], outputs)

    return compute(work, rows, [0], device)[0]
