"""How well an analysis did on a simulated survey, with the Monte Carlo error of every figure."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError
from onoff_jax.studies.hypotheses import proportion
from onoff_jax.studies.rates import Detector
from onoff_jax.studies.tables import aligned

_PER_DECADE, _FIRST_DECADE, _BINS = 5, -6, 82
"""Bin 0 holds the empty fields, and the others the sources by their signal."""
_SUMS = 7


class Estimate(NamedTuple):
    """A value and its standard error. Both are NaN where there are too few rows."""

    value: Floats
    error: Floats

    def __str__(self) -> str:
        if np.ndim(self.value):
            return repr(self)
        if not self.error > 0:
            return "-" if np.isnan(self.value) else f"{self.value:.3g}"
        decimals = max(1 - math.floor(math.log10(self.error)), 0)
        return f"{self.value:.{decimals}f} ± {self.error:.{decimals}f}"


class Performance(NamedTuple):
    """What became of a group of rows."""

    rows: Floats
    signal: Floats
    """The mean true signal."""
    detected: Estimate
    bias: Estimate
    """The mean of the mode less the true signal."""
    interval: Estimate
    """The part of the HPD intervals that hold the true signal."""
    upper_limit: Estimate
    """The part of the upper limits that are not below it."""

    @classmethod
    def of(cls, sums: Floats) -> "Performance":
        rows, signal, detected, offset, square, inside, below = sums
        with np.errstate(invalid="ignore", divide="ignore"):
            mean, bias = signal / rows, offset / rows
            error = np.sqrt(np.maximum(square / rows - bias**2, 0) / (rows - 1))
        hits, interval, limit = (Estimate(*proportion(k, rows)) for k in (detected, inside, below))
        return cls(rows, mean, hits, Estimate(bias, error), interval, limit)


@dataclass(frozen=True, eq=False)
class SurveyReport:
    """The performance on all good rows, and on groups of them."""

    all: Performance
    empty: Performance
    sources: Performance
    detections: Performance
    by_signal: Performance
    """Arrays, for the sources in bins of a fifth of a decade."""
    purity: Estimate
    """The part of the detections that are sources."""
    rule: str
    """What counts as a detection."""
    settings: Mapping[str, Any]

    @property
    def completeness(self) -> Estimate:
        """The part of the sources that are detected."""
        return self.sources.detected

    def __repr__(self) -> str:
        hpd, limit = (f"{100 * self.settings[key]:.10g}%" for key in ("hpd", "upper_limit"))
        groups = {
            "all": self.all,
            "empty fields": self.empty,
            "sources": self.sources,
            "detections": self.detections,
        }
        head = "", "rows", "detected", "bias of mode", f"{hpd} HPD covers", f"{limit} limit covers"
        lines = [(name, f"{of.rows:,.0f}", *map(str, of[2:])) for name, of in groups.items()]
        lines[-1] = (*lines[-1][:2], "", *lines[-1][3:])
        verdict = f"{self.rule}: completeness {self.completeness}, purity {self.purity}"
        return f"{verdict}\n{aligned([head, *lines])}"


def check_rule(statistic: str, threshold: float) -> None:
    Detector(statistic)
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise InputError(f"give threshold as a number, such as 5, not {threshold!r}")


def summarize(
    blocks: Iterable[Any], settings: Mapping[str, Any], statistic: str, threshold: float
) -> SurveyReport:
    """The report on blocks of rows, each of which gives its columns by name."""
    check_rule(statistic, threshold)
    sums = np.zeros((_SUMS, 2, _BINS))
    for block in blocks:
        sums += _sums(block, _detected(block, statistic, threshold, settings["alpha_sigma"]))
    by_signal, found = sums.sum(axis=1), sums[:, 1].sum(axis=1)
    sources = by_signal[:, 1:]
    groups = by_signal.sum(axis=1), by_signal[:, 0], sources.sum(axis=1), found
    every, empty, shining, detections = map(Performance.of, groups)
    bins = Performance.of(sources[:, sources[0] > 0])
    purity = Estimate(*proportion(sums[0, 1, 1:].sum(), found[0]))
    rule = f"{statistic} {'<=' if statistic == 'log_b01' else '>='} {threshold:g}"
    return SurveyReport(every, empty, shining, detections, bins, purity, rule, settings)


def _detected(
    block: Any, statistic: str, threshold: float, alpha_sigma: float
) -> NDArray[np.bool_]:
    # The stored li_ma takes alpha as exact, and z_bi may not be stored at all.
    if statistic == "z_bi" or (statistic == "li_ma" and alpha_sigma):
        score = Detector(statistic, alpha_sigma).of_rows(
            block["n_on"], block["n_off"], block["alpha"]
        )
    else:
        score = block[statistic]
    return np.asarray(score <= threshold if statistic == "log_b01" else score >= threshold)


def _sums(block: Any, detected: NDArray[np.bool_]) -> Floats:
    """The terms of a `Performance`, summed over the missed and the detected rows in each bin."""
    signal = np.ascontiguousarray(block["mu_sig"])
    cell, good = detected * _BINS, block["status"] == 0
    shining = np.flatnonzero(good & (signal > 0))
    place = np.floor((np.log10(signal[shining]) - _FIRST_DECADE) * _PER_DECADE)
    cell[shining] += 1 + np.clip(place, 0, _BINS - 2).astype(int)
    cell[~good] = 2 * _BINS
    offset = block["mode"] - signal
    inside = (block["hpd_low"] <= signal) & (signal <= block["hpd_high"])
    terms = None, signal, detected, offset, offset**2, inside, signal <= block["upper_limit"]
    sums = [np.bincount(cell, term, 2 * _BINS + 1)[:-1] for term in terms]
    return np.array(sums, np.float64).reshape(_SUMS, 2, _BINS)
