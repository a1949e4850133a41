"""The field's frequentist methods for host arrays. Arguments are as for `analyze`."""

from numpy.typing import ArrayLike

from onoff_jax.engine import ladders
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.engine.runner import compute


def li_ma(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, device: str = "auto") -> Floats:
    """The significance of Li & Ma (1983), eq. 17, with the sign of the excess."""
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha)
    return compute(lambda block, *io: block.solve(ladders.LI_MA, *io), rows, [0], device)[0]
