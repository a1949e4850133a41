"""A job that knows its number of rows writes each once, and resumes as safely as any."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from onoff_jax.batch import RunError, Shard, merge_shards, run_job
from onoff_jax.io.block import Column
from onoff_jax.io.results.layout import LaidOutFile
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows
from tests.batch.jobs import ROWS, Square, check_whole, cut, interrupt, make_job, names


class Even(Square):
    """Every part has the widest text, and all but the first need no mask."""

    def __call__(self, numbers):
        rows = super().__call__(numbers)
        columns = rows.columns | {"name": rows.columns["name"].astype("S5")}
        return Rows(columns, {"km/s": Column(-numbers, numbers == 7, "km / s")})


def counted_job(function=None, **changes):
    sizes = {"rows": ROWS, "piece_rows": lambda span: span.stop - span.start}
    return replace(make_job(function or Even()), **sizes | changes)


@pytest.fixture
def written(monkeypatch):
    """The number of rows in each write to any file."""
    counts, put = [], LaidOutFile.put

    def counting(file, start, source):
        counts.append(source.rows)
        put(file, start, source)

    monkeypatch.setattr(LaidOutFile, "put", counting)
    return counts


def interrupted(output):
    """Stop a run after 50 rows, and give its draft."""
    with pytest.raises(KeyboardInterrupt):
        run_job(counted_job(Even(interrupt)), output)
    assert not output.exists()
    (draft,) = output.parent.rglob("draft-*")
    return draft


def test_an_unbroken_run_writes_each_row_once(output, written):
    run_job(counted_job(), output)
    assert sum(written) == ROWS
    check_whole(output, masked=7)
    assert names(output.parent) == ["results.h5"]
    joined = run_job(make_job(Even()), output.with_name("joined.h5")).path
    assert read_results(output).attrs == read_results(joined).attrs


def test_so_does_a_shard_and_shards_are_equal_whatever_the_pieces(output, written):
    job, paths = counted_job(cut=cut), [output.with_name(f"{i}.h5") for i in range(4)]
    sizes = [run_job(job, path, shard=Shard(i, 4)).tally.rows for i, path in enumerate(paths)]
    assert (sizes, sum(written)) == ([26, 26, 26, 25], ROWS)
    check_whole(merge_shards(paths, output).path, masked=7)


def test_wider_text_and_a_late_mask_are_not_cut_to_the_draft(output):
    check_whole(run_job(counted_job(Square()), output).path)

    def late_mask(numbers):
        return Rows(Even()(numbers).columns, Square()(numbers).input)

    check_whole(run_job(counted_job(late_mask), output, overwrite=True).path)


def test_narrower_text_goes_into_the_draft(output, written):
    def shrinking(numbers):
        text = np.array([b"x" * (ROWS - number) for number in numbers])
        return Rows({"name": text, "status": np.uint8(0 * numbers)})

    found = read_results(run_job(counted_job(shrinking), output).path)["name"]
    assert (list(map(len, found)), sum(written)) == (list(range(ROWS, 0, -1)), ROWS)


@pytest.mark.parametrize("declared", [0, 5, 100, ROWS + 1])
def test_a_wrong_number_of_rows_neither_drops_nor_adds_any(output, declared):
    check_whole(run_job(counted_job(rows=declared), output).path, masked=7)


def test_a_resumed_run_only_reads_the_draft_and_needs_none_of_its_hdf5(output):
    draft = interrupted(output)
    with draft.open("r+b") as file:
        file.write(bytes(512))
    os.link(draft, kept := output.with_name("kept"))
    before = kept.read_bytes()
    assert run_job(counted_job(), output).resumed_rows == 50
    check_whole(output, masked=7)
    assert kept.read_bytes() == before


def test_a_run_resumes_after_sigkill_and_in_another_folder(tmp_path):
    (tmp_path / "old").mkdir()
    code = "from tests.batch.test_draft import *; from tests.batch.jobs import die\n"
    code += "run_job(counted_job(Even(die)), sys.argv[1])"
    command = [sys.executable, "-c", code, tmp_path / "old" / "results.h5"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    output = shutil.move(tmp_path / "old", tmp_path / "new") / "results.h5"
    assert run_job(counted_job(), output).resumed_rows in (40, 50)
    check_whole(output, masked=7)


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda draft: os.truncate(draft, 5000),
        lambda draft: draft.write_bytes(bytes(draft.stat().st_size)),
    ],
)
def test_rows_that_a_draft_has_lost_are_made_again(output, damage):
    damage(interrupted(output))
    assert run_job(counted_job(), output).resumed_rows == 0
    check_whole(output, masked=7)


def test_a_disk_that_fills_up_costs_no_finished_part(output, monkeypatch):
    put = LaidOutFile.put

    def fill_up(file, start, source):
        put(file, start, source)
        if start == 50:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no room"):
        patch.setattr(LaidOutFile, "put", fill_up)
        run_job(counted_job(), output)
    assert run_job(counted_job(), output).resumed_rows == 50
    check_whole(output, masked=7)


def test_a_name_taken_in_the_meantime_costs_no_row(output):
    with pytest.raises(RunError, match="exists"):
        run_job(counted_job(Even(lambda: output.write_text("theirs"))), output)
    assert output.read_text() == "theirs"
    assert run_job(counted_job(), output, overwrite=True).resumed_rows == ROWS
    check_whole(output, masked=7)


def test_a_private_file_is_replaced_by_a_private_one(output):
    output.touch(0o600)
    run_job(counted_job(), output, overwrite=True)
    assert output.stat().st_mode & 0o777 == 0o600


def test_without_locks_an_overtaken_run_leaves_the_result_alone(output, no_locks):
    published = []

    def overtake():
        run_job(counted_job(), output)
        published.append(output.read_bytes())

    def other_bits(numbers):
        rows = Even(overtake, at=0)(numbers)
        return Rows(rows.columns | {"square": rows.columns["square"] + 1}, rows.input)

    with pytest.raises(RunError, match="Another run"):
        run_job(counted_job(other_bits), output)
    assert [output.read_bytes()] == published


def test_pieces_are_computed_together_and_stored_in_order(output):
    second_done = threading.Event()

    def out_of_order(numbers):
        if numbers[0] == 0:
            assert second_done.wait(60)
        second_done.set()
        return Even()(numbers)

    check_whole(run_job(counted_job(out_of_order, threads=lambda: 2), output).path, masked=7)


def test_a_users_function_stays_in_the_callers_thread(output):
    seen = []
    run_job(counted_job(Even(lambda: seen.append(threading.current_thread()))), output)
    assert seen == [threading.current_thread()]
