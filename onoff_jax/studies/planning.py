"""Planning an experiment, after Bityukov & Krasnikov (2003), and the time that it needs.

`mu_sig` and `mu_bkg` are counts in unit time. Arguments broadcast, as for `analyze`.

With `uncertain`, each hypothesis's mean μ is an estimate, smeared by Gamma(μ + 1). `systematic` is
a relative error k on the background: the mean's gamma law gains the variance (k μb)², which no
time averages away.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats, Rows, check_range
from onoff_jax.kernels.posterior.shape import KNOWN
from onoff_jax.status import MAX_COUNT
from onoff_jax.studies.counts import (
    Flags,
    Index,
    check_probabilities,
    first_true,
    for_good_rows,
    tails,
)
from onoff_jax.studies.designs import designed
from onoff_jax.studies.rates import Detector
from onoff_jax.studies.times import in_one_unit, with_unit

_FEWEST_COUNTS = 1e-12


class Decision(NamedTuple):
    """A figure of merit for the test that claims a signal above `n0` counts, and its errors."""

    value: Floats
    n0: Floats
    miss: Floats
    false_alarm: Floats


class _Experiment(NamedTuple):
    """Expected counts, and how well they are known."""

    device: Device
    signal: Floats
    background: Floats
    systematic: Floats
    uncertain: bool

    def errors(self, n0: Floats, rows: Index | slice = slice(None)) -> tuple[Floats, Floats]:
        """The chances of a miss and of a false alarm."""
        background = self.background[rows]
        mean = np.stack([self.signal[rows] + background, background]) + self.uncertain
        variance = self.uncertain * mean + (self.systematic[rows] * background) ** 2
        below, above = tails(self.device, n0, mean, np.fmin(mean**2 / variance, KNOWN))
        return below[0], above[1]

    def crossing(self) -> Floats:
        """n0 = ⌊μs / ln(1 + μs/μb)⌋, above which a signal is the likelier hypothesis."""
        growth = np.log1p(self.signal / self.background)
        return np.floor(np.where(growth > 0, self.signal / growth, self.background))

    def equal_probability(self) -> list[Floats]:
        n0 = self.crossing()
        miss, false_alarm = self.errors(n0)
        wrong = (miss + false_alarm) / 2
        return [np.maximum(1 - wrong / (1 - wrong), 0.0), n0, miss, false_alarm]

    def equal_tails(self) -> list[Floats]:
        # Where both errors underflow, the tails meet at the crossing.
        def past(rows: Index, n0: Floats) -> Flags:
            miss, false_alarm = self.errors(n0, rows)
            return np.where(miss + false_alarm > 0, miss >= false_alarm, n0 >= crossing[rows])

        crossing = self.crossing()
        upper = first_true(past, crossing)
        lower = np.maximum(upper - 1, 0)
        gaps = [np.abs(np.subtract(*self.errors(n0))) for n0 in (lower, upper)]
        n0 = np.where(gaps[0] < gaps[1], lower, upper)
        miss, false_alarm = self.errors(n0)
        return [1 - (miss + false_alarm) / 2, n0, miss, false_alarm]


def _decide(
    test: Callable[[_Experiment], list[Floats]], rows: Rows, uncertain: bool, device: str
) -> Decision:
    check_range("time", rows.arrays[3], 0, 1e300)
    check_range("systematic", rows.arrays[4], 0, 1)

    def find(device: Device, *columns: Floats) -> list[Floats]:
        signal, background, _, time, error = columns
        return test(_Experiment(device, signal * time, background * time, error, bool(uncertain)))

    return Decision(*for_good_rows(find, rows, 4, device, lambda s, b, _, t, k: b * t, 2**15))


def distinguishability(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike,
    *,
    uncertain: bool = False,
    time: ArrayLike = 1.0,
    systematic: ArrayLike = 0.0,
    device: str = "auto",
) -> Decision:
    """1 − κ/(1 − κ) under the equal-probability test, where κ is the mean of its two errors."""
    _, mu_sig, mu_bkg, time = in_one_unit(mu_sig, mu_bkg, time)
    rows = Rows(mu_sig=mu_sig, mu_bkg=mu_bkg, alpha=1.0, time=time, systematic=systematic)
    return _decide(_Experiment.equal_probability, rows, uncertain, device)


def correct_decision(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike,
    *,
    uncertain: bool = False,
    time: ArrayLike = 1.0,
    systematic: ArrayLike = 0.0,
    device: str = "auto",
) -> Decision:
    """The probability 1 − κ of deciding rightly, at the n0 whose two errors are most alike."""
    _, mu_sig, mu_bkg, time = in_one_unit(mu_sig, mu_bkg, time)
    rows = Rows(mu_sig=mu_sig, mu_bkg=mu_bkg, alpha=1.0, time=time, systematic=systematic)
    return _decide(_Experiment.equal_tails, rows, uncertain, device)


def time_to_distinguish(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike,
    *,
    wanted: ArrayLike = 0.95,
    uncertain: bool = False,
    systematic: ArrayLike = 0.0,
    device: str = "auto",
) -> Floats:
    """The time at which the distinguishability reaches `wanted`; inf if not within 1e10 counts."""
    unit, mu_sig, mu_bkg = in_one_unit(mu_sig, mu_bkg)
    rows = Rows(mu_sig=mu_sig, mu_bkg=mu_bkg, alpha=1.0, wanted=wanted, systematic=systematic)
    check_probabilities("wanted", rows.arrays[3])
    check_range("systematic", rows.arrays[4], 0, 1)

    def find(device: Device, *columns: Floats) -> list[Floats]:
        signal, background, _, goal, error = columns

        def enough(at: Index, time: Floats) -> Flags:
            counts = signal[at] * time, background[at] * time
            experiment = _Experiment(device, *counts, error[at], bool(uncertain))
            return experiment.equal_probability()[0] >= goal[at]

        return [_time_needed(enough, signal, 4 * background, signal + background, 1e-12)]

    return with_unit(for_good_rows(find, rows, 1, device)[0], unit)


def time_to_detect(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    chance: ArrayLike = 0.5,
    statistic: str = "bayes_z",
    threshold: ArrayLike = 5.0,
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Floats:
    """The on time at which `detection_rate` reaches `chance`; inf if not within 1e10 counts.

    The off time is that over alpha, and the result is good to 1e-6. It is also inf if, with
    `alpha_sigma`, the expected counts never reach the threshold. A known `background` is in unit
    time too.
    """
    design, truth = designed(mu_sig, mu_bkg, alpha, background)
    unit, truth["mu_sig"], truth["mu_bkg"] = in_one_unit(mu_sig, truth["mu_bkg"])
    if design.known:
        truth["background"] = in_one_unit(mu_sig, truth["background"])[2]
    detector = Detector(statistic, alpha_sigma, design)
    rows = Rows(**truth, chance=chance, threshold=threshold)
    check_probabilities("chance", rows.arrays[3])

    def find(device: Device, *columns: Floats) -> list[Floats]:
        signal, rate, third, goal, cut = columns
        fastest = design.largest_mean(*columns)

        def after(at: Index | slice, time: Floats) -> tuple[Floats, Floats, Floats]:
            return signal[at] * time, rate[at] * time, third[at] * (time if design.known else 1)

        def enough(at: Index, time: Floats) -> Flags:
            return detector.rate(device, *after(at, time), cut[at], rare=False) >= goal[at]

        # An error on alpha caps the significance. Near the cap a search would sum over billions.
        typical = design.typical(*after(slice(None), MAX_COUNT / fastest))
        hopeless = bool(alpha_sigma) & ~(detector(device, *typical) > detector.score(cut))
        z = np.clip(np.abs(cut) + ndtri(goal), 1, 10)
        variance = z**2 * (design.variance(rate, third) + signal / 2)
        hope = np.where(hopeless, 0.0, signal)
        return [_time_needed(enough, hope, variance, fastest, 1e-6)]

    return with_unit(for_good_rows(find, rows, 1, device, checked=design.checked)[0], unit)


def _time_needed(
    enough: Callable[[Index, Floats], Flags],
    signal: Floats,
    variance: Floats,
    fastest: Floats,
    precision: float,
) -> Floats:
    """Search in ln t, from where the signal equals the root of the variance."""
    time = np.full(len(signal), np.inf)
    rows = np.flatnonzero(signal > 0)
    guess = np.log(variance + signal)[rows] - 2 * np.log(signal[rows])
    least, most = (
        np.floor((np.log(counts) - np.log(fastest[rows])) / precision)
        for counts in (_FEWEST_COUNTS, MAX_COUNT)
    )
    steps = first_true(
        lambda at, steps: enough(rows[at], np.exp(steps * precision)),
        guess / precision,
        step=0.25 / precision,
        least=least,
        most=most,
    )
    time[rows] = np.select([steps > most, steps > least], [np.inf, np.exp(steps * precision)], 0)
    return time
