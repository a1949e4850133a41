import csv

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from pyarrow import parquet

from onoff_jax.errors import ExportWarning, InputError
from onoff_jax.io.atomic import atomic_write
from onoff_jax.io.block import Column
from onoff_jax.io.results import export, file_format
from onoff_jax.io.results.export import export_results
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows, write_results

NAMES = ["=SUM(A1)", "070521", 'Bo"ötes, I', "# 4"]
MODES = [0.1 + 0.2, 15.0, np.nan, 1e-300]
LAST = np.array([False, False, False, True])


def text(*cells):
    return np.array([cell.encode() for cell in cells], "S")


def write(path, extra, rows=slice(None), **inputs):
    columns = {"name": text(*NAMES), "mode": np.array(MODES), "status": np.uint8([0, 0, 1, 0])}
    columns = {name: values[rows] for name, values in columns.items()}
    attributes = {"hpd": 0.68, "units": {"mode": "1 / s"}, "inputs": inputs}
    with atomic_write(path) as stream:
        write_results(stream, Rows(columns, extra), attributes)
    return path


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(file_format, "BLOCK_BYTES", 150)
    extra = {
        "flux/E": Column(np.float32([1.5, 2, 3, 4]), LAST, "1 / (cm2 s TeV)"),
        "runs": Column(np.int8([-128, 2, 3, 4]), LAST),
        "id": Column(np.int64([2**62 + 1, 2, 3, 4])),
        "seen": Column(LAST),
        "mode": Column(text("wobble", "on", "off", "?"), LAST),
        "dec": Column(text("-12.5", "+3", "1e1", "---")),
        "run": Column(text("1", "2", "3", "4")),
    }
    return write(tmp_path / "results.h5", extra, numerals=["dec"])


@pytest.mark.parametrize("suffix", [".ecsv", ".fits", ".parquet"])
def test_astropy_reads_back_values_types_and_units(source, suffix):
    assert export_results(source, source.with_suffix(suffix)) == 4
    table = Table.read(source.with_suffix(suffix))
    assert table.colnames[3:] == ["flux/E", "runs", "id", "seen", "input_mode", "dec", "run"]
    assert list(table["name"]) == NAMES
    np.testing.assert_array_equal(np.ma.filled(table["mode"].data, np.nan), MODES)
    assert (table["mode"].unit, table["flux/E"].unit) == ("1 / s", "1 / (cm2 s TeV)")
    for name, cells in {"flux/E": [1.5, 2, 3], "runs": [-128, 2, 3], "dec": [-12.5, 3, 10]}.items():
        found = np.ma.filled(table[name].data.astype(float), np.nan)
        np.testing.assert_array_equal(found, [*cells, np.nan])
    assert table["dec"].dtype.kind == "f"
    assert table["id"].tolist() == [2**62 + 1, 2, 3, 4]
    assert table["seen"].tolist() == LAST.tolist()
    assert list(Table(table, masked=True)["input_mode"].filled("")) == ["wobble", "on", "off", ""]
    assert list(table["run"]) == ["1", "2", "3", "4"]


def test_csv_keeps_every_digit_and_what_was_typed(source):
    export_results(source, source.with_suffix(".csv"))
    with source.with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=SUM(A1)", *NAMES[1:]]
    np.testing.assert_array_equal([float(row["mode"]) for row in rows], MODES)
    assert [row["dec"] for row in rows] == ["-12.5", "+3", "1e1", "---"]
    assert [row["runs"] for row in rows] == ["-128", "2", "3", ""]


def test_no_csv_cell_is_a_formula(tmp_path):
    risky, plain = ["+A1", "-2+3", "@SUM(A1)", "\t=1"], ["+22:00:52.2", "-1e-3", "a=b", "-0,5"]
    extra = {"=risky": Column(text(*risky)), "plain": Column(text(*plain))}
    export_results(write(tmp_path / "r.h5", extra), tmp_path / "t.csv")
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8").splitlines()))
    assert [row["'=risky"] for row in rows] == [f"'{cell}" for cell in risky]
    assert [row["plain"] for row in rows] == plain


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("1", "-2", "", "5853498713190525696"), [1, -2, None, 5853498713190525696]),
        (("1", "2", "3", "0.5"), [1.0, 2.0, 3.0, 0.5]),
        (("1", "2", "3", "070521"), None),
        (("1", "2", "3", "9999999999999999999"), None),
        (("0.5", "2", "3", "5853498713190525697"), None),
        (("1", "2", "3", "<4"), None),
        (("1", "2", "123456789012345.00001", "123456789012345.00002"), None),
        (("1", "2", "0.250000000000000000000", f"{0.1:.20f}"), [1.0, 2.0, 0.25, 0.1]),
    ],
)
def test_a_csv_column_becomes_numbers_only_if_nothing_is_lost(tmp_path, cells, expected):
    path = write(tmp_path / "r.h5", {"x": Column(text(*cells))}, numerals=["x"])
    found = read_results(path).to_table()["x"].tolist()
    assert repr(found) == repr(expected or list(cells))


@pytest.mark.filterwarnings("ignore:It is strongly recommended that column names")
def test_fits_holds_what_its_standard_has_no_word_for(tmp_path):
    extra = {
        "Mode": Column(np.uint64([2**64 - 1, 0, 1, 2])),
        "θ²": Column(np.float16([1, 2, 3, 4]), unit="Crab"),
    }
    export_results(write(tmp_path / "r.h5", extra), tmp_path / "t.fits")
    with fits.open(tmp_path / "t.fits") as file:
        file.verify("exception")
        table = file["RESULTS"]
        assert table.columns.names[3:] == ["input_Mode", r"\u03b8\xb2"]
        assert (table.header["TUNIT5"], table.header["HPD"]) == ("Crab", 0.68)
        assert int(table.data["input_Mode"][0]) == 2**64 - 1


def test_parquet_has_nulls_and_units_for_other_readers(source):
    export_results(source, source.with_suffix(".parquet"))
    table = parquet.read_table(source.with_suffix(".parquet"))
    assert table["runs"].to_pylist() == [-128, 2, 3, None]
    assert table.schema.field("mode").metadata == {b"unit": b"1 / s"}


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".fits", ".parquet"])
def test_an_empty_shard_gives_an_empty_table(tmp_path, suffix):
    export_results(write(tmp_path / "r.h5", {}, slice(0)), tmp_path / f"t{suffix}")
    table = Table.read(tmp_path / f"t{suffix}")
    assert (len(table), table.colnames) == (0, ["name", "mode", "status"])


def test_bad_outputs_are_refused(tmp_path):
    catalog, other = tmp_path / "catalog.csv", tmp_path / "other.csv"
    catalog.touch()
    other.touch()
    source = write(tmp_path / "r.h5", {}, files=[str(catalog)])
    with pytest.raises(InputError, match="is an input"):
        export_results(source, catalog, overwrite=True)
    with pytest.raises(InputError, match="`overwrite`"):
        export_results(source, other)
    with pytest.raises(InputError, match=r"\.csv, \.ecsv, \.fits, \.parquet"):
        export_results(source, tmp_path / "table.xlsx")


def test_the_command_gives_one_warning_that_names_the_columns(tmp_path, onoff):
    extra = {
        "flag": Column(~LAST, LAST),
        "who": Column(np.array([b"M\xfcller", b"a\\b", b"", b"c"])),
        "x" * 80: Column(np.arange(4)),
    }
    status, _, err = onoff("export", write(tmp_path / "r.h5", extra), tmp_path / "t.fits")
    assert (status, err.count("\n"), err[:8]) == (0, 1, "warning:")
    assert all(f"'{name}'" in err for name in ("flag", "who", "x" * 68))
    table = Table.read(tmp_path / "t.fits")
    assert table["flag"].tolist() == [1, 1, 1, None]
    assert table["who"].tolist()[:2] == [r"M\xfcller", r"a\\b"]


def test_fits_leaves_out_the_columns_past_its_last(source, monkeypatch):
    monkeypatch.setitem(export._FORMATS, ".fits", export.FITS._replace(max_columns=8))
    with pytest.warns(ExportWarning, match="leaves out 'dec', 'run'$"):
        export_results(source, source.with_suffix(".fits"))
    assert fits.getval(source.with_suffix(".fits"), "TFIELDS", 1) == 8


def test_long_ids_with_a_blank_are_masked_integers_in_astropy_and_pyarrow(tmp_path):
    ids = [2**62 + 1, -(2**53) - 1, 7, None]
    extra = {"id": Column(text(*("" if i is None else str(i) for i in ids)), LAST, "s")}
    export_results(write(tmp_path / "r.h5", extra, numerals=["id"]), tmp_path / "t.parquet")
    table = Table.read(tmp_path / "t.parquet")
    assert table.colnames == ["name", "mode", "status", "id"]
    assert (table["id"].tolist(), table["id"].dtype, table["id"].unit) == (ids, np.int64, "s")
    assert parquet.read_table(tmp_path / "t.parquet")["id"].to_pylist() == ids
