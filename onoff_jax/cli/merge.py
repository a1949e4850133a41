"""`onoff merge`: the shards of a job array as one result file."""

from pathlib import Path
from typing import Annotated

import typer

from onoff_jax.cli.output import Output, Overwrite, plural, report


def merge(
    shards: Annotated[
        list[Path], typer.Argument(help="Every file made with --shard, in any order.")
    ],
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Join the shards of one run. A missing, repeated or foreign shard is refused."""
    from onoff_jax.batch import merge_shards

    outcome = merge_shards(shards, output, overwrite=overwrite)
    report(outcome, f"from {plural(len(shards), 'shard')}")
