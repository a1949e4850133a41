"""Finished parts of a run, and joining them.

The parts of `results.h5` are result files named `results.h5.parts/FINGERPRINT/INDEX.h5`. Each
appears whole or not at all, and two runs with one fingerprint make the same parts, so nothing
here needs a lock to be right. A part holds its rows, or says where in a draft they lie.
"""

import re
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onoff_jax.batch.draft import Draft, open_part
from onoff_jax.batch.failures import keeping_parts
from onoff_jax.batch.job import Outcome, RunError
from onoff_jax.batch.tally import Tally
from onoff_jax.errors import InputError, is_system_error
from onoff_jax.io.atomic import (
    OutputExistsError,
    atomic_write,
    explain_full_disk,
    remove_abandoned,
    try_lock,
)
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows, join_results, write_contents

_LOCK = "onoff.lock"
_PART = re.compile(r"[0-9]+\.h5")
_FINGERPRINT = re.compile(r"[0-9a-f]{32}(-\d+-of-\d+)?")


def parts_root(output: Path) -> Path:
    target = output.resolve()
    return target.with_name(f"{target.name}.parts")


@dataclass(frozen=True)
class Parts:
    """The folder of one run's parts."""

    folder: Path

    def path(self, index: int) -> Path:
        return self.folder / f"{index:06}.h5"

    def paths(self) -> list[Path]:
        """Of the parts that are there. A glob would take an unreadable folder for an empty one."""
        return [path for path in self.folder.iterdir() if _PART.fullmatch(path.name)]

    def finished(self) -> dict[int, int]:
        """The number of rows in each part that is there. A damaged part is dropped."""
        found = {}
        for path in self.paths():
            try:
                with open_part(path) as part:
                    found[int(path.stem)] = part.rows
            except InputError as error:
                if is_system_error(error.__context__):
                    raise RunError(str(error)) from error
                path.unlink(missing_ok=True)
        return found

    def write(self, index: int, rows: Rows, device: str, draft: Draft | None = None) -> int:
        """Store one part, unless someone else just has, and return its number of rows."""
        tally, contents = Tally.of(rows.columns), rows.contents()
        with explain_full_disk(self.path(index)):
            contents, place = draft.add(contents) if draft else (contents, {})
        with (
            suppress(OutputExistsError),
            atomic_write(self.path(index), scratch=self.folder) as stream,
        ):
            write_contents(stream, contents, {"tally": tally.to_json(), "device": device} | place)
        return tally.rows


@contextmanager
def claim_parts(output: Path, name: str, *, resumable: bool) -> Iterator[Parts]:
    """Give a run its folder, and afterwards remove whatever can be of no more use.

    The parts of other runs aimed at this output stay until one of them succeeds, so that a
    mistyped option does not cost the hours that they hold.
    """
    root = parts_root(output)
    parts = Parts(root / name)
    busy = RunError(f"Another run is writing {output}; wait for it, or choose another name.")
    root.mkdir(exist_ok=True)
    try:
        lock = (root / _LOCK).open("ab")
    except FileNotFoundError:
        raise busy from None
    with lock:
        if not try_lock(lock):
            raise busy
        useless = []
        try:
            for folder in _run_folders(root):
                remove_abandoned(folder)
            parts.folder.mkdir(exist_ok=True)
            yield parts
            useless = _run_folders(root)
        except BaseException as error:
            # Where there are no locks, another run may have cleared our files away.
            lost = isinstance(error, FileNotFoundError) and str(root) in str(error.filename)
            if lost or (isinstance(error, InputError) and not parts.folder.exists()):
                raise RunError(f"Another run took over {output}, so this one stopped.") from error
            bad_input = isinstance(error, InputError) and not isinstance(error, RunError)
            with suppress(OSError):
                if bad_input or not resumable or not parts.paths():
                    useless = [parts.folder]
            raise
        finally:
            for folder in useless:
                # Under a new name, no worker that is still busy can add to it.
                with suppress(OSError):
                    shutil.rmtree(folder.rename(root / secrets.token_hex(16)), ignore_errors=True)
            with suppress(OSError):
                (root / _LOCK).unlink(missing_ok=True)
                lock.close()  # NFS keeps an open file's entry, and so its folder.
                root.rmdir()


def _run_folders(root: Path) -> list[Path]:
    """Only what we made: users may keep files of their own in a folder of this name."""
    with suppress(FileNotFoundError):
        return [entry for entry in root.iterdir() if _FINGERPRINT.fullmatch(entry.name)]
    return []


def join(
    paths: Sequence[Path],
    output: Path,
    attributes: Mapping[str, Any],
    *,
    overwrite: bool,
    scratch: Path | None = None,
    draft: Draft | None = None,
) -> Outcome:
    """Join parts or shards into `output`. Only a shard may lack a good row.

    A `draft` that holds them all becomes the output, and nothing is copied.
    """
    with keeping_parts():
        sources = [read_results(path).attrs for path in paths]
    tally = sum((Tally.from_json(source["tally"]) for source in sources), Tally())
    if "shard" not in attributes:
        if tally.rows == 0:
            raise InputError("The input has no rows; give it at least one measurement.")
        if tally.bad_rows == tally.rows:
            raise InputError(f"No row is good, so check the input's columns: {tally.complaint}.")
    names = (name for source in sources for name in source["device"].split("; ") if name)
    device = "; ".join(dict.fromkeys(names))
    stamped = {**attributes, "tally": tally.to_json(), "device": device}
    with keeping_parts():
        if draft and draft.complete:
            with explain_full_disk(output):
                draft.publish(output, stamped, overwrite=overwrite)
        else:
            with atomic_write(output, overwrite=overwrite, scratch=scratch) as stream:
                join_results(stream, paths, stamped, open_part)
    return Outcome(output, tally, device)
