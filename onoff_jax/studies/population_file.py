"""The result file of `onoff population`: that of `onoff run`, with the population's columns."""

from dataclasses import dataclass, replace

from onoff_jax.batch import Job
from onoff_jax.io.block import Block
from onoff_jax.io.results_writer import Rows
from onoff_jax.studies.population import Population

_MEANINGS = {
    "probability": "the probability that the row shines, given the whole catalog",
    "p_value": "the chance of so many on counts without a signal (exact binomial test)",
    "selected": "1 if the row is claimed at the false-discovery rate in the settings",
}


@dataclass(frozen=True)
class _Whole:
    block: Block

    def read(self) -> Block:
        return self.block


def population_job(
    job: Job[Block], block: Block, population: Population, false_discovery_rate: float
) -> Job[Block]:
    """A catalog's job, for its rows in `block`, with what the population says of each."""
    chosen = population.select(false_discovery_rate).astype("uint8")
    added = zip(_MEANINGS, (population.probability, population.p_value, chosen), strict=True)
    columns = dict(added)

    def with_population(whole: Block) -> Rows:
        rows = job.function(whole)
        return Rows({**rows.columns, **columns}, rows.input)

    settings = {
        "signal_prior": population.signal_prior,
        "false_discovery_rate": false_discovery_rate,
    }
    attributes = {
        "kind": "population",
        "columns": job.attributes["columns"] | _MEANINGS,
        "population_log_b01": population.log_b01,
        "population_alpha_bias": population.alpha_bias,
        "population_fraction": float(population.fraction.quantile(0.5)),
    }
    return replace(
        job,
        pieces=lambda: [_Whole(block)],
        function=with_population,
        settings={**job.settings, **settings},
        attributes={**job.attributes, **attributes},
        rows=len(block),
        repeatable=False,
    )
