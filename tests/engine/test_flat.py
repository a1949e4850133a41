"""The flat prior's Bayes factor."""

import numpy as np
import pytest
from scipy import integrate, stats

import onoff_jax as oj
from tests.engine import method_oracles as oracles
from tests.engine.method_oracles import assert_within, measurement, published


def test_loredos_values():
    table = published("loredo_onoff")
    limits = {"s_min": table["s_min"], "s_max": table["s_max"]}
    b10 = np.exp(-oj.flat_log_bayes_factor(*measurement(table), **limits))
    assert_within(b10, table["b10_published"], 0.05)
    assert_within(b10, table["b10_recomputed"], 5e-7)


def test_against_loredos_sum_for_ranges_around_within_and_far_from_the_peak():
    rng = np.random.default_rng(3)
    n_on, n_off, alpha = oracles.random_rows(3, 60)
    n_on = np.floor(n_on % 60)
    s_max = 10 ** rng.uniform(-3, 6, 60)
    s_min = np.where(rng.random(60) < 0.5, 0, s_max * rng.random(60))
    expected = oracles.flat_log_b01(n_on, n_off, alpha, s_min, s_max)
    found = oj.flat_log_bayes_factor(n_on, n_off, alpha, s_min=s_min, s_max=s_max)
    assert_within(found, expected, 1e-8 * np.maximum(1, abs(expected)))


@pytest.mark.parametrize(
    ("n_on", "n_off", "alpha", "s_max"),
    [(2.5, 3.7, 0.3, 4), (0.3, 0, 2, 1), (1e6 + 900, 5e6, 0.2, 1500), (1e8, 1e8 - 3e4, 1, 1e4)],
)
def test_against_quadrature_for_fractional_and_large_counts(n_on, n_off, alpha, s_max):
    on, off = stats.gamma(n_on + 1), stats.gamma(n_off + 1, scale=alpha)
    span = off.ppf(1e-15), off.isf(1e-15)

    def average(function):
        return integrate.quad(lambda b: function(b) * off.pdf(b), *span, epsabs=0, epsrel=1e-7)[0]

    expected = np.log(s_max * average(on.pdf) / average(lambda b: on.cdf(b + s_max) - on.cdf(b)))
    found = oj.flat_log_bayes_factor(n_on, n_off, alpha, s_max=s_max)
    # SciPy's gamma density is no better than this at 1e8.
    assert found == pytest.approx(expected, abs=1e-6)


def test_bad_rows_and_calls():
    with pytest.warns(oj.BadRowsWarning, match="2 of 3"):
        found = oj.flat_log_bayes_factor([15, -1, 15], 5, 1, s_max=[100, 100, np.nan])
    assert np.isnan(found).tolist() == [False, True, True]
    with pytest.raises(oj.InputError, match="s_max above s_min"):
        oj.flat_log_bayes_factor(15, 5, 1, s_min=3, s_max=3)
    with pytest.raises(oj.InputError, match="s_min from 0"):
        oj.flat_log_bayes_factor(15, 5, 1, s_min=-1, s_max=3)
