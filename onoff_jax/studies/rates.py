"""Exact error rates, by summing over both counts.

`mu_sig` and `mu_bkg` are the true signal and background in the on region. Arguments broadcast,
and a bad row gives NaN, as for `analyze`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri, xlog1py

from onoff_jax.engine import classical, ladders
from onoff_jax.engine.block import Block
from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.engine.runner import evaluate
from onoff_jax.errors import InputError
from onoff_jax.studies.counts import (
    Flags,
    Index,
    check_probabilities,
    first_true,
    for_good_rows,
    solve,
)
from onoff_jax.studies.sums import chance_of_reaching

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

    def __post_init__(self) -> None:
        if self.statistic not in STATISTICS:
            raise InputError(
                f"there is no statistic {self.statistic!r}: choose from {', '.join(STATISTICS)}"
            )
        ladders.Model(alpha_sigma=self.alpha_sigma)

    def __call__(self, device: Device, n_on: Floats, n_off: Floats, alpha: Floats) -> Floats:
        if self.statistic == "excess":
            return n_on - alpha * n_off
        block = Block(0, np.zeros(len(n_on), np.uint8), device)
        model = ladders.Model(alpha_sigma=self.alpha_sigma)
        measurement = model.measurement(block, [n_on, n_off, alpha])
        ladder = {"li_ma": ladders.LI_MA, "z_bi": classical.Z_BI}.get(self.statistic)
        (value,) = solve(device, ladder or ladders.LOG_BAYES_FACTOR, 1, *measurement)
        return value if ladder else -value

    def of_rows(self, n_on: Floats, n_off: Floats, alpha: Floats, device: str = "auto") -> Floats:
        """The score of any rows, through the engine. A bad row gives NaN without a warning."""

        def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
            good = block.status == 0
            outputs[0][good] = self(block.device, *(column[good] for column in columns))

        return evaluate(work, Rows(n_on=n_on, n_off=n_off, alpha=alpha), [0], device)[0][0]

    def score(self, threshold: Floats) -> Floats:
        """A threshold on the statistic, as one on the score."""
        if self.statistic == "bayes_z":
            return np.where(threshold > 0, -np.log(2) - log_ndtr(-threshold), -np.inf)
        return -threshold if self.statistic == "log_b01" else threshold

    def rate(
        self,
        device: Device,
        signal: Floats,
        background: Floats,
        alpha: Floats,
        threshold: Floats,
        *,
        rare: bool = True,
    ) -> Floats:
        """The chance of a detection, for valid rows. Without `rare`, only to 1e-18."""
        means = signal + background, background / alpha
        # The effective off measurement narrows with its counts, which can raise a significance.
        falls = not self.alpha_sigma
        return chance_of_reaching(
            device, self, self.score(threshold), *means, alpha, falls_with_off=falls, rare=rare
        )


def largest_mean(signal: Floats, background: Floats, alpha: Floats, *_: Floats) -> Floats:
    """The greater of the expected on and off counts."""
    return np.maximum(signal + background, background / alpha)


def in_any_trial(rate: Floats, trials: Floats | float) -> Floats:
    """1 − (1 − rate)^trials."""
    return np.asarray(-np.expm1(xlog1py(trials, -rate)))


def detection_rate(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike,
    alpha: ArrayLike,
    *,
    statistic: str = "bayes_z",
    threshold: ArrayLike = 5.0,
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """The chance that a statistic is at or above the threshold; for "log_b01", at or below it.

    With `mu_sig` = 0 this is the false-alarm rate. `alpha_sigma` is the error on alpha that the
    analysis allows for; the counts still follow `alpha` itself.
    """
    detector = Detector(statistic, alpha_sigma)
    rows = Rows(mu_sig=mu_sig, mu_bkg=mu_bkg, alpha=alpha, threshold=threshold)
    return for_good_rows(lambda *row: [detector.rate(*row)], rows, 1, device, largest_mean)[0]


def detection_threshold(
    mu_bkg: ArrayLike,
    alpha: ArrayLike,
    *,
    false_alarm: ArrayLike,
    trials: ArrayLike = 1,
    statistic: str = "bayes_z",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Threshold:
    """The loosest threshold, to three decimals, that keeps the chance of a false alarm as wanted.

    That is the chance of any detection in `trials` independent empty fields.
    """
    detector = Detector(statistic, alpha_sigma)
    rows = Rows(mu_sig=0.0, mu_bkg=mu_bkg, alpha=alpha, false_alarm=false_alarm, trials=trials)
    check_probabilities("false_alarm", rows.arrays[3])
    classical.check_range("trials", rows.arrays[4], 1, 1e30)
    per_unit = _THRESHOLDS_PER_UNIT * (-1 if statistic == "log_b01" else 1)

    def find(device: Device, *columns: Floats) -> list[Floats]:
        signal, background, ratio, wanted, tries = columns
        single = -np.expm1(np.log1p(-wanted) / tries)

        def rate(at: Index | slice, value: Floats) -> Floats:
            return detector.rate(device, signal[at], background[at], ratio[at], value)

        def keeps(at: Index, steps: Floats) -> Flags:
            return ~(rate(at, steps / per_unit) > single[at])

        z, unit = -ndtri(single), np.ones_like(single)
        if statistic == "excess":
            unit = np.sqrt((background + 1) * (1 + ratio))
        elif statistic == "log_b01":
            unit = 1 + np.abs(z) / 2
        scale = unit * _THRESHOLDS_PER_UNIT
        value = first_true(keeps, z * scale, step=scale / 8, least=-1e15, most=1e15) / per_unit
        return [value, in_any_trial(rate(slice(None), value), tries)]

    return Threshold(*for_good_rows(find, rows, 2, device, largest_mean))
