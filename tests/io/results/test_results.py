"""Writing and reading result files, and summing them up."""

import tracemalloc

import h5py
import mpmath
import numpy as np
import pytest
from astropy.table import Table

from onoff_jax.errors import InputError
from onoff_jax.io.atomic import atomic_write
from onoff_jax.io.block import Column
from onoff_jax.io.results import file_format
from onoff_jax.io.results.reader import read_results
from onoff_jax.io.results_writer import Rows, join_results, write_results
from onoff_jax.studies.summary import after_trials, summarize

NAMES = ["070521", "Boötes Ⅰ", "", "a" * 300, "e"]
GRID = np.arange(15.0).reshape(5, 3)


def write(path, columns, extra=None, **attributes):
    with atomic_write(path, overwrite=True) as stream:
        write_results(stream, Rows(columns, extra or {}), attributes)
    return path


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A file joined from three, of which one is empty, read in blocks of one or two rows."""
    monkeypatch.setattr(file_format, "BLOCK_BYTES", 50)
    parts = []
    for rows in (slice(0, 3), slice(3, 3), slice(3, 5)):
        index = np.arange(5)[rows]
        columns = {
            "name": np.array([name.encode() for name in NAMES[rows]], "S"),
            "mode": index / 2,
            "grid/signal": GRID[rows],
            "grid/logpdf": -GRID[rows],
        }
        extra = {
            "v/c": Column(index, index == 4, "km / s"),
            "mode": Column(index > 1),
            "input_mode": Column(index + 10),
            ".": Column(index + 20),
        }
        parts.append(write(tmp_path / f"{len(parts)}.h5", columns, extra))
    with atomic_write(tmp_path / "results.h5") as stream:
        join_results(stream, parts, {"hpd": 0.68, "settings": {"methods": ["rolke"]}})
    return tmp_path / "results.h5"


def test_astropy_and_h5py_open_it_without_us(path):
    table = Table.read(path, path="results")
    assert list(table["name"]) == NAMES
    assert table["mode"].tolist() == [0, 0.5, 1, 1.5, 2]
    assert (table.meta["format_version"], table.meta["hpd"]) == (1, 0.68)
    with h5py.File(path) as file:
        assert h5py.check_string_dtype(file["results"].dtype["name"]) == ("utf-8", 300)
        assert np.array_equal(file["grid/logpdf"], -GRID)
        assert dict(file["input/v%2Fc"].attrs) == {"name": "v/c", "unit": "km / s"}
        assert file["input_mask/v%2Fc"][:].tolist() == [False] * 4 + [True]
        assert read_results(path).settings == {"methods": ["rolke"]}


def test_the_input_comes_beside_the_results(path):
    table = read_results(path).to_table()
    assert table.colnames == ["name", "mode", "v/c", "input_input_mode", "input_mode", "."]
    assert (table["v/c"].tolist(), table["v/c"].unit) == ([0, 1, 2, 3, None], "km / s")
    assert table["input_mode"].tolist() == [10, 11, 12, 13, 14]
    frame = read_results(path).to_pandas()
    assert frame["name"].tolist() == NAMES
    assert frame["v/c"].isna().tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    "rows", [3, -1, slice(1, 4), slice(None, None, -2), [4, 0, 4, -2], [], GRID[:, 0] > 4]
)
def test_rows_are_chosen_as_in_numpy(path, rows):
    results = read_results(path)
    assert np.array_equal(results.grid.signal[rows], GRID[rows])
    assert np.array_equal(results.grid.signal[rows, 1], GRID[rows, 1])
    assert np.array_equal(results.read(rows)["mode"], results.mode[rows])


def test_a_row_past_the_end_is_an_error(path):
    with pytest.raises(IndexError):
        read_results(path).read([5])


def test_grids_are_not_loaded(tmp_path):
    grid = np.ones((100, 10_000))
    path = write(tmp_path / "r.h5", {"x": grid[:, 0], "grid/signal": grid, "grid/logpdf": grid})
    tracemalloc.start()
    results = read_results(path)
    assert (results["x"].sum(), results.grid.signal[7].sum()) == (100, 10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < grid.nbytes / 10


def test_a_newer_format_is_refused_in_words(path):
    with h5py.File(path, "r+") as file:
        file["results"].attrs["format_version"] = 2
    with pytest.raises(InputError, match=r"format_version 2.*newer.*upgrade"):
        read_results(path)


def test_other_files_are_refused(path, tmp_path):
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:-10])
    (tmp_path / "text.h5").write_text("n_on,n_off")
    Table({"n_on": [1]}).write(tmp_path / "catalog.h5", path="results")
    for name in ("cut.h5", "text.h5", "catalog.h5", "absent.h5"):
        with pytest.raises(InputError, match=f"{name}.*onoff run"):
            read_results(tmp_path / name)


def test_a_replaced_file_is_not_mixed_with_the_first(path):
    results = read_results(path)
    write(path, {"mode": np.zeros(5)})
    with pytest.raises(InputError, match="has changed"):
        results["mode"]


@pytest.mark.parametrize("top", [0, 1, 7, 2000])
def test_the_summary_finds_the_best_rows_across_blocks(tmp_path, monkeypatch, top):
    monkeypatch.setattr(file_format, "BLOCK_BYTES", 1000)
    rng = np.random.default_rng(1)
    status = rng.choice(np.uint8([0, 0, 0, 1, 3]), 1000)
    z = np.where(status, np.nan, rng.integers(0, 80, 1000) / 10)
    path = write(tmp_path / "r.h5", {"log_b01": -z * z, "bayes_z": z, "status": status})
    summary = summarize(read_results(path), top=top)
    good = [row for row in range(1000) if status[row] == 0]
    assert summary.top_index.tolist() == sorted(good, key=lambda row: -z[row])[:top]
    assert summary.bad == {code: list(status).count(code) for code in (1, 3)}
    assert (summary.good, summary.detections) == (len(good), sum(z[row] >= 5 for row in good))


@pytest.mark.parametrize("trials", [1, 47, 1e8])
@pytest.mark.parametrize("z", [-40, 0, 1, 3, 6, 8.5, 10.5, 37, 39, 100, 1e5])
def test_significance_after_trials(z, trials):
    with mpmath.workdps(60):
        chance = -mpmath.expm1(trials * mpmath.log1p(-mpmath.ncdf(-z)))
        expected = 0
        if chance < 0.5:
            start = mpmath.sqrt(-2 * mpmath.log(chance))
            expected = mpmath.findroot(lambda x: mpmath.log(mpmath.ncdf(-x) / chance), start)
    assert after_trials(z, trials) == pytest.approx(float(expected), rel=1e-11, abs=1e-12)
