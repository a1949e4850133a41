"""Identifiers keep every digit, from the input to the result."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits

import onoff_jax as oj
from onoff_jax.batch import run_catalog

BIG = 2**62


def write(path, ids):
    ones = np.ones(len(ids))
    pq.write_table(pa.table({"id": ids, "n_on": ones, "n_off": ones, "alpha": ones}), path)
    return path


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        (pa.decimal128(18, 0), ["900000000000000001", "900000000000000002"]),
        (pa.decimal128(38, 0), [f"{10**30 + 1}", f"{10**30 + 2}"]),
        (pa.decimal128(20, 5), ["123456789012345.00001", "123456789012345.00002"]),
        (pa.decimal256(50, 0), [f"{10**45 + 1}", f"{10**45 + 2}"]),
    ],
    ids=str,
)
def test_decimals_stay_apart(tmp_path, kind, ids):
    path = write(tmp_path / "t.parquet", pa.array(map(Decimal, [*ids, ids[0]]), kind))
    groups = oj.read_catalog(path, group_by="id")
    assert (groups.name.astype(str).tolist(), groups.n_on.tolist()) == (ids, [2, 1])
    assert oj.read_catalog(path).extra["id"].values[:2].astype(str).tolist() == ids


@pytest.mark.parametrize(
    "other",
    [
        pa.array([2**64 - 1, None], pa.uint64()),
        pa.array([BIG + 3, 5], pa.uint64()),
        pa.array([None, None]),
        pa.array([None, None], pa.float64()),
        pa.array([0.5, None]),
    ],
    ids=["past int64", "unsigned", "nulls", "blank floats", "floats"],
)
def test_a_column_whose_type_differs_between_files(tmp_path, other):
    first = pa.array([BIG + 1, None, -BIG - 1])
    sources = [write(tmp_path / "a.parquet", first), write(tmp_path / "b.parquet", other)]
    run_catalog(sources, tmp_path / "results.h5")
    found = oj.read_results(tmp_path / "results.h5").to_table()["id"].tolist()
    assert list(map(str, found)) == list(map(str, first.to_pylist() + other.to_pylist()))


def test_rows_whose_id_is_nan_are_no_group(tmp_path):
    path = write(tmp_path / "t.parquet", [7.0, np.nan, np.nan])
    np.testing.assert_array_equal(oj.read_catalog(path, group_by="id").n_on, [1, np.nan])


def test_fits_integers_with_an_offset(tmp_path):
    columns = [fits.Column(name, "K", array=[1, 2]) for name in ("id", "n_on", "n_off", "alpha")]
    hdu = fits.BinTableHDU.from_columns(columns)
    hdu.header["TZERO1"] = BIG
    hdu.writeto(path := tmp_path / "t.fits")
    assert oj.read_catalog(path).extra["id"].values.tolist() == [BIG + 1, BIG + 2]
