"""Past each stated limit the answer is one sentence, in little time and memory."""

import gzip
import os
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits

from onoff_jax.io.atomic import atomic_write
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog
from onoff_jax.io.results_writer import Rows, write_results
from tests.spectra.ogip_files import energies, table, write, write_pha, write_rmf

HEADER = b"name,n_on,n_off,alpha\n"
ROW = b"a,1,2,0.5\n"
LONG = "x" * 100_000
COUNTS = ("n_on", "n_off", "alpha")

CAPPED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
os.chdir(sys.argv[1])
from pathlib import Path
from onoff_jax.errors import InputError
from onoff_jax.io.catalog import read_catalog
for call in sys.argv[2:]:
    try:
        exec(call)
        print("accepted")
    except InputError as error:
        print(error)
"""


@pytest.fixture
def capped(python, tmp_path):
    """What each call says, in a process with 2 GiB of memory and 15 s of processor time."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap on memory")
    return lambda *calls: python("-c", CAPPED, tmp_path, *calls, OPENBLAS_NUM_THREADS="1")


def declare(path, shape, **others):
    """An HDF5 table of 2 kB, whose values are never written."""
    with h5py.File(path, "w") as file:
        for name in COUNTS:
            file.create_dataset(name, shape, float, chunks=True, fillvalue=1)
        for name, dtype in others.items():
            file.create_dataset(name, shape[:1], dtype, chunks=(1,))
    return path


def test_gzip(capped, tmp_path):
    # A gzip file may have many members.
    lines, zeros = (gzip.compress(byte * 10**7) * 300 for byte in (b"\n", b"\0"))
    image = fits.PrimaryHDU().header
    image.update(NAXIS=1, NAXIS1=3 * 10**9)
    (tmp_path / "a.gz").write_bytes(gzip.compress(HEADER + ROW) + lines)
    (tmp_path / "b.gz").write_bytes(gzip.compress(image.tostring().encode()) + zeros)
    said = capped(
        "read_catalog('a.gz')",
        "read_catalog('b.gz')",
        "sys.stdin = open('a.gz'); read_catalog('-')",
    )
    assert said.count("unpacks to more than 300 times its size") == 3


def test_a_small_gzip_file_may_pack_very_well(tmp_path):
    (path := tmp_path / "t.gz").write_bytes(gzip.compress(HEADER + ROW * 300_000))
    assert len(read_catalog(path)) == 300_000


def test_one_huge_name_beside_many_rows(capped, tmp_path):
    (tmp_path / "a.csv").write_bytes(HEADER + LONG.encode() + ROW)
    many = b"".join(b"%d%b" % (i, ROW) for i in range(260_000))
    (tmp_path / "b.csv").write_bytes(HEADER + many)
    (tmp_path / "both.csv").write_bytes(HEADER + LONG.encode() + ROW + many)
    names = [LONG, *["a"] * 259_999]
    columns = dict.fromkeys(COUNTS, np.ones(260_000))
    pq.write_table(pa.table({"name": names} | columns), tmp_path / "t.parquet")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.update({"name": names} | columns)
    said = capped(
        "read_catalog(['a.csv', 'b.csv'])",
        "read_catalog(['b.csv', 'a.csv'], group_by='name')",
        "read_catalog('both.csv')",
        "read_catalog('t.parquet')",
        "read_catalog('t.h5')",
    )
    assert said.count("bytes is too long to keep beside 260,00") == 5


def test_one_huge_name_in_another_part_of_the_result(capped, tmp_path):
    for part, names in {"a.h5": [LONG], "b.h5": ["a"] * 260_000}.items():
        with atomic_write(tmp_path / part) as stream:
            write_results(stream, Rows({"name": np.array(names, "S")}), {})
    said = capped(
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2**27, 2**27))\n"
        "from onoff_jax.io.results_writer import join_results\n"
        "join_results(open('joined.h5', 'w+b'), [Path('a.h5'), Path('b.h5')], {})"
    )
    assert "too long to keep beside 260,001 rows" in said


def test_a_huge_name_that_is_stored_once_for_many_rows(capped, tmp_path):
    names = pa.DictionaryArray.from_arrays(np.zeros(260_000, np.int32), [LONG])
    repeated = pa.table({"name": names} | dict.fromkeys(COUNTS, np.ones(260_000)))
    pq.write_table(repeated, tmp_path / "a.parquet")
    pq.write_table(repeated, tmp_path / "b.parquet", store_schema=False)
    with h5py.File(declare(tmp_path / "scalar.h5", (260_000,)), "a") as file:
        file["name"] = LONG
    with h5py.File(declare(tmp_path / "bands.h5", (1, 260_000)), "a") as file:
        file["name"] = [LONG]
    files = "a.parquet", "b.parquet", "scalar.h5", "bands.h5"
    said = capped(*(f"read_catalog({name!r})" for name in files))
    assert said.count("is too long to keep beside 260,000 rows") == 4


def test_declared_sizes(capped, tmp_path):
    declare(tmp_path / "long.h5", (10**12,), name="S4")
    declare(tmp_path / "wide.h5", (1, 10**9))
    said = capped(
        "read_catalog('long.h5')",
        "read_catalog('long.h5', group_by='name')",
        "read_catalog('wide.h5')",
    ).splitlines()
    assert all("1,000,000,000,000 rows, and at most 100,000,000,000 " in each for each in said[:2])
    assert "more than 100,000,000 values in a row" in said[2]


def test_1e10_rows_are_not_refused_for_their_number(tmp_path):
    catalog = open_catalog([declare(tmp_path / "t.h5", (10**10,))], ReadOptions())
    assert (catalog.rows, len(next(catalog.pieces(1000)).read())) == (10**10, 1000)


def test_the_number_of_groups(capped, tmp_path):
    with h5py.File(declare(tmp_path / "t.h5", (10**10,)), "a") as file:
        ids = file.create_dataset("id", (10**10,), "i4", chunks=(2**18,))
        ids[: 2**22] = np.arange(2**22)
    assert "more than 2,000,000 groups" in capped("read_catalog('t.h5', group_by='id')")


def test_what_stands_above_the_rows_of_text(capped, tmp_path):
    (tmp_path / "remarks.csv").write_bytes(b"# a remark\n" * 100_000 + HEADER + ROW)
    (tmp_path / "titles.csv").write_bytes(b"A title\n" * 100_000 + HEADER + ROW)
    # Each YAML alias doubles what the unit would print as.
    aliases = "".join(f"# k{i}: &k{i} [*k{i - 1}, *k{i - 1}]\n" for i in range(1, 40))
    (tmp_path / "t.ecsv").write_text(
        f"# %ECSV 1.0\n# ---\n# k0: &k0 [s]\n{aliases}"
        "# datatype: [{name: n_on, datatype: int64, unit: *k39}]\nn_on n_off alpha\n1 2 3\n"
    )
    files = "remarks.csv", "titles.csv", "t.ecsv"
    said = capped(*(f"read_catalog({name!r})" for name in files)).splitlines()
    assert "no row in its first 1 MiB" in said[0]
    assert "n_on" in said[1]
    assert said[2] == "accepted"


def test_ogip_files_that_declare_too_much(capped, tmp_path):
    edges = np.arange(1.0, 1026)
    parameters = table("PARAMETERS", {"NAME": ("1A", ["a"])}, NINTPARM=1)
    path = write(tmp_path / "t.mod", parameters, table("ENERGIES", energies(edges)), ADDMODEL=True)
    spectra = table("SPECTRA", {"INTPSPEC": ("1024E", np.ones((1, 1024)))}).header
    spectra["NAXIS2"] = 2880 * 100
    with path.open("ab") as file:
        file.write(spectra.tostring().encode())
    os.truncate(path, path.stat().st_size + spectra["NAXIS1"] * spectra["NAXIS2"])

    runs = {"N_GRP": 1, "F_CHAN": 1, "N_CHAN": 2**31 - 1, "MATRIX": 1}
    columns = energies(edges[:2]) | {name: ("J", [value]) for name, value in runs.items()}
    write_rmf(tmp_path / "r.rmf", edges[:3], table("MATRIX", columns))
    write_pha(tmp_path / "s.pha", [1, 2], [3, 4])
    said = capped(
        "from onoff_jax.io.ogip import table_model; table_model.read_table_model('t.mod')",
        "from onoff_jax.io import ogip; ogip.read_spectrum('s.pha').instrument.response(...)",
    ).splitlines()
    assert "more than 268,435,456 values" in said[0]
    assert "N_CHAN in r.rmf does not fit its MATRIX" in said[1]
