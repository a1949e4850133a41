"""Exact rates over a known background, against SciPy's Poisson law and simulated counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import onoff_jax as oj
from onoff_jax.verification.rows import ExactRow

COUNTS = np.arange(80)


@pytest.mark.parametrize("statistic", ["bayes_z", "li_ma", "excess"])
@pytest.mark.parametrize("background", [0, 0.05, 3])
def test_detection_rates(statistic, background):
    first = next(n for n in COUNTS if ExactRow(n, background=background)[statistic] >= 3)
    signal, rule = np.array([0, 4]), {"statistic": statistic, "threshold": 3}
    found = oj.detection_rate(signal, background=background, **rule)
    assert_allclose(found, stats.poisson.sf(first - 1, signal + background), rtol=1e-9)
    believed = oj.detection_rate(0, 5, background=background, **rule)
    assert believed == approx(stats.poisson.sf(first - 1, 5), rel=1e-9)


def test_a_threshold_keeps_its_false_alarms():
    threshold, rate = oj.detection_threshold(background=3, false_alarm=1e-4, statistic="z_bi")
    last_kept_out = stats.poisson.isf(1e-4, 3)
    assert rate == approx(stats.poisson.sf(last_kept_out, 3), rel=1e-9)
    assert 0 < threshold - stats.norm.isf(stats.poisson.sf(last_kept_out - 1, 3)) <= 1e-3


def test_the_time_to_detect_reaches_the_chance():
    time = oj.time_to_detect(2, background=10, statistic="z_bi", threshold=3)
    first = stats.poisson.isf(stats.norm.sf(3), 10 * time) + 1
    assert stats.poisson.sf(first - 1, 12 * time) == approx(0.5, abs=0.02)


def test_the_expected_limit_is_that_of_the_median_count():
    found = oj.expected_limit(background=3.3)
    assert found.median == approx(ExactRow(3, background=3.3)["upper_limit"], abs=1e-7)


@pytest.mark.parametrize(("signal", "background"), [(0, 0.3), (2, 0.3), (5, 3)])
def test_simulated_counts_agree(signal, background):
    size = 3000
    r = oj.analyze(
        np.random.default_rng(1).poisson(signal + background, size), background=background
    )
    seen = r.bayes_z >= 2, (r.hpd_low <= signal) & (signal <= r.hpd_high), signal <= r.upper_limit
    rate = oj.detection_rate(signal, background=background, threshold=2)
    exact = np.array([rate, *oj.coverage(signal, background=background)])
    assert (abs(np.mean(seen, axis=1) - exact) <= 4 * np.sqrt(exact * (1 - exact) / size)).all()


def test_bad_calls_and_rows():
    with pytest.raises(oj.InputError, match="in place of `alpha`"):
        oj.detection_rate(1, 2, 0.2, background=2)
    with pytest.raises(oj.InputError, match="give `mu_bkg` and `alpha`"):
        oj.coverage(1, 2)
    with pytest.warns(oj.BadRowsWarning, match="negative"):
        assert np.isnan(oj.detection_rate(1, 2, background=[2, -1])).tolist() == [False, True]
