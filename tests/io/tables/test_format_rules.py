"""What the FITS Standard 4.0 and the netCDF User's Guide say that stored values mean."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from astropy.io import fits

from onoff_jax.errors import InputError
from onoff_jax.io.catalog import read_catalog
from onoff_jax.io.fits import open_hdus


def write_fits(path, names, kind=fits.BinTableHDU, forms=("8A", "J"), **options):
    columns = [fits.Column("name", forms[0], array=names, **options)]
    ones = np.ones(len(names), int)
    columns += [fits.Column(name, forms[1], array=ones) for name in ("n_on", "n_off", "alpha")]
    kind.from_columns(columns).writeto(path)
    return path


def test_fits_text_ends_at_the_first_nul(tmp_path):
    path = write_fits(tmp_path / "t.fits", ["Crab@old", "Crab @\\x", "@Vela", "12345678"])
    data = path.read_bytes()
    path.write_bytes(data[:5760] + data[5760:].replace(b"@", b"\0").replace(b"\\", b"\xff"))
    assert read_catalog(path).name.tolist() == [b"Crab", b"Crab", b"", b"12345678"]
    assert read_catalog(path, group_by="name").n_on[0] == 2


def test_the_null_of_text_in_an_ascii_table(tmp_path):
    path = write_fits(tmp_path / "t.fits", ["M87", "n/a"], fits.TableHDU, ("A8", "I3"), null="n/a")
    assert read_catalog(path).name.tolist() == [b"M87", b""]


def test_reading_fits_in_threads_leaves_the_warnings_as_they_were(tmp_path):
    path = write_fits(tmp_path / "t.fits", ["Crab"])
    read_catalog(path)
    before = list(warnings.filters)
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    # Given the chance, the second enters after the first and also leaves after it.
    def first():
        with open_hdus(path):
            first_in.set()
            second_in.wait(0.3)
        first_out.set()

    def second():
        first_in.wait()
        with open_hdus(path):
            second_in.set()
            first_out.wait()

    with ThreadPoolExecutor(4) as pool:
        for reader in [pool.submit(first), pool.submit(second)]:
            reader.result()
        assert warnings.filters == before
        assert [len(block) for block in pool.map(read_catalog, [path] * 20)] == [1] * 20
    assert warnings.filters == before


def write_hdf5(path, stored, *, name="n_off", fillvalue=None, **attributes):
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=stored, fillvalue=fillvalue).attrs.update(attributes)
        for other in {"n_on", "n_off", "alpha"} - {name}:
            file[other] = np.ones(len(stored))
    return path


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.int16([2, 4]), {"scale_factor": 0.25}, [0.5, 1]),
        (np.int16([2, 4]), {"scale_factor": np.float32([0.5]), "add_offset": [100.0]}, [101, 102]),
        (np.int8([100, 127]), {"scale_factor": np.int8(2)}, [200, 254]),
        (np.int16([2, -1]), {"scale_factor": 0.5, "_FillValue": np.int16([-1])}, [1, np.nan]),
        (np.int16([2, 98, 99]), {"missing_value": [98, 99]}, [2, np.nan, np.nan]),
        (np.float32([2, 1e20]), {"missing_value": 1e20}, [2, np.nan]),
        (np.int16([0, 5, 11]), {"valid_range": [1, 10], "add_offset": 9.0}, [np.nan, 14, np.nan]),
        (np.int16([5, 11]), {"valid_max": 10}, [5, np.nan]),
        (np.int8([-56, -1]), {"_Unsigned": "true", "_FillValue": np.int8(-1)}, [200, np.nan]),
        (np.uint16([3, 65535]), {"fillvalue": 65535}, [3, np.nan]),
        (np.uint16([3, 65535]), {}, [3, 65535]),
    ],
)
def test_netcdf_attributes(tmp_path, stored, attributes, expected):
    counts = read_catalog(write_hdf5(tmp_path / "a.nc", stored, **attributes)).n_off
    np.testing.assert_array_equal(counts, expected)
    other = read_catalog(write_hdf5(tmp_path / "b.nc", stored, name="x", **attributes)).extra["x"]
    np.testing.assert_array_equal(np.where(other.missing, np.nan, other.values), expected)


@pytest.mark.parametrize("scale", ["0.5", [0.5, 2]])
def test_a_scale_that_is_not_one_number_is_refused(tmp_path, scale):
    with pytest.raises(InputError, match=r"'n_off' .* has the scale_factor"):
        read_catalog(write_hdf5(tmp_path / "t.nc", [1, 2], scale_factor=scale))


@pytest.mark.parametrize(
    "unit", [np.array([b"min"]), np.array(["min"], h5py.string_dtype()), np.bytes_("min ")]
)
def test_a_unit_in_any_form(tmp_path, unit):
    path = write_hdf5(tmp_path / "t.nc", [1.0], name="time", units=unit)
    assert read_catalog(path).extra["time"].unit == "min"


def test_attributes_of_a_compound_dataset(tmp_path):
    rows = np.ones(2, [(name, float) for name in ("n_on", "n_off", "alpha", "time")])
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("runs", data=rows).attrs["units"] = ["", "", "", "h"]
    assert read_catalog(path).extra["time"].unit == "h"
    with h5py.File(path, "a") as file:
        file["runs"].attrs["scale_factor"] = 2.0
    with pytest.raises(InputError, match="one scale_factor for all its columns"):
        read_catalog(path)


def test_a_netcdf_dimension_is_no_column(tmp_path):
    label = np.bytes_("This is a netCDF dimension but not a netCDF variable.         2")
    path = write_hdf5(tmp_path / "t.nc", np.zeros(2, ">f4"), name="row", NAME=label)
    assert read_catalog(path).extra == {}
