"""The whole analysis of a catalog, as a function from rows to named columns."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine import devices
from onoff_jax.engine.chunks import Columns
from onoff_jax.engine.grids import evaluate_grid
from onoff_jax.engine.result import Result
from onoff_jax.engine.rows import Rows, check_option
from onoff_jax.engine.runner import evaluate
from onoff_jax.errors import InputError
from onoff_jax.kernels.declaration import Output, Statistic
from onoff_jax.kernels.measurements import ON_OFF, given_only, kind_of, measurement
from onoff_jax.kernels.measurements.kind import Kind
from onoff_jax.kernels.statistics import posterior
from onoff_jax.kernels.statistics.inputs import ALPHA_SIGMA
from onoff_jax.kernels.statistics.methods import ANALYSIS, METHODS
from onoff_jax.status import MIN_LEVEL, Status


@dataclass(frozen=True)
class Analysis:
    """Settings, checked once; calling them analyses rows without warning of the bad ones."""

    hpd: float = 0.68
    upper_limit: float = 0.99
    prior: str = "jeffreys"
    alpha_sigma: float = 0.0
    grid: int | None = None
    methods: Sequence[str] = ()
    device: str = "auto"

    def __post_init__(self) -> None:
        check_option(posterior.HPD, self.hpd)
        check_option(posterior.UPPER_LIMIT, self.upper_limit)
        check_option(ALPHA_SIGMA, self.alpha_sigma)
        posterior.shape_offset(self.prior)
        if self.grid is not None:
            posterior.check_points(self.grid, "the grid's points")
        least = (1 + MIN_LEVEL) / 2
        for name in self._methods():
            if self.upper_limit < least and METHODS[name].options(self.upper_limit):
                raise InputError(f"give upper_limit as {least} or more with the method {name}")

    def _methods(self) -> list[str]:
        if isinstance(self.methods, str) and self.methods:
            raise InputError(f"give the methods as a list of names, such as [{self.methods!r}]")
        names = [each for name in self.methods for each in (METHODS if name == "all" else [name])]
        if unknown := [name for name in names if name not in METHODS]:
            known = ", ".join(METHODS)
            raise InputError(f"there is no method {unknown[0]!r}: choose from {known}, all")
        return list(dict.fromkeys(names))

    def _statistics(self, kind: Kind) -> list[Statistic]:
        added = (METHODS[name].statistic for name in self._methods())
        return [kind.version(statistic) for statistic in (*ANALYSIS, *added)]

    def _outputs(self, kind: Kind) -> list[Output]:
        return [output for statistic in self._statistics(kind) for output in statistic.outputs]

    def _options(self) -> dict[str, float]:
        options = {
            "hpd": self.hpd,
            "upper_limit": self.upper_limit,
            "alpha_sigma": self.alpha_sigma,
        }
        for name in self._methods():
            options |= METHODS[name].options(self.upper_limit)
        return options | {"shape_offset": posterior.shape_offset(self.prior)}

    def __call__(
        self,
        n_on: ArrayLike,
        n_off: ArrayLike | None = None,
        alpha: ArrayLike | None = None,
        **others: ArrayLike | None,
    ) -> Columns:
        """The result columns in order, then the grids.

        `others` are `background`, `containment` and `leakage`, or replace settings row by row.
        """
        return self.run(measurement(n_on, n_off, alpha) | given_only(others))

    def run(
        self, given: dict[str, ArrayLike], *, first: Sequence[Statistic] = (), keep: bool = False
    ) -> Columns:
        """The same, after some statistics that make the measurement, or keeping a copy of it."""
        options = {name: value for name, value in self._options().items() if name not in given}
        rows, targets = Rows(**given, **options), devices.find(self.device)
        kept, kind = list(given) if keep else [], ON_OFF if first else kind_of(given | options)
        columns = evaluate([*first, *self._statistics(kind)], rows, targets, kept)
        if self.grid:
            # A grid is far wider than the other columns, so its chunks have fewer rows.
            made = {x.name: columns[x.name] for statistic in first for x in statistic.outputs}
            grids = evaluate_grid(kind.grid(self.grid), Rows(**rows.given | made), targets)
            columns["status"] = np.asarray(np.maximum(columns["status"], grids.pop("status")))
            columns |= grids
        # A bad option makes a bad row of every column, not only of those that use it.
        if given.keys() & {"alpha_sigma", "containment", "leakage"}:
            bad = (columns["status"] != Status.GOOD) & (columns["status"] != Status.NOT_CONVERGED)
            for output in self._outputs(kind):
                columns[output.name][bad] = np.nan
        return columns

    def result(self, columns: Columns) -> Result:
        """The measurement and its results, as `analyze` returns them."""
        names = "hpd", "upper_limit", "prior", "alpha_sigma"
        settings = {name: getattr(self, name) for name in names}
        if "alpha_sigma" in columns:
            settings["alpha_sigma"] = "by row"
        return Result(columns, settings)

    def settings(self) -> dict[str, Any]:
        """What determines the result, ready for JSON."""
        settings = asdict(self) | {"methods": self._methods()}
        del settings["device"]
        return settings

    def meanings(
        self, *, error_by_row: bool = False, inputs: Collection[str] = ("n_off", "alpha")
    ) -> dict[str, str]:
        """Each column in words, for a measurement with these `inputs`."""
        outputs = self._outputs(kind_of(dict.fromkeys(inputs)))
        whole = "containment" in inputs or "leakage" in inputs
        share = "containment - alpha leakage" if "leakage" in inputs else "containment"
        uncertain = error_by_row or self.alpha_sigma
        words = self._options() | {
            "hpd_percent": f"{100 * self.hpd:.10g}",
            "limit_percent": f"{100 * self.upper_limit:.10g}",
            "prior": self.prior.replace("jeffreys", "Jeffreys"),
            "signal_counts": "the source's whole counts" if whole else "counts in the on region",
            "over_share": f", divided by {share}" if whole else "",
            "with_error": "; with alpha_sigma" if uncertain else "",
            "without_error": "; without alpha_sigma" if uncertain else "",
        }
        meanings = {output.name: output.meaning.format_map(words) for output in outputs}
        return meanings | {"status": "0 for a good row; otherwise why values of it are NaN"}

    def signal_columns(self) -> tuple[str, ...]:
        """The columns that are measured in signal counts."""
        return tuple(output.name for output in self._outputs(ON_OFF) if output.in_counts)
