"""One quick pass over a result file: find rows that cannot be right, and choose some to redo."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from onoff_jax.io.results.reader import Results
from onoff_jax.status import MAX_ALPHA, MAX_COUNT, MIN_ALPHA, MIN_CONTAINMENT, Status

INPUTS = ("n_on", "n_off", "alpha")
VALUES = ("log_b01", "bayes_z", "mode", "hpd_low", "hpd_high", "upper_limit", "excess", "li_ma")

_BLOCK_ROWS = 2**14
_MAX_BLOCKS = 2**11  # of a longer file, a random part is read, so that the wait is bounded


@dataclass
class Screening:
    rows: int = 0
    bad_rows: int = 0
    faults: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each kind of fault, its number of rows and the first of them."""
    sample: list[int] = field(default_factory=list)
    """Rows that claim a result for valid inputs."""


def screen(results: Results, sample_size: int, rng: np.random.Generator) -> Screening:
    """Look for faults that need no integral, and draw a sample of which up to half is extreme."""
    starts = np.arange(0, len(results), _BLOCK_ROWS)
    found = Screening()
    kept_rows, kept_ranks = np.empty(0, int), None
    for start in np.sort(rng.permutation(starts)[:_MAX_BLOCKS]).tolist():
        records = results.read(slice(start, start + _BLOCK_ROWS))
        faults, usable = _faults(records)
        found.rows += len(records)
        found.bad_rows += int(np.count_nonzero(records["status"]))
        for kind, mask in faults.items():
            if mask.any():
                count, first = found.faults.get(kind, (0, start + int(mask.argmax())))
                found.faults[kind] = count + int(mask.sum()), first

        rows = np.append(kept_rows, start + np.flatnonzero(usable))
        ranks = _ranks(records, rng).compress(usable, axis=1)
        if kept_ranks is not None:
            ranks = np.hstack([kept_ranks, ranks])
        chosen = _choose(ranks, sample_size)
        kept_rows, kept_ranks = rows[chosen], ranks[:, chosen]
    found.sample = kept_rows.tolist()
    return found


def inputs(columns: Collection[str]) -> list[str]:
    """The columns that make up the measurement."""
    first = ("n_on", "background") if "background" in columns else INPUTS
    return [*first, *(name for name in ("containment", "leakage") if name in columns)]


def _valid(row: dict[str, NDArray[np.float64]]) -> NDArray[np.bool_]:
    """The rows whose measurement is inside the domain."""
    ranges = {
        "alpha": (MIN_ALPHA, MAX_ALPHA),
        "containment": (MIN_CONTAINMENT, 1),
        "leakage": (0, 1),
    }
    valid = np.ones(len(row["n_on"]), bool)
    for name, values in row.items():
        least, most = ranges.get(name, (0, MAX_COUNT))
        valid &= (values >= least) & (values <= most)
    if "leakage" in row:
        with np.errstate(invalid="ignore"):
            valid &= row.get("containment", 1.0) > row["alpha"] * row["leakage"]
    return valid


def _faults(records: NDArray[np.void]) -> tuple[dict[str, NDArray[np.bool_]], NDArray[np.bool_]]:
    """The rows with each kind of fault, and those that can be recomputed."""
    names = records.dtype.names or ()
    row = {name: records[name] for name in inputs(names)}
    good = records["status"] == Status.GOOD
    valid = _valid(row)
    if "alpha_sigma" in names:
        valid &= (records["alpha_sigma"] >= 0) & (records["alpha_sigma"] <= 1)
    # A row with a valid measurement may still be refused for its exposure.
    owed = valid.copy()
    if "exposure" in names:
        owed &= np.isfinite(records["exposure"]) & (records["exposure"] > 0)
    values = np.array([records[name] for name in VALUES])
    # A count over no background is infinitely significant.
    certain = np.isin(VALUES, ("log_b01", "bayes_z", "li_ma"))[:, None] & np.isinf(values)
    finite = (np.isfinite(values) | (certain & (row.get("background", 1.0) == 0))).all(axis=0)
    low, mode, high = records["hpd_low"], records["mode"], records["hpd_high"]
    disordered = (low < 0) | (mode < low) | (high < mode) | (records["upper_limit"] <= 0)
    # A method that does not converge leaves the columns of the others.
    refused = ~good & (records["status"] != Status.NOT_CONVERGED)
    faults = {
        "a good status on bad inputs": good & ~valid,
        "a good status with a NaN or infinite value": good & valid & ~finite,
        "bounds that are out of order": good & disordered,
        "a bad status with values that are not NaN": refused & ~np.isnan(values).all(axis=0),
        "no result for valid inputs": ~good & owed,
    }
    return faults, good & valid & finite


def _ranks(records: NDArray[np.void], rng: np.random.Generator) -> NDArray[np.float64]:
    """Ways to order the rows, the most telling row lowest. The first is a lottery."""
    ranks = [rng.random(len(records))]
    names = "log_b01", *inputs(records.dtype.names or ())
    ranks += [sign * records[name] for name in names for sign in (1, -1)]
    ranks += [np.where(records[name] > 0, records[name], np.inf) for name in ("mode", "hpd_low")]
    return np.array(ranks)


def _choose(ranks: NDArray[np.float64], size: int) -> NDArray[np.intp]:
    """The first row of each extreme order, and then the lottery's winners."""
    if ranks.shape[1] <= size:
        return np.arange(ranks.shape[1])
    lottery = ranks[0].copy()
    lottery[ranks[1 : 1 + size // 2].argmin(axis=1)] = -1
    return np.sort(np.argpartition(lottery, size - 1)[:size])
