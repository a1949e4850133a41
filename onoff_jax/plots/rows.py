"""The rows that a figure shows, from a result in memory or from a result file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from onoff_jax.engine.result import Result
from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import Results, read_results

Source = Result | Results | str | Path


def opened(source: Source) -> Result | Results:
    """What `analyze` returned, or a result file that holds the same columns."""
    results = read_results(source) if isinstance(source, str | Path) else source
    if not isinstance(results, Result | Results):
        raise InputError("give the result of `analyze`, or a result file made by `onoff run`")
    if isinstance(results, Results) and not {"bayes_z", "li_ma", "mode"} <= set(results.columns):
        raise InputError(f"{results.path} holds no on/off results; give a file from `onoff run`.")
    return results


def size(results: Result | Results) -> int:
    return results.status.size if isinstance(results, Result) else len(results)


def has_column(results: Result | Results, name: str) -> bool:
    return name in (results.columns() if isinstance(results, Result) else results.columns)


def good_rows(results: Result | Results, *names: str) -> Iterator[list[NDArray[Any]]]:
    """Some columns of the good rows. A file is gone through a few megabytes at a time."""
    found = False
    blocks: Any = [results.columns()] if isinstance(results, Result) else results.blocks()
    for block in blocks:
        if (good := block["status"] == 0).any():
            found = True
            yield [block[name][good] for name in names]
    if not found:
        raise InputError("there is no good row to draw")


def prior_remark(prior: str) -> str:
    """What must be said where bayes_z stands beside bounds from this prior."""
    return "bounds: flat prior; bayes_z: Jeffreys prior" if prior == "flat" else ""
