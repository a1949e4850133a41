"""A source that leaks, against mpmath, and against draws from the model itself."""

import make_measurements
import numpy as np
import pytest
import references
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import onoff_jax as oj
from onoff_jax.verification.rows import ExactRow

ROW, SHARES = (60, 40, 0.5), {"containment": 0.5, "leakage": 0.4}


def each_row(**row):
    """With every input a column, all tests share one compilation."""
    names = "n_on", "n_off", "alpha", "containment", "leakage", "alpha_sigma"
    columns = np.broadcast_arrays(*(np.atleast_1d(row.get(name, 0.0)) for name in names))
    return dict(zip(names, columns, strict=True))


def is_cut(table):
    """Rows with much of their mass past the second cut. The others would compile every regime."""
    widening = 1 + table["alpha_sigma"] ** 2 * table["n_off"]
    cut = table["containment"] / (table["containment"] + table["leakage"] / widening)
    return stats.beta.sf(cut, table["n_on"] + 0.5, table["n_off"] / widening + 1) > 1e-9


ONE = each_row(n_on=60, n_off=40, alpha=0.5, **SHARES)


def test_the_supplied_table():
    table = references.read(references.FOLDER / "measurements/leakage.csv")
    row = each_row(**{name: table[name] for name in table.dtype.names[:5]})
    found = oj.analyze(**row)
    assert_allclose(found.log_b01, table["log_b01"], rtol=0, atol=1e-6)
    assert_allclose(found.upper_limit, table["upper_limit"], rtol=0, atol=1e-6)
    assert_allclose(oj.posterior_quantile(0.5, **row), table["median"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("path", references.other_tables("leaking"), ids=lambda path: path.stem)
def test_reference_tables(path):
    table = references.read(path)
    errors = references.errors_of(table[is_cut(table)], references.prior_of(path))
    worst = {name: x.max() for name, x in errors.items()}
    assert all(error <= 1 for error in worst.values()), worst


def test_cut_rows_of_the_whole_domain_converge_and_are_in_order():
    settings = make_measurements.Settings(0.68, 0.99, "jeffreys")
    rows = [row for _, row in make_measurements.draw("leaking", 100, 7, settings)]
    table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    r = oj.analyze(**{name: column[is_cut(table)] for name, column in table.items()})
    assert r.status.size > 400
    assert not r.status.any()
    assert (np.diff([0 * r.mode, r.hpd_low, r.mode, r.hpd_high], axis=0) >= 0).all()
    assert (r.upper_limit > r.hpd_low).all()


def test_samples_follow_both_cuts():
    rng = np.random.default_rng(3)
    x, y = rng.gamma(60.5, size=40_000), rng.gamma(40.5, size=40_000)
    direct = ((x - 0.5 * y) / 0.3)[(x > 0.5 * y) & (0.4 * x < 0.5 * y)]
    (draws,) = oj.posterior_samples(**ONE, size=2000, seed=1)
    assert stats.ks_2samp(draws, direct).pvalue > 0.01
    assert oj.posterior_quantile(0.5, **ONE) == approx(99.2, abs=0.05)


def test_the_density_far_into_its_tail_feels_a_cut_that_removes_no_mass():
    row = {"n_on": 9, "n_off": 150, "alpha": 0.07, "containment": 0.5, "leakage": 0.26}
    signal = np.array([0, 1e-7, 5, 300, 8000])
    exact = list(map(ExactRow(**row).posterior.logpdf, signal))
    assert_allclose(oj.posterior_logpdf(signal, **each_row(**row)), exact, rtol=1e-8)


def test_a_grid():
    (signal,), (logpdf,) = oj.posterior_grid(**ONE)
    exact = ExactRow(*ROW, **SHARES).posterior
    assert_allclose(logpdf[::51], list(map(exact.logpdf, signal[::51])), rtol=1e-8)
    assert np.trapezoid(np.exp(logpdf), signal) == approx(1, abs=1e-3)


def test_the_excess_is_whole_and_the_significance_is_unchanged():
    r = oj.analyze(**ONE)
    assert r.excess == approx(40 / 0.3)
    assert r.li_ma == approx(ExactRow(*ROW)["li_ma"])


def test_bad_rows():
    shares = {"containment": [0.5, 0.2, 0, 1.2, 0.5, np.nan], "leakage": [0.4] * 4 + [-0.1, 0.4]}
    with pytest.warns(oj.BadRowsWarning, match="5 of 6 rows.*not above alpha times leakage"):
        r = oj.analyze(**each_row(n_on=60, n_off=40, alpha=0.5, **shares))
    assert r.status.tolist() == [0, *[oj.Status.BAD_SHARE] * 4, oj.Status.MISSING]
    assert np.isnan([r.log_b01, r.mode, r.li_ma]).tolist() == [[False] + [True] * 5] * 3
