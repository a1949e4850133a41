"""The field's frequentist methods for host arrays. Arguments are as for `analyze`."""

from numbers import Real
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine import ladders
from onoff_jax.engine.block import Block
from onoff_jax.engine.rows import Floats, Rows, check_level
from onoff_jax.engine.runner import compute
from onoff_jax.engine.stage import Stage
from onoff_jax.errors import InputError
from onoff_jax.kernels import binomial, profile, rolke, systematic
from onoff_jax.status import MAX_COUNT

N_SIGMA = (0.1, 100.0)

Z_BI = (Stage(binomial.z_bi, tile=256), Stage(binomial.z_bi_of_fraction))
PROFILE = tuple(Stage(profile.errors_and_limit, (steps,), tile=256) for steps in profile.STEPS)
ROLKE = {
    False: (
        Stage(rolke.unbounded_at_once, (profile.STEPS[0] - 1,), tile=256),
        *(Stage(rolke.unbounded, (steps,), tile=128) for steps in profile.STEPS),
    ),
    True: tuple(Stage(rolke.interval, (steps, True), tile=256) for steps in profile.STEPS),
}
_KNOWN_SIGNAL = (Stage(profile.significance, tile=1024),)
_UNCERTAIN_ALPHA = (Stage(systematic.significance, tile=256),)


class Profile(NamedTuple):
    """The profile likelihood's errors on the excess, both positive, and its upper limit."""

    errn: Floats
    errp: Floats
    upper_limit: Floats


def li_ma(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    mu_sig: ArrayLike = 0.0,
    alpha_shift: ArrayLike = 0.0,
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The significance of Li & Ma (1983), eq. 17, with the sign of the excess.

    `mu_sig` is a known signal to test against in place of none. `alpha_shift` takes alpha to be
    higher by that part, and `alpha_sigma` gives it a relative normal error (Vianello 2018, eq. 7
    and 9). All three broadcast with the rows.
    """
    given = {"mu_sig": mu_sig, "alpha_shift": alpha_shift, "alpha_sigma": alpha_sigma}
    values = {name: Rows(**{name: value}).arrays[0] for name, value in given.items()}
    check_range("mu_sig", values["mu_sig"], 0, MAX_COUNT)
    check_range("alpha_shift", values["alpha_shift"], -0.99, 100)
    check_range("alpha_sigma", values["alpha_sigma"], 0, 1)
    used = {name: value for name, value in values.items() if value.ndim or value != 0}
    known, uncertain = (np.any(values[name] > 0) for name in ("mu_sig", "alpha_sigma"))
    if known and uncertain:
        raise InputError("give mu_sig or alpha_sigma, not both; alpha_shift goes with either")

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        measurement, extra = columns[:3], dict(zip(used, columns[3:], strict=True))
        if "alpha_shift" in extra:
            measurement[2] = measurement[2] * (1 + extra["alpha_shift"])
        if known:
            block.solve(_KNOWN_SIGNAL, [*measurement, extra["mu_sig"]], outputs)
        elif uncertain:
            block.solve(_UNCERTAIN_ALPHA, [*measurement, extra["alpha_sigma"]], outputs)
        else:
            block.solve(ladders.LI_MA, measurement, outputs)

    return compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha, **used), [0], device)[0]


def z_bi(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, device: str = "auto") -> Floats:
    """The exact binomial test (Cousins, Linnemann & Tucker 2008), as a one-sided z.

    Its upper normal tail is the chance of n_on or more, given the total count and no signal.
    That chance is 1 for n_on = 0, which gives −inf.
    """
    rows = Rows(n_on=n_on, n_off=n_off, alpha=alpha)
    return compute(lambda block, *io: block.solve(Z_BI, *io), rows, [0], device)[0]


def profile_likelihood(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    n_sigma: float = 1.0,
    n_sigma_ul: float = 3.0,
    device: str = "auto",
) -> Profile:
    """The errors and the upper limit of gammapy's `WStatCountsStatistic`.

    The errors reach from the excess to a deviance of n_sigma², and the limit is the signal at
    n_sigma_ul². The signal is not held at 0, so a deficit can have a negative limit.
    """
    sigmas = _check_sigma("n_sigma", n_sigma), _check_sigma("n_sigma_ul", n_sigma_ul)

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        block.solve(PROFILE, columns, outputs, *sigmas)

    return Profile(*compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [0] * 3, device))


def rolke_interval(
    n_on: ArrayLike,
    n_off: ArrayLike,
    alpha: ArrayLike,
    *,
    level: float = 0.9,
    bounded: bool = False,
    device: str = "auto",
) -> tuple[Floats, Floats]:
    """The ends of the interval of Rolke, López & Conrad (2005), by the rules of ROOT's TRolke.

    `level` is two-sided: the upper end is a one-sided limit at (1 + level)/2. If `bounded`, the
    likelihood of a deficit is measured from a signal of 0.
    """
    z = -NormalDist().inv_cdf((1 - check_level("level", level)) / 2)

    def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        block.solve(ROLKE[bool(bounded)], columns, outputs, z)

    low, high = compute(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [0, 0], device)
    return low, high


def check_range(name: str, values: Floats, least: float, most: float) -> None:
    """Refuse an argument that is out of range in any row. NaN is left to make a bad row."""
    if np.any(outside := (values < least) | (values > most)):
        raise InputError(f"give {name} from {least:g} to {most:g}, not {values[outside][0]:g}")


def _check_sigma(name: str, n_sigma: float) -> float:
    if not isinstance(n_sigma, Real) or not N_SIGMA[0] <= n_sigma <= N_SIGMA[1]:
        raise InputError(
            f"give {name} as a number from {N_SIGMA[0]:g} to {N_SIGMA[1]:g}, not {n_sigma!r}"
        )
    return float(n_sigma)
