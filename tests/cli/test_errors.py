"""Whatever is wrong with a call, it gets one plain line."""

import shlex
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

from onoff_jax import InputError, read_results
from onoff_jax.batch import Job, run_job
from onoff_jax.cli.app import COMMANDS
from onoff_jax.io.results_writer import Rows

SURVEY = "simulate --signal 1 --background 1 --alpha 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_one_line(done, words):
    assert done.status
    assert done.err.startswith("error: ")
    assert done.err.removesuffix("\n").isprintable()
    assert words in done.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("calc 1 1", "N_OFF ALPHA"),
        ("rnu", "rnu"),
        ("run in.csv -o out.h5 --grid many", "--grid"),
        ("show out.h5 --top -1", "--top"),
        ("show out.h5 --threshold nan", "--threshold"),
        ("plan 2 10 --wanted nan", "--wanted"),
        ("plan 2 10 --chance nan", "--chance"),
        ("plan 2 10 --systematic nan", "--systematic"),
        ("plan 2 10 --threshold nan", "--threshold"),
        ("calibrate 1 0.2 --false-alarm nan", "--false-alarm"),
        ("calibrate 1 0.2 --threshold nan", "--threshold"),
        (f"{SURVEY} -o a.png --plot ./a.png --overwrite", "both name"),
        ("population in.csv -o a.png --plot a.png --overwrite", "both name"),
        pytest.param(f"run in.csv -o out.h5 --shard 0/{'9' * 5000}", "not a shard", id="shards"),
        ("show '\x1b[2J[bold]two\nlines.h5'", "[bold]two lines.h5"),
    ],
)
def test_a_bad_call_is_named_and_writes_nothing(onoff, line, words):
    assert_one_line(onoff(*shlex.split(line)), words)
    assert not list(Path().iterdir())


def test_no_argument_lists_the_commands(onoff):
    assert set(COMMANDS) <= set(onoff().out.split())


def test_a_header_sends_no_commands_to_the_terminal(onoff):
    Path("in.csv").write_text("\x1b]0;title\x07,n_on,n_off,alpha\n")
    done = onoff("run", "in.csv", "-o", "out.h5", "--name", "\x1b]0;title\x07")
    assert "name =  ]0;title " in done.out
    assert_one_line(onoff("run", "in.csv", "-o", "out.h5", "--n-on", "x"), " ]0;title ")


def test_running_out_of_memory_is_said_in_words(onoff, monkeypatch):
    monkeypatch.setattr("onoff_jax.io.results.reader.read_results", lambda _: bytearray(2**60))
    assert_one_line(onoff("show", "out.h5"), "memory")


class TwoRows:
    def read(self):
        return np.zeros(2, np.uint8)


def damaged(whole, broken):
    job = Job(lambda: [TwoRows()], lambda x: Rows({"status": x}), {"rate": 3}, identity={})
    path = run_job(job, "out.h5").path
    path.write_bytes(path.read_bytes().replace(whole, broken))
    return path


@pytest.mark.parametrize(
    "line", ["show {}", "export {} a.csv", "merge {} -o a.h5", "verify {}", "plot {} -o a.png"]
)
@pytest.mark.parametrize(("whole", "broken"), [(b"HEAP", b"\0\0\0\0"), (b'"rate"', b"'rate'")])
def test_a_result_file_that_is_damaged_inside(onoff, line, whole, broken):
    path = damaged(whole, broken)
    assert_one_line(onoff(*line.format(path).split()), "damaged")


def test_a_damaged_file_leaves_hdf5_free_for_other_threads():
    path = damaged(b'"rate"', b"'rate'")
    with pytest.raises(InputError) as kept:
        read_results(path)
    other = threading.Thread(target=lambda: h5py.File("other.h5", "w").close(), daemon=True)
    other.start()
    other.join(30)
    assert not other.is_alive(), kept
