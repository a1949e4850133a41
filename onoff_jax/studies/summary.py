"""A result file at a glance, from one pass in flat memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import Results


@dataclass(frozen=True)
class Summary:
    """What `onoff show` says."""

    good: int
    bad: dict[int, int]
    """How many rows have each non-zero status."""
    detections: int
    """Rows whose `bayes_z` reaches the threshold."""
    top_index: NDArray[np.int64]
    top: NDArray[np.void]
    """The good rows of least ln B01, the most significant first."""


def summarize(results: Results, *, top: int = 10, threshold: float = 5.0) -> Summary:
    """Count the rows by status and find the most significant."""
    if "log_b01" not in results or "bayes_z" not in results:
        raise InputError(
            f"{results.path} holds a {results.kind}, and no on/off results; "
            "give a file from `onoff run`."
        )
    counts = np.zeros(256, np.int64)
    index, best = np.empty(0, np.int64), results.read(slice(0))
    start = detections = 0
    for records in results.blocks():
        status, log_b01 = records["status"].copy(), records["log_b01"]
        counts += np.bincount(status, minlength=256)
        detections += int(np.count_nonzero(records["bayes_z"] >= threshold))
        bar = best["log_b01"].max(initial=-np.inf) if len(best) == top else np.inf
        rivals = np.flatnonzero((status == 0) & (log_b01 < bar))
        index = np.concatenate([index, start + rivals])
        best = np.concatenate([best, records[rivals]])
        keep = np.argsort(best["log_b01"], kind="stable")[:top]
        index, best = index[keep], best[keep]
        start += len(records)
    bad = {code: int(count) for code, count in enumerate(counts) if code and count}
    return Summary(int(counts[0]), bad, detections, index, best)


def after_trials(z: ArrayLike, trials: float) -> NDArray[np.float64]:
    """The significance of the best of `trials` independent rows, if its own is `z`.

    With the one-sided Gaussian tail p = Φ(−z), the chance that background alone gives such a
    row is 1 − (1 − p)^trials (Šidák). Where that is above a half, the result is 0.
    """
    from scipy.special import log_ndtr, ndtri_exp

    z = np.asarray(z, np.float64)
    # p underflows from 38 sigma. Long before, trials × p is the chance to the last bit.
    log_rare = np.log(trials) + log_ndtr(-z)
    with np.errstate(divide="ignore"):
        log_chance = np.where(log_rare < -40, log_rare, np.log(-np.expm1(trials * log_ndtr(z))))
    return np.asarray(np.maximum(-ndtri_exp(log_chance), 0.0) + 0.0)
