"""Simulated surveys: counts drawn from true rates, and analysed in the same pass.

`mu_sig`, `mu_bkg` (in the on region) and `alpha` are each a number, a distribution such as
"powerlaw:1:1000:2.5", or an array. Arrays broadcast, and further rows go through them again.
A random `fraction` of the rows has its signal, and the others have none.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onoff_jax.engine.pipeline import Analysis
from onoff_jax.engine.result import Result
from onoff_jax.engine.rows import Floats, warn_of_bad_rows
from onoff_jax.errors import InputError
from onoff_jax.studies.survey_report import SurveyReport, summarize
from onoff_jax.studies.surveys import Columns, Rate, Survey

TRUTH = {
    "mu_sig": "the true signal, in counts in the on region",
    "mu_bkg": "the true background, in counts in the on region",
}
_MOST_IN_MEMORY = 10**8


@dataclass(frozen=True, eq=False)
class Simulation:
    """The truth of each row, beside its counts and their analysis."""

    mu_sig: Floats
    mu_bkg: Floats
    results: Result
    seed: int

    def report(self, *, statistic: str = "bayes_z", threshold: float = 5.0) -> SurveyReport:
        """Completeness, purity, bias and coverage, with detections as for `detection_rate`."""
        columns = self.results.columns() | {"mu_sig": self.mu_sig.ravel()}
        return summarize([columns], self.results.settings, statistic, threshold)


def simulate(
    mu_sig: Rate,
    mu_bkg: Rate,
    alpha: Rate,
    *,
    rows: int | None = None,
    fraction: float = 1.0,
    seed: int | None = None,
    hpd: float = 0.68,
    upper_limit: float = 0.99,
    prior: str = "jeffreys",
    alpha_sigma: float = 0.0,
    device: str = "auto",
) -> Simulation:
    """Draw and analyse a survey in memory. Without `rows` it has the shape of the arrays."""
    analysis = Analysis(hpd, upper_limit, prior, alpha_sigma, device=device)
    survey = Survey.of(mu_sig, mu_bkg, alpha, rows, fraction, seed)
    if survey.size > _MOST_IN_MEMORY:
        raise InputError(f"use run_simulation for more than {_MOST_IN_MEMORY:,} rows")
    flat = analyse_drawn(analysis, survey.draw(0, survey.size))
    columns: dict[str, Any] = {name: x.reshape(survey.shape) for name, x in flat.items()}
    warn_of_bad_rows(columns["status"])
    signal, background = (columns.pop(name) for name in TRUTH)
    settings = {"hpd": hpd, "upper_limit": upper_limit, "prior": prior, "alpha_sigma": alpha_sigma}
    return Simulation(signal, background, Result(**columns, settings=settings), survey.seed)


def analyse_drawn(analysis: Analysis, drawn: Columns) -> Columns:
    """The counts, the truth and the results, in the order of a result file."""
    measurement = {name: drawn[name] for name in ("n_on", "n_off", "alpha")}
    results = analysis(**measurement)
    results["status"] = np.where(drawn["status"], drawn["status"], results["status"])
    return measurement | {name: drawn[name] for name in TRUTH} | results
