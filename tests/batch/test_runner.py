"""Resuming, and what a run leaves behind."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from onoff_jax.batch import RunError, run_job
from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows
from tests.batch.jobs import ROWS, Square, bad_input, check_whole, interrupt, make_job, names


def interrupted(output, **changes):
    """Stop a run after 50 rows."""
    with pytest.raises(KeyboardInterrupt):
        run_job(make_job(Square(interrupt), **changes), output)
    assert not output.exists()


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_run_leaves_only_its_result(output):
    seen = []
    outcome = run_job(make_job(), output, progress=seen.append)
    check_whole(output)
    assert names(output.parent) == ["results.h5"]
    assert (sum(seen), outcome.resumed_rows, outcome.device) == (ROWS, 0, "cpu")
    assert outcome.tally.complaint.startswith("2 of 103 rows are bad; the first is row 37 ")


def test_finished_parts_are_not_computed_again_even_on_another_device(output):
    interrupted(output)
    outcome = run_job(make_job(Square(bad_input, at=40), device=lambda: "H100"), output)
    assert (outcome.resumed_rows, outcome.device) == (50, "cpu; H100")
    check_whole(output)
    assert names(output.parent) == ["results.h5"]


def test_a_run_resumes_after_sigkill(output):
    code = "from tests.batch.jobs import *; from onoff_jax.batch import run_job; import sys\n"
    code += "run_job(make_job(Square(die)), sys.argv[1])"
    killed = subprocess.run([sys.executable, "-c", code, output], cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    assert not output.exists()
    assert run_job(make_job(), output).resumed_rows in (40, 50)
    check_whole(output)
    assert names(output.parent) == ["results.h5"]


@pytest.mark.parametrize(("room", "kept"), [(0, 0), (3000, 0), (20_000, 0), (100_000, ROWS)])
def test_a_run_resumes_after_a_full_disk(output, room, kept):
    output.write_text("earlier")
    with pytest.raises(OSError, match="no room"), files_up_to(room):
        run_job(make_job(), output, overwrite=True)
    assert output.read_text() == "earlier"
    assert not list(output.parent.rglob("*tmp"))
    assert run_job(make_job(), output, overwrite=True).resumed_rows == kept
    check_whole(output)


def test_a_damaged_part_is_made_again(output):
    interrupted(output)
    (part,) = output.parent.rglob("000002.h5")
    os.truncate(part, part.stat().st_size - 100)
    assert run_job(make_job(), output).resumed_rows == 40
    check_whole(output)


@pytest.mark.parametrize("change", [{"settings": {"power": 3}}, {"identity": {"seed": 1}}])
def test_parts_of_other_settings_are_not_used(output, change):
    interrupted(output)
    assert run_job(make_job(**change), output).resumed_rows == 0
    assert names(output.parent) == ["results.h5"]


def test_an_input_is_known_by_its_contents(output, tmp_path):
    source, copy = tmp_path / "in.csv", tmp_path / "copy.csv"
    source.write_text("1,2,3")
    shutil.copy(source, copy)
    interrupted(output, files=(str(source),))
    assert run_job(make_job(files=(str(copy),)), output).resumed_rows == 50

    output.unlink()
    interrupted(output, files=(str(source),))
    written = source.stat().st_mtime_ns
    source.write_text("1,2,4")
    os.utime(source, ns=(written, written))
    assert run_job(make_job(files=(str(source),)), output).resumed_rows == 0


def test_an_input_that_changes_during_the_run_stops_it(output, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("1,2,3")
    with pytest.raises(RunError, match="changed during the run"):
        run_job(make_job(Square(lambda: source.write_text("")), files=(str(source),)), output)
    assert not output.exists()


def test_neither_a_wrong_command_nor_a_missing_device_costs_finished_parts(output):
    interrupted(output)
    with pytest.raises(InputError):
        run_job(make_job(Square(bad_input), settings={"power": 3}), output)
    with pytest.raises(InputError):
        run_job(make_job(device=bad_input), output)
    assert run_job(make_job(), output).resumed_rows == 50


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (make_job(Square(bad_input)), "cut short"),
        (make_job(rows=0), "no rows"),
        (make_job(lambda n: Rows({"status": np.full(len(n), 2, np.uint8)})), "No row is good"),
    ],
)
def test_bad_input_leaves_the_earlier_file_and_nothing_else(output, job, message):
    output.write_text("earlier")
    with pytest.raises(InputError, match=message):
        run_job(job, output, overwrite=True)
    assert names(output.parent) == ["results.h5"]
    assert output.read_text() == "earlier"


def test_a_stream_keeps_no_parts(output):
    interrupted(output, repeatable=False)
    assert names(output.parent) == []


def test_an_input_is_never_overwritten(output, tmp_path):
    output.write_text("the catalog")
    (tmp_path / "link").symlink_to(output)
    with pytest.raises(InputError, match="is an input"):
        run_job(make_job(files=(str(tmp_path / "link"),)), output, overwrite=True)


def test_an_existing_result_is_accepted_only_from_a_run_killed_while_clearing_up(output):
    run_job(make_job(), output)
    with pytest.raises(InputError, match="`overwrite`"):
        run_job(make_job(), output)
    Path(f"{output}.parts").mkdir()
    with pytest.raises(InputError, match="`overwrite`"):
        run_job(make_job(settings={"power": 3}), output)
    assert run_job(make_job(), output).resumed_rows == ROWS
    assert names(output.parent) == ["results.h5"]


def test_users_files_in_the_parts_folder_stay(output):
    notes = Path(f"{output}.parts") / "mine" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.touch()
    run_job(make_job(), output)
    assert notes.exists()


def test_a_second_run_at_one_output_is_refused(output):
    def second_run():
        with pytest.raises(RunError, match="Another run is writing"):
            run_job(make_job(), output)

    run_job(make_job(Square(second_run)), output)
    check_whole(output)


@pytest.mark.parametrize("power", [2, 3])
def test_without_locks_the_overtaken_run_stops(output, no_locks, power):
    overtake = Square(lambda: run_job(make_job(settings={"power": power}), output))
    with pytest.raises(RunError, match="Another run"):
        run_job(make_job(overtake), output)
    check_whole(output)
    assert read_results(output).settings == {"power": power}


def test_without_locks_racing_runs_never_mix_their_rows(tmp_path, no_locks):
    def race(output, value):
        job = make_job(lambda n: Rows({"x": np.full(len(n), value), "status": np.uint8(0 * n)}))
        try:
            run_job(replace(job, settings={"x": value}), output, overwrite=True)
        except RunError:
            return False
        return True

    for attempt in range(5):
        output = tmp_path / f"{attempt}.h5"
        with ThreadPoolExecutor(3) as pool:
            assert any(list(pool.map(race, [output] * 3, [1, 1, 2])))
        results = read_results(output)
        assert results["x"].tolist() == [results.settings["x"]] * ROWS
