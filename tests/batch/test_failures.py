"""Finished parts survive a failure that may pass."""

import errno
import os
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

import h5py
import pytest

from onoff_jax.batch import run_job
from onoff_jax.errors import InputError
from onoff_jax.io.files import reading
from onoff_jax.io.results.reader import read_results
from tests.batch.jobs import ROWS, Square, check_whole, copying_job, interrupt, make_job, names

NUMBERS = [errno.EACCES, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENOENT]


@contextmanager
def failing(pattern, number):
    """Give a function after whose call such files cannot be opened. Modes do not bind root."""
    started, real = [], Path.open

    def refuse(path, *arguments, **options):
        if started and fnmatch(path.name, pattern):
            raise OSError(number, os.strerror(number), str(path))
        return real(path, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "open", refuse)
        yield lambda *_: started.append(True)


@pytest.fixture
def two_files(tmp_path):
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for first, path in zip((0, 40), paths, strict=True):
        path.write_text("n_on,n_off,alpha\n" + "".join(f"{first + i},9,1\n" for i in range(40)))
    return paths


@pytest.mark.parametrize("number", NUMBERS, ids=errno.errorcode.get)
def test_a_second_file_that_cannot_be_opened_as_the_run_reaches_it(two_files, output, number):
    with failing("second.csv", number) as start, pytest.raises(InputError) as caught:
        run_job(copying_job(two_files), output, progress=start)
    assert "second.csv" in str(caught.value) and "damaged" not in str(caught.value)
    assert run_job(copying_job(two_files), output).resumed_rows == 30
    assert read_results(output).n_on.tolist() == list(range(80))


def test_a_second_file_that_is_away_for_a_while(two_files, output):
    away = output.with_name("away")

    def move(rows):
        if rows and not away.exists():
            two_files[1].rename(away)

    with pytest.raises(InputError, match=r"second\.csv"):
        run_job(copying_job(two_files), output, progress=move)
    away.rename(two_files[1])
    assert run_job(copying_job(two_files), output).resumed_rows >= 10


@pytest.mark.parametrize(
    "cause", [OSError(errno.EIO, "Input/output error"), MemoryError(), ImportError("blackjax")]
)
def test_a_function_that_fails_for_a_cause_outside_its_input(output, cause):
    def fail():
        try:
            raise cause
        except type(cause):
            raise InputError("Something is missing here; supply it.") from None

    with pytest.raises(InputError, match="Something is missing"):
        run_job(make_job(Square(fail)), output)
    assert run_job(make_job(), output).resumed_rows == 50


def test_a_file_that_seems_damaged_because_it_is_being_copied_again(tmp_path, output):
    source = tmp_path / "in.csv"
    source.write_text("1,2,3")

    def read_half_a_copy():
        source.write_text("1,")
        with reading(source):
            raise EOFError("it ends early")

    with pytest.raises(InputError, match="changed during the run"):
        run_job(make_job(Square(read_half_a_copy), files=(str(source),)), output)
    source.write_text("1,2,3")
    assert run_job(make_job(files=(str(source),)), output).resumed_rows == 50


def test_a_part_that_cannot_be_read_just_now_is_not_dropped(output, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        run_job(make_job(Square(interrupt)), output)

    def disk_error(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Input/output error"):
        patch.setattr(h5py, "File", disk_error)
        run_job(make_job(), output)
    assert run_job(make_job(), output).resumed_rows == 50


def test_one_part_lost_before_the_join_does_not_cost_the_others(output):
    def lose():
        next(output.parent.rglob("000001.h5")).unlink()

    with pytest.raises(InputError):
        run_job(make_job(Square(lose)), output)
    assert run_job(make_job(), output).resumed_rows == ROWS - 10
    check_whole(output)


def test_a_fault_in_the_second_file_still_leaves_nothing(two_files, output):
    with two_files[1].open("a") as file:
        file.write("1,2,3\n" * 20 + '1,"2,3\n')
    with pytest.raises(InputError, match="quote"):
        run_job(copying_job(two_files), output)
    assert names(output.parent) == ["first.csv", "second.csv"]
