"""Runs on a real Dask cluster of two processes, on the loopback interface."""

import sys
from functools import partial

import numpy as np
import pytest

from onoff_jax.batch import RunError, run_job
from onoff_jax.batch.cluster import connect
from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import read_results
from tests.batch.jobs import (
    Square,
    bad_input,
    check_whole,
    deny,
    die_once,
    interrupt,
    make_job,
    names,
)

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_worker_killed_on_the_way_costs_nothing(client, tmp_path):
    job = make_job(Square(partial(die_once, tmp_path / "died")))
    run_job(job, tmp_path / "results.h5", client=client)
    check_whole(tmp_path / "results.h5")
    assert names(tmp_path) == ["died", "results.h5"]


def test_a_cluster_continues_a_local_run(client, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_job(make_job(Square(interrupt)), tmp_path / "results.h5")
    assert run_job(make_job(), tmp_path / "results.h5", client=client).resumed_rows == 50
    check_whole(tmp_path / "results.h5")


def test_bad_input_on_a_worker_is_reported_and_leaves_nothing(client, tmp_path):
    with pytest.raises(InputError, match="cut short"):
        run_job(make_job(Square(bad_input)), tmp_path / "results.h5", client=client)
    assert names(tmp_path) == []


def test_the_command_gives_the_single_run(client, onoff, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers are in another folder.
    lines = (f"s{row},{200 + row},1000,0.2" for row in range(100))
    (tmp_path / "in.csv").write_text("\n".join(["name,n_on,n_off,alpha", *lines]))
    onoff("run", "in.csv", "-o", "single.h5")
    address = client.scheduler.address
    done = onoff("run", "in.csv", "-o", "dask.h5", "--scheduler", address, "--part-rows", 2)
    assert done.status == 0, done.err
    single, spread = read_results("single.h5"), read_results("dask.h5")
    assert spread.columns == single.columns
    assert spread["name"].tolist() == [f"s{row}" for row in range(100)]
    for name in single.columns[1:]:
        np.testing.assert_allclose(spread[name], single[name], rtol=1e-10, atol=1e-10)


def test_a_worker_that_cannot_open_an_input_costs_no_part(client, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "results.h5"
    source.write_text("1,2,3")
    with pytest.raises(KeyboardInterrupt):
        run_job(make_job(Square(interrupt), files=(str(source),)), output)
    job = make_job(Square(partial(deny, source)), files=(str(source),))
    with pytest.raises(InputError, match="Permission denied"):
        run_job(job, output, client=client)
    assert len(list(tmp_path.rglob("00000[0-4].h5"))) == 5


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(RunError, match=r"cluster extra"), connect("tcp://127.0.0.1:1"):
        pass
