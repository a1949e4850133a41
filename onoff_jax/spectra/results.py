"""The fits of a sample, held as the columns of a result file: one row for each source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.batch.tally import Tally
from onoff_jax.errors import InputError
from onoff_jax.io.atomic import atomic_write, check_output
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results.text import as_text
from onoff_jax.io.results_writer import Rows, write_results
from onoff_jax.spectra.comparison import UNDECIDED, Comparison, weigh
from onoff_jax.status import Status

Floats = NDArray[np.float64]

_MEANINGS = {
    "log_z": "ln Z, for the likelihood exp(−statistic / 2)",
    "error": "the standard error of ln Z",
    "statistic": "WSTAT, or the Poisson deviance, at the best fit",
    "p_value": "the simulated goodness of fit of the cumulative counts",
    "status": "0 if the fit converged",
    "probability": "the model's probability, if all were equally likely beforehand",
}


@dataclass(frozen=True)
class Fit:
    """One model on one source. Unless it converged, every number is NaN."""

    log_z: float
    error: float
    statistic: float
    """WSTAT, or the Poisson deviance, at the best fit."""
    p_value: float
    status: Status
    best: dict[str, float]
    """The parameters of the largest likelihood that the priors allow."""
    samples: dict[str, Floats]
    """Equally weighted posterior samples of each parameter, and of any fluxes."""

    @property
    def converged(self) -> bool:
        return self.status == Status.GOOD

    def interval(self, name: str, level: float = 0.68) -> tuple[float, float]:
        """The central credible interval of a parameter."""
        if not 0 < level < 1:
            raise InputError(f"The level is {level}; give a probability, such as 0.68.")
        low, high = np.quantile(self.samples[name], [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)


def as_columns(names: Sequence[str], fits: Mapping[str, Sequence[Fit]]) -> dict[str, NDArray[Any]]:
    """The result file's columns for each model's fits."""

    def gather(field: str) -> NDArray[Any]:
        return np.array([[getattr(fit, field) for fit in found] for found in fits.values()]).T

    fields = {field: gather(field) for field in ("log_z", "error", "statistic", "p_value")}
    odds = weigh(fields["log_z"], fields["error"])
    fields |= {"probability": odds.probability, "status": gather("status").astype(np.uint8)}
    status = fields["status"].max(axis=1)
    verdict = np.array([model.encode() for model in (*fits, UNDECIDED)])[odds.best]
    columns = {"name": np.array([name.encode(errors="replace") for name in names])}
    columns["best_model"] = verdict
    for j, (model, found) in enumerate(fits.items()):
        columns |= {f"{model}.{field}": values[:, j] for field, values in fields.items()}
        for name in found[0].best:
            columns[f"{model}.best.{name}"] = np.array([fit.best[name] for fit in found])
        for name in found[0].samples:
            columns[f"samples/{model}/{name}"] = np.stack([fit.samples[name] for fit in found])
    return columns | {"status": status}


def meanings(parameters: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """What each column holds, given each model's parameters."""
    found = {"name": "the source's name", "best_model": f"the leading model, or {UNDECIDED}"}
    for model, names in parameters.items():
        found |= {f"{model}.{field}": text for field, text in _MEANINGS.items()}
        found |= {f"{model}.best.{name}": f"{name} at the largest likelihood" for name in names}
    return found | {"status": "0 if every model's fit converged"}


@dataclass(frozen=True, eq=False, repr=False)
class SampleFit:
    """Every model on every source. The arrays are sources × models."""

    columns: Mapping[str, Any]
    """As in the result file."""
    attributes: Mapping[str, Any]

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self.attributes["settings"]["models"])

    @property
    def names(self) -> NDArray[np.str_]:
        return as_text(self.columns["name"])

    @property
    def log_z(self) -> Floats:
        return self._table("log_z")

    @property
    def error(self) -> Floats:
        return self._table("error")

    @property
    def statistic(self) -> Floats:
        return self._table("statistic")

    @property
    def p_value(self) -> Floats:
        return self._table("p_value")

    @property
    def probability(self) -> Floats:
        return self._table("probability")

    @property
    def status(self) -> NDArray[np.uint8]:
        return self._table("status")

    def __len__(self) -> int:
        return len(self.columns["name"])

    def __repr__(self) -> str:
        return f"<SampleFit of {', '.join(self.models)} on {len(self):,} sources>"

    def fit(self, model: str, source: int | str = 0) -> Fit:
        """One model's fit to the source with this name or index."""
        row = self._row(source)
        log_z, error, statistic, p_value, status = (
            self.columns[f"{self._known(model)}.{field}"][row].item()
            for field in ("log_z", "error", "statistic", "p_value", "status")
        )
        best = {name: float(item[row]) for name, item in self._under(f"{model}.best.").items()}
        samples = {name: item[row] for name, item in self._under(f"samples/{model}/").items()}
        return Fit(log_z, error, statistic, p_value, Status(status), best, samples)

    def samples(self, model: str) -> dict[str, Floats]:
        """One model's posterior samples of each parameter, sources × samples."""
        arrays = self._under(f"samples/{self._known(model)}/")
        return {name: np.asarray(array) for name, array in arrays.items()}

    def compare(
        self, source: int | str | None = None, *, prior: ArrayLike | None = None
    ) -> Comparison:
        """The models on the whole sample, or on one source. `prior` has a weight for each."""
        rows = slice(None) if source is None else [self._row(source)]
        return Comparison.of(
            self.models, self.names[rows], self.log_z[rows], self.error[rows], prior
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the result file that `onoff fit` would."""
        columns = {name: np.asarray(values) for name, values in self.columns.items()}
        attributes = {**self.attributes, "tally": Tally.of(columns).to_json()}
        inputs = self.attributes.get("inputs", {}).get("files", ())
        check_output(path, overwrite=overwrite, inputs=inputs)
        with atomic_write(path, overwrite=overwrite) as stream:
            write_results(stream, Rows(columns), attributes)

    def _table(self, field: str) -> NDArray[Any]:
        return np.stack([self.columns[f"{model}.{field}"] for model in self.models], axis=1)

    def _under(self, prefix: str) -> dict[str, Any]:
        items = self.columns.items()
        return {key.removeprefix(prefix): item for key, item in items if key.startswith(prefix)}

    def _known(self, model: str) -> str:
        if model not in self.models:
            raise InputError(f"There is no model {model!r}; choose from {', '.join(self.models)}.")
        return model

    def _row(self, source: int | str) -> int:
        if not isinstance(source, str):
            return source
        rows = np.flatnonzero(self.names == source)
        if len(rows) != 1:
            raise InputError(f"{len(rows)} sources are named {source!r}; give its index.")
        return int(rows[0])


def read_fits(path: str | Path) -> SampleFit:
    """Open a result file of `onoff fit`. The samples stay on disk until they are used."""
    file = read_results(path)
    if file.kind != "fit":
        raise InputError(f"{path} holds no spectral fits; give a result file of `onoff fit`.")
    records = file.read()
    return SampleFit({name: records[name] for name in file.columns} | file.arrays, file.attrs)
