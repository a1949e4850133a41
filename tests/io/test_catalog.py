"""The binary formats, pieces, and several files at once."""

import gzip
import pickle
import random
import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.block import concatenate
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog

fits = pytest.importorskip("astropy.io.fits")
tables = pytest.importorskip("astropy.table")

ROWS = 50
INDEX = np.arange(ROWS)
FORMATS = ["fits", "fits.gz", "h5", "parquet", "ecsv", "ecsv.gz"]


def write(table, path):
    plain = path.with_name(path.name.removesuffix(".gz"))
    options = {"path": "data/runs", "serialize_meta": True} if plain.suffix == ".h5" else {}
    table.write(plain, **options)
    if plain != path:
        path.write_bytes(gzip.compress(plain.read_bytes()))
    return path


def survey():
    return tables.Table(
        {
            "source": [f"{i:06}" for i in INDEX],
            "n_on": tables.MaskedColumn(INDEX.astype("i2"), mask=INDEX == 3, fill_value=-99),
            "n_off": (INDEX + 40_000).astype("u2"),
            "alpha": np.full(ROWS, 0.25, "f4"),
            "live": tables.Column(INDEX + 0.5, unit="h"),
            "run/id": tables.MaskedColumn(INDEX + 2**60, mask=INDEX == 7),
            "flux": tables.Column(INDEX / 4, unit="m"),
            "good": INDEX % 2 == 0,
        }
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_pieces_read_in_any_order_and_elsewhere(tmp_path, suffix):
    path = write(survey(), tmp_path / f"survey.{suffix}")
    catalog = pickle.loads(pickle.dumps(open_catalog([path], ReadOptions(exposure="live"))))
    assert catalog.rows == (None if "ecsv" in suffix else ROWS)
    assert (catalog.exposure_unit, catalog.files) == ("h", (str(path),))

    pieces = list(catalog.pieces(16))
    blocks = [pickle.loads(pickle.dumps(piece)).read() for piece in reversed(pieces)][::-1]
    assert list(map(len, blocks)) == [16, 16, 16, 2]
    for block in (concatenate(blocks), concatenate([piece.read() for piece in pieces])):
        np.testing.assert_array_equal(block.n_on, np.where(INDEX == 3, np.nan, INDEX))
        np.testing.assert_array_equal(block.n_off, INDEX + 40_000)
        np.testing.assert_array_equal(block.alpha, 0.25)
        np.testing.assert_array_equal(block.exposure, INDEX + 0.5)
        assert block.name[12] == b"000012"
        assert list(block.extra) == ["run/id", "flux", "good"]
        run, flux, good = block.extra.values()
        assert (run.values[9], run.mask.nonzero()[0].tolist()) == (2**60 + 9, [7])
        assert (flux.values[2], flux.unit, flux.values.dtype.isnative) == (0.5, "m", True)
        assert good.values[:2].tolist() == [True, False]


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_rows(tmp_path, suffix):
    table = tables.Table({"n_on": [1], "n_off": [1], "alpha": [1.0]})[:0]
    assert len(read_catalog(write(table, tmp_path / f"none.{suffix}"))) == 0


@pytest.mark.parametrize("suffix", FORMATS[:4])
def test_a_cut_file_is_refused(tmp_path, suffix):
    path = write(tables.vstack([survey()] * 20), tmp_path / f"survey.{suffix}")
    data = path.read_bytes()
    for fraction in (0.05, 0.5, 0.9):
        path.write_bytes(data[: int(fraction * len(data))])
        with pytest.raises(InputError, match="cut short"):
            read_catalog(path)


@pytest.mark.parametrize("suffix", ["fits", "parquet", "ecsv"])
def test_a_damaged_file_raises_nothing_but_input_errors(tmp_path, suffix):
    path = write(survey(), tmp_path / f"survey.{suffix}")
    data, rng, refused = path.read_bytes(), random.Random(2), 0
    for _ in range(60):
        changed = bytearray(data)
        for _ in range(8):
            changed[rng.randrange(len(data))] = rng.choice(b"019 '=.A\xff")
        path.write_bytes(changed)
        try:
            read_catalog(path)
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("suffix", ["fits", "h5", "parquet", "ecsv"])
def test_vectors_give_a_measurement_for_each_element(tmp_path, suffix):
    counts = np.arange(6).reshape(2, 3)
    table = tables.Table(
        {
            "TIME": [10.0, 20.0],
            "COUNTS": counts,
            "BACK_COUNTS": 10 * counts,
            "BACKRATIO": [0.1, 0.2],
            "RATE": counts / 2,
            "POSITION": np.zeros((2, 2)),
        }
    )
    catalog = open_catalog([write(table, tmp_path / f"curve.{suffix}")], ReadOptions())
    blocks = [piece.read() for piece in catalog.pieces(4)]
    block = concatenate(blocks)
    assert (list(map(len, blocks)), catalog.left_out) == ([3, 3], ("POSITION",))
    assert (block.n_on.tolist(), block.n_off[4]) == ([0, 1, 2, 3, 4, 5], 40)
    assert block.alpha.tolist() == [0.1] * 3 + [0.2] * 3
    assert block.extra["TIME"].values.tolist() == [10] * 3 + [20] * 3
    assert block.extra["element"].values.tolist() == [0, 1, 2] * 2
    assert block.extra["RATE"].values[5] == 2.5


def test_fits_scaling_and_odd_columns(tmp_path):
    hdu = fits.BinTableHDU.from_columns(
        [
            fits.Column("flags", "11X", array=np.ones((2, 11), bool)),
            fits.Column("events", "PJ()", array=np.array([[1], [2, 3]], object)),
            fits.Column("n_on", "B", array=[200, 255], null=255),
            fits.Column("n_off", "E", array=[4, np.nan]),
            fits.Column("alpha", "I", array=[2, 4]),
        ]
    )
    hdu.header["TSCAL5"], hdu.header["TZERO5"] = 0.125, 0.5
    hdu.writeto(path := tmp_path / "odd.fits")
    block = read_catalog(path)
    np.testing.assert_array_equal([block.n_on, block.n_off], [[200, np.nan], [4, np.nan]])
    assert block.alpha.tolist() == [0.75, 1]
    with pytest.raises(InputError, match="variable length"):
        read_catalog(path, n_on="events")


def test_fits_ascii_table(tmp_path):
    columns = [
        fits.Column("name", "A6", array=["070521", "M87"]),
        fits.Column("n_on", "I5", array=[15, -1], null="-1"),
        fits.Column("n_off", "D12.4", array=[19, 1e5]),
        fits.Column("alpha", "F6.3", array=[0.125, 2]),
    ]
    fits.TableHDU.from_columns(columns).writeto(path := tmp_path / "ascii.fits")
    block = read_catalog(path)
    assert block.name.tolist() == [b"070521", b"M87"]
    expected = [[15, np.nan], [19, 1e5], [0.125, 2]]
    np.testing.assert_array_equal([block.n_on, block.n_off, block.alpha], expected)


def test_a_file_of_several_tables(tmp_path):
    def hdu(name, **columns):
        return fits.BinTableHDU(tables.Table(columns), name=name)

    hdus = [fits.PrimaryHDU(), hdu("GTI", START=[1]), hdu("SOFT", non=[1], noff=[2], alpha=[1])]
    fits.HDUList(hdus).writeto(one := tmp_path / "one.fits")
    assert read_catalog(one).n_on == [1]
    fits.HDUList([*hdus, hdu("HARD", non=[5], noff=[2], alpha=[1])]).writeto(tmp_path / "two.fits")
    with pytest.raises(InputError, match=r"'2 \(SOFT\)', '3 \(HARD\)'; choose one with `table`"):
        read_catalog(tmp_path / "two.fits")
    assert read_catalog(tmp_path / "two.fits", table="hard").n_on == [5]
    assert read_catalog(tmp_path / "two.fits", table="2").n_on == [1]
    with pytest.raises(InputError, match="no table 'X'"):
        read_catalog(one, table="X")


def test_hdf5_with_a_dataset_a_column(tmp_path):
    with h5py.File(path := tmp_path / "columns.h5", "w") as file:
        file["edges"] = np.arange(5.0)
        file["name"] = ["Boötes", "070521"]
        file["n_on"], file["n_off"], file["alpha"] = np.array([1, 2], ">i4"), [3, 4], 0.5
        file["t_on"], file["t_off"] = [30.0, 60.0], [1.0, 4.0]
        file["t_on"].attrs["unit"], file["t_off"].attrs["units"] = "min", "h"
        file["short/n_on"], file["short/n_off"], file["short/alpha"] = [1, 2], [3], [1, 1]
    block = read_catalog(path, table="/")
    assert [name.decode() for name in block.name] == ["Boötes", "070521"]
    assert (block.n_on.tolist(), block.alpha.tolist()) == ([1, 2], [0.5, 0.5])
    assert read_catalog(path, table="/", alpha="t_on/t_off").alpha == pytest.approx([0.5, 0.25])
    with pytest.raises(InputError, match=r"'n_off' .* has 1 rows, and 'n_on' has 2"):
        read_catalog(path, table="short")
    with pytest.raises(InputError, match="'/', '/short'; choose"):
        read_catalog(path)


def test_a_virtual_dataset_with_a_missing_file_is_not_read_as_zeros(tmp_path):
    with h5py.File(part := tmp_path / "part.h5", "w") as file:
        file["counts"] = [1, 2]
    layout = h5py.VirtualLayout((2,), int)
    layout[:] = h5py.VirtualSource("part.h5", "counts", (2,))
    with h5py.File(path := tmp_path / "whole.h5", "w") as file:
        file.create_virtual_dataset("n_on", layout)
        file["n_off"], file["alpha"] = [3, 4], 0.5
    assert read_catalog(path).n_on.tolist() == [1, 2]
    part.unlink()
    with pytest.raises(InputError, match=r"part\.h5 is missing"):
        read_catalog(path)


def test_parquet_types_and_row_groups(tmp_path):
    table = pa.table(
        {
            "when": pa.array(INDEX.astype("M8[D]")),
            "source": pa.array(["é", None] * (ROWS // 2)).dictionary_encode(),
            "n_on": pa.array(INDEX, mask=INDEX == 11),
            "n_off": pa.array(INDEX).cast(pa.decimal128(22, 2)),
            "alpha": ["1/4"] * ROWS,
            "nested": [{"a": 1}] * ROWS,
        }
    )
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=7)
    block = concatenate([piece.read() for piece in open_catalog([path], ReadOptions()).pieces(5)])
    np.testing.assert_array_equal(block.n_on, np.where(INDEX == 11, np.nan, INDEX))
    np.testing.assert_array_equal([block.n_off, block.alpha], [INDEX, [0.25] * ROWS])
    assert block.name[:2].tolist() == ["é".encode(), b""]
    assert block.extra["when"].values[1] == b"1970-01-02"


def test_files_that_differ_give_blocks_that_agree(tmp_path):
    first = write(survey()[:2], tmp_path / "a.fits")
    columns = {"id": ["x"], "non": [9], "noff": [8], "alpha": [0.5], "good": ["maybe"], "z": [0.1]}
    other = tables.Table(columns | {"live": [30.0], "flux": [1.0]}, units={"live": "min"})
    sources = [first, write(other, tmp_path / "b.ecsv")]
    catalog = open_catalog(sources, ReadOptions(exposure="live"))
    assert catalog.chosen["n_on"] == "n_on, non"
    assert len(list(catalog.pieces(10))) == 1
    block = concatenate([piece.read() for piece in catalog.pieces(2)])
    assert block.name.tolist() == [b"000000", b"000001", b"x"]
    assert block.exposure == pytest.approx([0.5, 1.5, 0.5])
    assert block.extra["good"].values.tolist() == [b"True", b"False", b"maybe"]
    assert block.extra["z"].mask.tolist() == [True, True, False]
    assert (block.extra["flux"].unit, block.extra["flux []"].values[2]) == ("m", 1)


def test_bad_sources(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_catalog(tmp_path / "none.csv")
    with pytest.raises(InputError, match="directory"):
        read_catalog(tmp_path)
    with pytest.raises(InputError, match="given twice"):
        read_catalog([tmp_path / "a.csv", tmp_path / "." / "a.csv"])


def test_each_format_imports_only_what_it_needs(tmp_path):
    paths = [write(survey(), tmp_path / f"survey.{s}") for s in ("h5", "parquet", "csv", "ecsv")]
    script = (
        "import sys; from onoff_jax.io.catalog import read_catalog\n"
        "read_catalog(sys.argv[1]); assert not {'pandas', 'pyarrow'} & set(sys.modules)\n"
        "read_catalog(sys.argv[2:]); assert not {'astropy', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
