"""The field's other methods for host arrays. Arguments are as for `analyze`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine.rows import Floats, Rows, check_option
from onoff_jax.engine.runner import compute_version
from onoff_jax.errors import InputError
from onoff_jax.kernels.measurements import given_only, measurement
from onoff_jax.kernels.statistics import binomial, flat, profile, rolke, significance, systematic
from onoff_jax.kernels.statistics import sensitivity as needed


class Profile(NamedTuple):
    """The profile likelihood's errors on the excess, both positive, and its upper limit."""

    errn: Floats
    errp: Floats
    upper_limit: Floats


def li_ma(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    mu_sig: ArrayLike = 0.0,
    alpha_shift: ArrayLike = 0.0,
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The significance of Li & Ma (1983), eq. 17, with the sign of the excess.

    `mu_sig` is a known signal to test against in place of none. `alpha_shift` takes alpha to be
    higher by that part, and `alpha_sigma` gives it a relative normal error (Vianello 2018, eq. 7
    and 9). All three broadcast with the rows.

    Over a known `background` it is the significance of Cash (1979), and the last two apply to that.
    """
    options = {"mu_sig": mu_sig, "alpha_sigma": alpha_sigma}
    used = {name: value for name, value in options.items() if _is_used(name, value)}
    if len(used) == len(options):
        raise InputError("give mu_sig or alpha_sigma, not both; alpha_shift goes with either")
    statistic = significance.EXCESS
    if used:
        statistic = profile.LI_MA_OVER_SIGNAL if "mu_sig" in used else systematic.LI_MA_WITH_ERROR
    row = measurement(n_on, n_off, alpha, background) | {"alpha_shift": alpha_shift}
    return compute_version(statistic, device, **row, **options)[-1]


def _is_used(name: str, option: ArrayLike) -> bool:
    return bool(Rows(**{name: option}).given[name].any())


def z_bi(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    device: str = "auto",
) -> Floats:
    """The exact binomial test (Cousins, Linnemann & Tucker 2008), as a one-sided z.

    Its upper normal tail is the chance of n_on or more, given the total count and no signal.
    That chance is 1 for n_on = 0, which gives −inf. Over a known `background` it is the
    Poisson tail.
    """
    return compute_version(binomial.Z_BI, device, **measurement(n_on, n_off, alpha, background))[0]


def profile_likelihood(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    n_sigma: float = 1.0,
    n_sigma_ul: float = 3.0,
    device: str = "auto",
) -> Profile:
    """The errors and upper limit of gammapy's `WStatCountsStatistic` or `CashCountsStatistic`.

    The errors reach from the excess to a deviance of n_sigma², and the limit is the signal at
    n_sigma_ul². The signal is not held at 0, so a deficit can have a negative limit.
    """
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    n_sigma = check_option(profile.N_SIGMA, n_sigma)
    n_sigma_ul = check_option(profile.N_SIGMA_UL, n_sigma_ul)
    return Profile(
        *compute_version(profile.ERRORS, device, **row, n_sigma=n_sigma, n_sigma_ul=n_sigma_ul)
    )


def rolke_interval(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    containment: ArrayLike | None = None,
    leakage: ArrayLike | None = None,
    level: float = 0.9,
    bounded: bool = False,
    device: str = "auto",
) -> tuple[Floats, Floats]:
    """The ends of the interval of Rolke, López & Conrad (2005), by the rules of ROOT's TRolke.

    `level` is two-sided: the upper end is a one-sided limit at (1 + level)/2. If `bounded`, the
    likelihood of a deficit is measured from a signal of 0.
    """
    statistic = rolke.BOUNDED if bounded else rolke.UNBOUNDED
    row = measurement(n_on, n_off, alpha, background, containment, leakage)
    low, high = compute_version(statistic, device, **row, level=check_option(rolke.LEVEL, level))
    return low, high


def flat_log_bayes_factor(
    n_on: ArrayLike,
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    s_max: ArrayLike,
    s_min: ArrayLike = 0.0,
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """ln B01 of background alone over a signal equally likely from s_min to s_max (Loredo 1992).

    The background's prior is flat too. The result depends on the range: state it beside the value.
    """
    signals = Rows(s_min=s_min, s_max=s_max).given
    if np.any(signals["s_min"] >= signals["s_max"]):
        raise InputError("give a range of signals with s_max above s_min")
    row = measurement(n_on, n_off, alpha, background) | {"alpha_sigma": alpha_sigma}
    return compute_version(flat.BAYES_FACTOR, device, **row, **signals)[0]


def sensitivity(
    n_off: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    statistic: str = "bayes_z",
    threshold: ArrayLike = 5.0,
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The excess n_on − alpha n_off at which "bayes_z" or "li_ma" equals the threshold.

    n_on is taken as continuous. `alpha_sigma` means what it does in `analyze` for the one, and in
    `li_ma` for the other. A known `background` stands in place of `n_off` and `alpha`.
    """
    if statistic not in ("bayes_z", "li_ma"):
        raise InputError(f"give statistic as 'bayes_z' or 'li_ma', not {statistic!r}")
    for_li_ma = (
        needed.FOR_LI_MA_WITH_ERROR if _is_used("alpha_sigma", alpha_sigma) else needed.FOR_LI_MA
    )
    row = given_only({"n_off": n_off, "alpha": alpha, "background": background})
    row |= {"threshold": threshold, "alpha_sigma": alpha_sigma}
    return compute_version(
        for_li_ma if statistic == "li_ma" else needed.FOR_BAYES_Z, device, **row
    )[0]
