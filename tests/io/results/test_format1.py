"""Result files of release 0.1.0 still open as what they are. See tests/data/README.md."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.table import Table

import onoff_jax as oj
from onoff_jax.spectra import read_fits

FOLDER = Path(__file__).parents[2] / "data" / "format1"
ROWS = {
    "catalog": 3,
    "shard0": 2,
    "shard1": 1,
    "flux": 1,
    "simulation": 20,
    "population": 3,
    "fit": 2,
}


def sample(kind):
    return FOLDER / f"{kind}.h5"


def stored(path, name="results"):
    with h5py.File(path) as file:
        return file[name][:]


@pytest.mark.parametrize("kind", ROWS)
def test_each_kind_is_read_and_exported(onoff, tmp_path, kind):
    results, table = oj.read_results(sample(kind)), stored(sample(kind))
    assert (results.attrs["format_version"], len(results)) == (1, ROWS[kind])
    assert results.kind == (kind if kind in ("simulation", "population", "fit") else "catalog")
    assert results.attrs["versions"]["onoff-jax"] == "0.1.0"
    assert not re.search(rb'"(/|[A-Z]:\\)', sample(kind).read_bytes()), "it holds a local path"
    assert onoff("export", sample(kind), tmp_path / "table.ecsv").status == 0
    for found in (results.to_table(), Table.read(tmp_path / "table.ecsv")):
        for name in table.dtype.names:
            text = table[name].dtype.kind == "S"
            expected = np.strings.decode(table[name], "utf-8") if text else table[name]
            np.testing.assert_array_equal(np.asarray(found[name]), expected)


@pytest.mark.parametrize("kind", [kind for kind in ROWS if kind != "fit"])
def test_measurements_are_shown(onoff, kind):
    good = np.sum(stored(sample(kind))["status"] == 0)
    assert f" {good} good, {ROWS[kind] - good} bad" in onoff("show", sample(kind)).out


def test_a_catalog_has_its_grids_rates_and_other_columns():
    results = oj.read_results(sample("catalog"))
    table = results.to_table()
    assert table["name"].tolist() == ["GRB080825C", "GRB080330", "Boötes"]
    assert table["redshift"].tolist() == [None, 1.51, 0.5]
    assert table["id"].tolist() == ["070521", "080330", "000001"]
    assert table["status"].tolist() == [0, 0, 2]
    np.testing.assert_array_equal(results.mode_rate, results.mode / [2, 4, 1])
    area = np.trapezoid(np.exp(results.grid.logpdf[:2]), results.grid.signal[:2])
    np.testing.assert_allclose(area, 1, atol=0.05)


def test_shards_merge_into_the_catalog(tmp_path):
    merged = oj.merge_shards([sample("shard1"), sample("shard0")], tmp_path / "all.h5").path
    for name in ("results", "grid/logpdf", "input/id", "input_mask/redshift"):
        assert stored(merged, name).tobytes() == stored(sample("catalog"), name).tobytes()


def test_fluxes_keep_their_unit():
    assert oj.read_results(sample("flux")).to_table()["mode_flux"].unit == "1 / (s cm2)"


def test_a_simulation_is_reported(onoff):
    sources = np.sum(stored(sample("simulation"))["mu_sig"] > 0)
    report = onoff("simulate", "--report", sample("simulation")).out
    assert "mu_sig = 50, fraction = 0.5" in report
    assert re.search(rf"^sources +{sources} ", report, re.MULTILINE)


def test_a_population_keeps_its_selection():
    results = oj.read_results(sample("population"))
    assert results.selected.tolist() == [1, 0, 0]
    assert results.attrs["population_log_b01"] < 0


def test_a_fit_is_compared(onoff):
    fits = read_fits(sample("fit"))
    assert (fits.models, list(fits.names)) == (("plain", "steep"), ["s0.pha", "s1.pha"])
    index = stored(sample("fit"), "samples/plain/index")
    np.testing.assert_array_equal(fits.samples("plain")["index"], index)
    assert "Best model for 2 sources: plain" in onoff("fit", sample("fit")).out
