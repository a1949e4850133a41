"""Recheck a result file against the exact values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import Results, read_results
from onoff_jax.verification.posterior import SHAPE_OFFSETS
from onoff_jax.verification.rows import ExactRow
from onoff_jax.verification.screening import VALUES, inputs, screen

_RANDOM_GRID_POINTS = 3


@dataclass
class Verdict:
    """What a recheck found. Rows are numbered from 0."""

    rows: int
    screened: int
    bad_rows: int
    """Screened rows whose status says that they have no result."""
    skipped_columns: list[str]
    """Columns of numbers for which there is no check."""
    errors: dict[int, dict[str, float]] = field(default_factory=dict)
    """For each recomputed row, the error of each quantity as a fraction of its tolerance."""
    failures: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return bool(self.errors) and not self.failures and not self.unchecked

    def worst(self) -> dict[str, tuple[float, int]]:
        """Each quantity's largest error, and its row."""
        found: dict[str, tuple[float, int]] = {}
        for row, errors in self.errors.items():
            for name, error in errors.items():
                found[name] = max(found.get(name, (error, row)), (error, row))
        return found


def verify_results(
    path: str | Path,
    *,
    rows: int = 40,
    seed: int = 0,
    progress: Callable[[list[int]], Iterable[int]] = iter,
) -> Verdict:
    """Screen a result file for impossible rows, and recompute a sample of `rows` with mpmath."""
    if rows < 1 or seed < 0:
        raise InputError("Ask for at least 1 row, with a seed of 0 or more.")
    results = read_results(path)
    settings = _settings(results)
    rng = np.random.default_rng(seed)
    screening = screen(results, rows, rng)
    measured = inputs(results.columns)
    known = {*measured, *VALUES, "name", "alpha_sigma", "exposure", "status"}
    verdict = Verdict(
        len(results),
        screening.rows,
        screening.bad_rows,
        [name for name in results.columns if name not in known],
    )
    for kind, (count, first) in screening.faults.items():
        others = f" and {count - 1:,} more" if count > 1 else ""
        verdict.failures.append(f"row {first}{others}: {kind}")
    if not screening.sample:
        verdict.unchecked.append("no row has a result to recompute")

    for row in progress(screening.sample):
        (record,) = results.read([row])
        given: dict[str, Any] = {name: float(record[name]) for name in measured}
        label = f"row {row} ({', '.join(f'{name} {x:.12g}' for name, x in given.items())})"
        if "alpha_sigma" in results:
            settings["alpha_sigma"] = float(record["alpha_sigma"])
        try:
            exact = ExactRow(**given, **settings)
            errors = exact.errors({name: record[name] for name in VALUES})
            faults = [
                f"{name} is {record[name]:.12g} but should be {exact[name]:.12g}"
                for name in VALUES
                if errors[name] > 1
            ]
            if grid := results.grid:
                signal, logpdf = grid.signal[row], grid.logpdf[row]
                if fault := _grid_fault(signal, logpdf):
                    faults.append(fault)
                else:
                    errors["grid"], point = _grid_error(exact, signal, logpdf, rng)
                    if errors["grid"] > 1:
                        faults.append(
                            f"the grid's log density at {signal[point]:.12g} is "
                            f"{logpdf[point]:.12g} but should be "
                            f"{exact.posterior.logpdf(signal[point]):.12g}"
                        )
        except ArithmeticError as error:
            verdict.unchecked.append(f"{label}: {error}")
        else:
            verdict.errors[row] = errors
            verdict.failures += [f"{label}: {fault}" for fault in faults]
    return verdict


def _settings(results: Results) -> dict[str, Any]:
    """The keywords of ExactRow with which the file was made."""
    stored = results.settings
    missing = [
        name for name in (*inputs(results.columns), *VALUES, "status") if name not in results
    ]
    missing += [f"{name} level" for name in ("hpd", "upper_limit") if name not in stored]
    if missing:
        raise InputError(
            f"{results.path} has no {missing[0]}; give a result file made by `onoff run`."
        )
    prior = stored.get("prior", "jeffreys")
    if prior not in SHAPE_OFFSETS:
        raise InputError(f"{results.path} uses the unknown prior {prior!r}; upgrade onoff-jax.")
    return {
        "hpd": stored["hpd"],
        "upper_limit": stored["upper_limit"],
        "prior": prior,
        "alpha_sigma": stored.get("alpha_sigma") or 0.0,
    }


def _grid_fault(signal: NDArray[np.float64], logpdf: NDArray[np.float64]) -> str | None:
    """The promise about grids that this one breaks, if any."""
    if not np.isfinite(np.stack([signal, logpdf])).all():
        return "the grid is not finite"
    if not (np.diff(signal) > 0).all():
        return "the grid does not increase"
    with np.errstate(over="ignore"):
        mass = float(np.trapezoid(np.exp(logpdf), signal))
    if len(signal) >= 256 and abs(mass - 1) > 1e-3:
        return f"the grid integrates to {mass:.6g}"
    return None


def _grid_error(
    exact: ExactRow,
    signal: NDArray[np.float64],
    logpdf: NDArray[np.float64],
    rng: np.random.Generator,
) -> tuple[float, int]:
    """The largest error at a grid's ends, its peak and some random points, and where it is."""
    # No accuracy is promised just above 0.
    promised = (signal <= 0) | (signal >= 1e-8 * exact.posterior.width)
    points = {int(promised.argmax()), int(np.where(promised, logpdf, -np.inf).argmax())}
    points |= {len(signal) - 1, *rng.permutation(np.flatnonzero(promised))[:_RANDOM_GRID_POINTS]}
    return max((exact.logpdf_error(signal[i], logpdf[i]), i) for i in points)
