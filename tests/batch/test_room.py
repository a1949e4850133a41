"""A result that cannot fit on the disk is refused before any work."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import h5py
import pytest

from onoff_jax.batch import Shard, merge_shards, run_catalog, run_job
from onoff_jax.engine.pipeline import Analysis
from tests.batch.jobs import ROWS, Square, check_whole, interrupt, make_job, names

ROW_BYTES = 11 * 8 + 1


class Started(Exception):
    pass


@pytest.fixture(autouse=True)
def no_analysis(monkeypatch):
    def start(*_, **__):
        raise Started

    monkeypatch.setattr(Analysis, "__call__", start)


@pytest.fixture
def free(monkeypatch):
    def leave(size, total=10**18):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=size))

    return leave


def declare(folder, rows):
    with h5py.File(folder / "in.h5", "w") as file:
        for name in ("n_on", "n_off", "alpha"):
            file.create_dataset(name, (rows,), "f8", chunks=(1024,), fillvalue=1)
    return folder / "in.h5"


@pytest.mark.parametrize(
    ("options", "size"),
    [([], "89,000.00"), (["--shard", "1/10"], "8,900.00"), (["--grid", 256], "4,185,000.00")],
)
def test_a_small_file_that_declares_1e12_rows(onoff, tmp_path, output, free, options, size):
    free(10**12)
    done = onoff("run", declare(tmp_path, 10**12), "-o", output, *options)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert done.err.startswith("error: There is no room") and f" {size} GB" in done.err
    assert names(tmp_path) == ["in.h5"]


def test_the_real_disk_is_asked(tmp_path, output):
    with pytest.raises(OSError, match="no room"):
        run_catalog(declare(tmp_path, 10**17), output)


def test_a_simulation_too(onoff, output, free):
    free(10**9)
    survey = "--background", 1, "--alpha", 1, "--rows", 1e10
    assert "no room" in onoff("simulate", *survey, "-o", output).err
    assert names(output.parent) == []


def test_1e10_rows_start_if_they_fit_or_if_the_disk_tells_nothing(tmp_path, output, free):
    catalog = declare(tmp_path, 10**10)
    for room in [(ROW_BYTES * 10**10,), (0, 0)]:
        free(*room)
        with pytest.raises(Started):
            run_catalog(catalog, output)
    free(ROW_BYTES * 10**10 - 1)
    with pytest.raises(OSError, match="no room"):
        run_catalog(catalog, output)


def test_a_resumed_run_needs_room_for_its_other_parts_and_keeps_those_it_has(output, free):
    with pytest.raises(KeyboardInterrupt):
        run_job(make_job(Square(interrupt)), output)
    job, needed = replace(make_job(), rows=ROWS, row_bytes=2400), 2400 * (ROWS + ROWS - 50)
    free(needed - 1)
    with pytest.raises(OSError, match="no room"):
        run_job(job, output)
    free(needed)
    assert run_job(job, output).resumed_rows == 50
    check_whole(output)


def test_a_merge_is_refused_but_a_finished_shard_may_be_queued_again(output, free):
    job, paths = make_job(), [output.with_name(f"{i}.h5") for i in range(2)]
    for index, path in enumerate(paths):
        run_job(job, path, shard=Shard(index, 2))
    free(100_000)
    with pytest.raises(OSError, match="no room"):
        merge_shards(paths, output)
    assert run_job(job, paths[0], shard=Shard(0, 2)).resumed_rows == 60
    assert names(output.parent) == ["0.h5", "1.h5"]
