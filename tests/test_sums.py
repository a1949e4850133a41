import numpy as np
import pytest
from scipy.special import xlogy

from onoff_jax.errors import InputError
from onoff_jax.io import catalog
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog
from onoff_jax.io.tables import grouping
from onoff_jax.sums import sum_measurements


def total(n_on, n_off, alpha):
    arrays = (np.array(values, float) for values in (n_on, n_off, alpha))
    return tuple(value.item() for value in sum_measurements(np.zeros(len(n_on), int), *arrays))


def test_keeps_the_background_and_its_variance():
    # B = 10 + 2 and V = 10 + 0.1.
    assert total([3, 4], [10, 40], [1, 0.05]) == pytest.approx((7, 144 / 10.1, 10.1 / 12))


def test_constant_alpha_gives_whole_counts_despite_rounding():
    assert total([1, 2, 3], [7, 11, 13], [0.1, 0.1 * (1 - 1e-14), 0.1]) == (6, 31, 0.1)


def test_a_run_without_off_counts_still_counts_by_its_on_counts():
    # B = 0.05, and V / B would be 0.01. The on counts give (1 × 3 + 0.01 × 2 + 1) / 5.
    assert total([3, 2], [0, 5], [1, 0.01]) == pytest.approx((5, 0.05 / 0.804, 0.804))


def test_no_count_at_all_gives_the_largest_alpha():
    assert total([0, 0], [0, 0], [0.1, 0.3]) == (0, 0, 0.3)


@pytest.mark.parametrize("bad", [(-1, 5, 0.1), (1, -1, 0.1), (1, 0, 0), (np.nan, 5, 0.1)])
def test_a_bad_member_is_not_hidden_in_a_sum(bad):
    assert np.isnan(total(*zip(bad, (10, 20, 0.1), strict=True))).all()


def test_empty_fields_keep_a_unit_width_significance():
    fields, rng = 40_000, np.random.default_rng(5)
    alpha = np.tile([1, 0.05], fields)
    mean_off = np.tile([50, 1000], fields)
    counts = rng.poisson([alpha * mean_off, mean_off]).astype(float)
    n, m, a = sum_measurements(np.arange(2 * fields) // 2, *counts, alpha)
    # Li & Ma (1983), equation 17.
    ts = 2 * (xlogy(n, (1 + a) / a * n / (n + m)) + xlogy(m, (1 + a) * m / (n + m)))
    assert np.std(np.sign(n - a * m) * np.sqrt(ts.clip(0))) == pytest.approx(1, abs=0.02)


@pytest.fixture
def observations(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text(
        "run,source,n_on,n_off,alpha,time\n"
        "r1,Vela,3,10,1,2\nr2,Crab,1,0,0.1,1\nr3,Crab,1,0,0.1,1\nr4,Vela,4,40,0.05,3\n"
        "r5,Crab,1,0,0.4,1\nr6,M87,,1,0.1,1\nr7,M87,5,1,0.1,1\nr8,,5,1,0.1,1\n"
    )
    return path


@pytest.mark.parametrize("rows_at_once", [1, 3, 100])
def test_group_by(observations, monkeypatch, rows_at_once):
    monkeypatch.setattr(catalog, "_WHOLE_READ_ROWS", rows_at_once)
    block = read_catalog(observations, group_by="source", exposure="time")
    assert block.name.tolist() == [b"Vela", b"Crab", b"M87", b""]
    np.testing.assert_allclose(block.n_on, [7, 3, np.nan, np.nan])
    np.testing.assert_allclose(block.n_off[:2], [144 / 10.1, 0])
    np.testing.assert_allclose(block.alpha[:2], [10.1 / 12, (0.1 + 0.1 + 0.4 + 0.4) / 3])
    assert block.exposure.tolist() == [5, 3, 2, 1]
    assert block.extra["observations"].values.tolist() == [2, 3, 2, 1]
    assert open_catalog([observations], ReadOptions(group_by="source")).rows == 4


def test_too_many_groups(observations, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_GROUPS", 3)
    with pytest.raises(InputError, match="more than 3 groups"):
        read_catalog(observations, group_by="source")


def test_group_by_without_rows(tmp_path):
    (path := tmp_path / "none.csv").write_text("source,n_on,n_off,alpha\n")
    assert len(read_catalog(path, group_by="source")) == 0
