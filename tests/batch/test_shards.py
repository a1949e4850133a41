import shutil

import pytest

from onoff_jax.batch import Shard, merge_shards, run_job
from onoff_jax.errors import InputError
from onoff_jax.io.results.reader import read_results
from tests.batch.jobs import check_whole, cut, make_job


def make_shards(folder, count, stem="shard", **changes):
    job = make_job(**changes)
    paths = [folder / f"{stem}{index}.h5" for index in range(count)]
    return [run_job(job, path, shard=Shard(i, count)).path for i, path in enumerate(paths)]


@pytest.mark.parametrize("divide", [None, cut])
@pytest.mark.parametrize("count", [1, 3, 17])
def test_shards_in_any_order_give_the_single_run(tmp_path, count, divide):
    shards = make_shards(tmp_path, count, cut=divide)
    merge_shards(shards[::-1], tmp_path / "merged.h5")
    check_whole(tmp_path / "merged.h5")
    single = run_job(make_job(), tmp_path / "single.h5").path
    assert read_results(tmp_path / "merged.h5").attrs == read_results(single).attrs


def test_one_piece_is_shared_evenly(tmp_path):
    shards = make_shards(tmp_path, 4, rows=10, cut=cut)
    assert [len(read_results(path)) for path in shards] == [3, 2, 3, 2]


def test_a_finished_shard_may_be_queued_again_but_not_with_other_settings(tmp_path):
    first, _ = make_shards(tmp_path, 2)
    assert run_job(make_job(), first, shard=Shard(0, 2)).resumed_rows == 60
    for job, index in ((make_job(), 1), (make_job(settings={"power": 3}), 0)):
        with pytest.raises(InputError, match="exists"):
            run_job(job, first, shard=Shard(index, 2))


def test_merge_refuses_all_but_the_shards_of_one_run(tmp_path):
    a, b, c = make_shards(tmp_path, 3)
    cases = {
        "Shard 1/3 is missing": [a, c],
        "Shard 1/3 is repeated": [a, b, c, shutil.copy(b, tmp_path / "copy.h5")],
        "foreign.*power is 3, not 2": [a, make_shards(tmp_path, 3, "p", settings={"power": 3})[1]],
        "foreign.*input": [a, b, make_shards(tmp_path, 3, "i", identity={"seed": 1})[2]],
        "foreign.*number of shards": [a, b, make_shards(tmp_path, 4, "n")[2]],
        "not a shard": [a, b, c, run_job(make_job(), tmp_path / "whole.h5").path],
    }
    for message, shards in cases.items():
        with pytest.raises(InputError, match=message):
            merge_shards(shards, tmp_path / "merged.h5")
    assert not list(tmp_path.glob("*merged*"))
    with pytest.raises(InputError, match="is an input"):
        merge_shards([a, b, c], b, overwrite=True)


@pytest.mark.parametrize("text", ["3/3", "-1/3", "0/0", "3", "a/b", "0.5/2"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="I/N"):
        Shard.parse(text)


def test_a_stream_does_not_shard(tmp_path):
    with pytest.raises(InputError, match="cannot be sharded"):
        make_shards(tmp_path, 2, repeatable=False)
