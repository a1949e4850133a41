"""A job reads the files that the user named, as they were, and overwrites none."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from onoff_jax.batch import Shard, merge_shards, run_job
from onoff_jax.errors import InputError
from onoff_jax.io import catalog
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog
from onoff_jax.io.ogip import reader
from onoff_jax.io.results.reader import read_results
from tests.batch.jobs import Square, copying_job, make_job
from tests.spectra.ogip_files import write_pha


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_counts(path, counts):
    with h5py.File(path, "w") as file:
        file["group/counts"] = np.array(counts, "f8")


def virtual(file, name, source, dataset):
    layout = h5py.VirtualLayout((2,), "f8")
    layout[:] = h5py.VirtualSource(source, dataset, (2,))
    file.create_virtual_dataset(name, layout)


def external_link(file):
    file["n_on"] = h5py.ExternalLink("far.h5", "group/counts")
    return ["far.h5"]


def moved_link(file):
    file["n_on"] = h5py.ExternalLink(str(Path("gone/far.h5").absolute()), "group/counts")
    return ["far.h5"]


def soft_link_through_a_group(file):
    file["other"] = h5py.ExternalLink("far.h5", "group")
    file["n_on"] = h5py.SoftLink("other/counts")
    return ["far.h5"]


def two_links(file):
    with h5py.File("near.h5", "w") as near:
        external_link(near)
    file["n_on"] = h5py.ExternalLink("near.h5", "n_on")
    return ["near.h5", "far.h5"]


def virtual_of_a_link(file):
    with h5py.File("near.h5", "w") as near:
        external_link(near)
    virtual(file, "n_on", "near.h5", "n_on")
    return ["near.h5", "far.h5"]


def virtual_of_a_virtual(file):
    virtual(file, "inner/counts", "far.h5", "group/counts")
    virtual(file, "n_on", ".", "inner/counts")
    return ["far.h5"]


def raw_storage(file):
    with h5py.File("far.h5") as far:
        offset = far["group/counts"].id.get_offset()
    file.create_dataset("n_on", (2,), "f8", external=[("far.h5", offset, 16)])
    return ["far.h5"]


def linked_catalog(link, path="in.h5"):
    write_counts("far.h5", [3, 4])
    with h5py.File(path, "w") as file:
        file["n_off"], file["alpha"] = [9, 9], 0.5
        return link(file)


LINKS = [
    external_link,
    moved_link,
    soft_link_through_a_group,
    two_links,
    virtual_of_a_link,
    virtual_of_a_virtual,
    raw_storage,
]


@pytest.mark.parametrize("link", LINKS)
def test_a_file_behind_an_hdf5_file_is_an_input(link):
    others = linked_catalog(link)
    job = copying_job(["in.h5"])
    assert job.files == tuple(str(Path(name).absolute()) for name in ["in.h5", *others])
    assert read_results(run_job(job, "results.h5").path).n_on.tolist() == [3, 4]
    for name in others:
        with pytest.raises(InputError, match="is an input"):
            run_job(job, name, overwrite=True)
    before = job.fingerprint()
    write_counts("far.h5", [3, 5])
    assert copying_job(["in.h5"]).fingerprint() != before


@pytest.mark.parametrize(
    "command", [["population"], ["simulate", "--signal", "n_on", "--background", "n_off"]]
)
def test_nor_does_a_picture_replace_it(onoff, command):
    linked_catalog(external_link)
    Path("picture.png").symlink_to("far.h5")
    assert "is an input" in onoff(*command, "in.h5", "--plot", "picture.png", "--overwrite").err


@pytest.mark.parametrize("link", [virtual_of_a_link, virtual_of_a_virtual])
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: h5py.File(path, "w").close()])
def test_counts_that_are_missing_further_behind_are_not_read_as_zeros(link, lose):
    linked_catalog(link)
    lose(Path("far.h5"))
    with pytest.raises(InputError, match=r"far\.h5 (is missing|has no)"):
        read_catalog("in.h5")


@pytest.mark.parametrize("link", [external_link, raw_storage])
def test_a_link_from_the_working_folder_is_not_followed_from_another(link, monkeypatch):
    Path("tables").mkdir()
    Path("worker").mkdir()
    linked_catalog(link, "tables/in.h5")
    write_counts("worker/far.h5", [7, 7])
    (piece,) = open_catalog(["tables/in.h5"], ReadOptions()).pieces(10)
    assert piece.read().n_on.tolist() == [3, 4]
    monkeypatch.chdir("worker")
    with pytest.raises(InputError, match="absolute path"):
        piece.read()


def write_table(counts):
    Path("in.csv").write_text(f"source,n_on,n_off,alpha\na,{counts},9,1\na,1,9,1\n")


def test_group_by_notices_a_change_while_it_reads(monkeypatch):
    write_table(1)
    read = catalog.Piece.read

    def read_and_change(piece):
        block = read(piece)
        write_table(100)
        return block

    monkeypatch.setattr(catalog.Piece, "read", read_and_change)
    with pytest.raises(InputError, match="changed during the run"):
        open_catalog(["in.csv"], ReadOptions(group_by="source"))


def test_a_change_between_opening_and_running_is_noticed():
    write_table(1)
    job = copying_job(["in.csv"], group_by="source")
    write_table(100)
    with pytest.raises(InputError, match="changed during the run"):
        run_job(job, "results.h5")


def test_so_is_a_background_that_changes_as_soon_as_it_is_read(monkeypatch):
    write_pha(Path("s.pha"), [1, 2], [3, 4])
    read = reader.observed_counts

    def read_and_change(*arguments):
        found = read(*arguments)
        with Path("s.bkg").open("ab") as file:
            file.write(bytes(2880))
        return found

    monkeypatch.setattr(reader, "observed_counts", read_and_change)
    with pytest.raises(InputError, match=r"s\.bkg changed during the run"):
        run_job(copying_job(["s.pha"]), "results.h5")


def test_so_is_a_change_while_the_function_reads_for_itself():
    """As that of `onoff fit` does. The last piece is followed by no other read."""
    write_table(1)
    job = make_job(Square(lambda: write_table(100), at=100), files=("in.csv",))
    with pytest.raises(InputError, match="changed during the run"):
        run_job(job, "results.h5")
    write_table(1)
    assert run_job(make_job(files=("in.csv",)), "results.h5").resumed_rows == 100


def test_a_merge_spares_the_input_of_every_shard():
    write_table(1)
    Path("node").mkdir()
    for index, path in enumerate(["in.csv", shutil.copy("in.csv", "node")]):
        run_job(copying_job([path]), f"{index}.h5", shard=Shard(index, 2))
    with pytest.raises(InputError, match="is an input"):
        merge_shards(["0.h5", "1.h5"], "node/in.csv", overwrite=True)
