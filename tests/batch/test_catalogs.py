"""How a catalog is handed to the engine."""

from types import SimpleNamespace
from unittest.mock import patch

import h5py
import numpy as np
import pytest

from onoff_jax.batch import Shard, catalog_job, run_catalog
from onoff_jax.engine import devices
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.io.catalog import ReadOptions, open_catalog
from onoff_jax.io.results.reader import read_results

CHUNK = 2**20


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "in.h5"
    with h5py.File(path, "w") as file:
        file["n_on"], file["n_off"], file["alpha"] = np.arange(CHUNK + 6, dtype="i4"), 9, 0.5
    return path


def job_of(path):
    return catalog_job(open_catalog([path], ReadOptions()), ReadOptions(), Analysis())


def stand_in():
    """A context in which the analysis only copies its inputs once, and fills its outputs."""

    def copy(analysis, **inputs):
        uploaded = [np.copy(values) for values in inputs.values()]
        names = [name for name in analysis.meanings() if name != "status"]
        columns = {name: uploaded[i % len(inputs)].copy() for i, name in enumerate(names)}
        return columns | {"status": np.zeros(len(uploaded[0]), np.uint8)}

    return patch.object(Analysis, "__call__", copy)


def test_parts_are_whole_chunks_and_shards_are_equal(catalog):
    job = job_of(catalog)
    assert [len(piece.read()) for piece in job.pieces()] == [CHUNK, 6]
    shares = [[len(piece.read()) for piece in Shard(i, 2).pieces(job)] for i in range(2)]
    assert shares == [[CHUNK // 2 + 3], [CHUNK // 2 - 3, 6]]


@pytest.mark.parametrize(("platform", "parts"), [("cpu", 1), ("gpu", 2)])
def test_a_gpu_has_more_than_one_part_in_flight(catalog, monkeypatch, platform, parts):
    monkeypatch.setattr(devices, "find", lambda _: [SimpleNamespace(platform=platform)])
    assert job_of(catalog).threads() == parts


def test_every_block_of_a_large_part_lands_in_its_place(catalog, output):
    with stand_in():
        run_catalog(catalog, output)
    np.testing.assert_array_equal(read_results(output).n_on, np.arange(CHUNK + 6))
