"""Run a function over pieces of rows into a result file: streamed, resumable, sharded, on Dask."""

from onoff_jax.batch.catalogs import catalog_job, run_catalog
from onoff_jax.batch.job import Job, Outcome, RunError
from onoff_jax.batch.runner import run_job
from onoff_jax.batch.shards import Shard, merge_shards

__all__ = [
    "Job",
    "Outcome",
    "RunError",
    "Shard",
    "catalog_job",
    "merge_shards",
    "run_catalog",
    "run_job",
]
