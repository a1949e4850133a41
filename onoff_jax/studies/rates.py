"""Exact error rates, by summing over both counts.

`mu_sig` and `mu_bkg` are the true signal and background in the on region. Arguments broadcast,
and a bad row gives NaN, as for `analyze`.

A known `background` stands in place of `mu_bkg` and `alpha`. With `mu_bkg` as well, it is what the
analysis believes, and `mu_bkg` the truth.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri, xlog1py

from onoff_jax.engine import devices
from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats, Rows, check_option, check_range, row_status
from onoff_jax.errors import InputError
from onoff_jax.kernels.declaration import Statistic
from onoff_jax.kernels.measurements import kind_of
from onoff_jax.kernels.statistics import binomial, known, significance
from onoff_jax.kernels.statistics.inputs import ALPHA_SIGMA, effective
from onoff_jax.studies.counts import (
    Flags,
    Index,
    check_probabilities,
    first_true,
    solve,
)
from onoff_jax.studies.designs import Design, designed

STATISTICS = ("bayes_z", "log_b01", "li_ma", "z_bi", "excess")

_THRESHOLDS_PER_UNIT = 1000


class Threshold(NamedTuple):
    """A threshold, and the chance that it really gives of a false alarm in all the trials."""

    value: Floats
    false_alarm: Floats


@dataclass(frozen=True)
class Detector:
    """A statistic that decides on detections. Calling it gives a score that grows with n_on."""

    statistic: str = "bayes_z"
    alpha_sigma: float = 0.0
    design: Design = field(default_factory=Design)

    def __post_init__(self) -> None:
        if self.statistic not in STATISTICS:
            raise InputError(
                f"there is no statistic {self.statistic!r}: choose from {', '.join(STATISTICS)}"
            )
        check_option(ALPHA_SIGMA, self.alpha_sigma)

    def __call__(self, device: Device, *columns: Floats) -> Floats:
        """Of a measurement. A further column, `alpha_sigma`, replaces the detector's own."""
        row: dict[str, Any] = {"alpha_sigma": self.alpha_sigma} | self.design.named(*columns)
        if self.statistic == "excess":
            return self.design.excess(*columns)
        if self.statistic == "li_ma":
            return _li_ma(device, row)
        if self.statistic == "z_bi":
            return _solve(device, binomial.Z_BI, "z_bi", row)
        return -_solve(device, significance.BAYES_FACTOR, "log_b01", row)

    def of_rows(self, n_on: Floats, n_off: Floats, alpha: Floats, device: str = "auto") -> Floats:
        """The score of any rows. A bad row gives NaN without a warning."""
        good = row_status(n_on, n_off, alpha) == 0
        return self(devices.find(device)[0], np.where(good, n_on, np.nan), n_off, alpha)

    def score(self, threshold: Floats) -> Floats:
        """A threshold on the statistic, as one on the score."""
        if self.statistic == "bayes_z":
            return np.asarray(np.where(threshold > 0, -np.log(2) - log_ndtr(-threshold), -np.inf))
        return -threshold if self.statistic == "log_b01" else threshold

    def rate(
        self,
        device: Device,
        signal: Floats,
        background: Floats,
        third: Floats,
        threshold: Floats,
        *errors: Floats,
        rare: bool = True,
    ) -> Floats:
        """The chance of a detection, for valid rows. Without `rare`, only to 1e-18.

        `errors` is nothing, or an `alpha_sigma` for each row.
        """
        # The effective off measurement narrows with its counts, which can raise a significance.
        falls = (errors[0] if errors else self.alpha_sigma) == 0
        test = self.score(threshold), signal, background, third, *errors
        return self.design.chance(device, self, *test, falls_with_off=falls, rare=rare)


def _solve(device: Device, statistic: Statistic, output: str, row: dict[str, Any]) -> Floats:
    return solve(device, kind_of(row).version(statistic).only(output).unchecked(), **row)[0]


def _li_ma(device: Device, row: dict[str, Any]) -> Floats:
    """With an error on the background, that of the effective measurement."""
    if "background" not in row:
        return _solve(device, significance.EXCESS, "li_ma", effective(**row)._asdict())
    cash = _solve(device, significance.EXCESS, "li_ma", row)
    uncertain = row["alpha_sigma"] * row["background"] > 0
    if not uncertain.any():
        return cash
    on_off = known.as_on_off(row["n_on"], row["background"], row["alpha_sigma"])._asdict()
    return np.where(uncertain, _solve(device, significance.EXCESS, "li_ma", on_off), cash)


def _with_errors(
    statistic: str, alpha_sigma: ArrayLike, design: Design
) -> tuple[Detector, dict[str, Floats]]:
    """A detector with the error on alpha, or one without and a further column of the rows."""
    errors = Rows(alpha_sigma=alpha_sigma)
    if not errors.shape:
        return Detector(statistic, errors[:][0].item(), design), {}
    check_range("alpha_sigma", errors.arrays[0], ALPHA_SIGMA.low, ALPHA_SIGMA.high)
    return Detector(statistic, design=design), errors.given


def in_any_trial(rate: Floats, trials: Floats | float) -> Floats:
    """1 − (1 − rate)^trials."""
    return np.asarray(-np.expm1(xlog1py(trials, -rate)))


def detection_rate(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    statistic: str = "bayes_z",
    threshold: ArrayLike = 5.0,
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The chance that a statistic is at or above the threshold; for "log_b01", at or below it.

    With `mu_sig` = 0 this is the false-alarm rate. `alpha_sigma` is the error on alpha that the
    analysis allows for; the counts still follow `alpha` itself.
    """
    design, truth = designed(mu_sig, mu_bkg, alpha, background)
    detector, errors = _with_errors(statistic, alpha_sigma, design)
    rows = Rows(**truth, threshold=threshold, **errors)
    return design.for_good_rows(lambda *row: [detector.rate(*row)], rows, 1, device)[0]


def detection_threshold(
    mu_bkg: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    false_alarm: ArrayLike,
    trials: ArrayLike = 1,
    statistic: str = "bayes_z",
    alpha_sigma: ArrayLike = 0.0,
    device: str = "auto",
) -> Threshold:
    """The loosest threshold, to three decimals, that keeps the chance of a false alarm as wanted.

    That is the chance of any detection in `trials` independent empty fields.
    """
    design, truth = designed(0.0, mu_bkg, alpha, background)
    detector, errors = _with_errors(statistic, alpha_sigma, design)
    rows = Rows(**truth, false_alarm=false_alarm, trials=trials, **errors)
    check_probabilities("false_alarm", rows.arrays[3])
    check_range("trials", rows.arrays[4], 1, 1e30)
    per_unit = _THRESHOLDS_PER_UNIT * (-1 if statistic == "log_b01" else 1)

    def find(device: Device, *columns: Floats) -> list[Floats]:
        signal, mean, third, wanted, tries, *by_row = columns
        single = -np.expm1(np.log1p(-wanted) / tries)

        def rate(at: Index | slice, value: Floats) -> Floats:
            row = (x[at] for x in (signal, mean, third))
            return detector.rate(device, *row, value, *(x[at] for x in by_row))

        def keeps(at: Index, steps: Floats) -> Flags:
            return ~(rate(at, steps / per_unit) > single[at])

        z, unit = -ndtri(single), np.ones_like(single)
        if statistic == "excess":
            unit = np.sqrt(design.variance(mean + 1, third))
        elif statistic == "log_b01":
            unit = 1 + np.abs(z) / 2
        scale = unit * _THRESHOLDS_PER_UNIT
        value = first_true(keeps, z * scale, step=scale / 8, least=-1e15, most=1e15) / per_unit
        return [value, in_any_trial(rate(slice(None), value), tries)]

    return Threshold(*design.for_good_rows(find, rows, 2, device))
