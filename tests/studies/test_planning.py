import mpmath
import numpy as np
import pytest
from scipy import stats

import onoff_jax as oj

SIGNAL, BACKGROUND = np.exp(np.random.default_rng(0).uniform(-5, [[6], [9]], (2, 400)))


def law(mean, background, uncertain, systematic):
    """The count's distribution: a Poisson law whose mean follows a gamma law."""
    if not uncertain and not systematic:
        return stats.poisson(mean)
    mean = mean + uncertain
    variance = uncertain * mean + (systematic * background) ** 2
    return stats.nbinom(mean**2 / variance, mean / (mean + variance))


@pytest.mark.parametrize("uncertain", [False, True])
@pytest.mark.parametrize("systematic", [0, 0.3])
def test_distinguishability_matches_scipy(uncertain, systematic):
    # SciPy's negative binomial loses digits where the error is tiny beside the mean.
    background = np.maximum(BACKGROUND, SIGNAL / 10 * bool(systematic))
    found = oj.distinguishability(
        SIGNAL / 4, background / 4, time=4, uncertain=uncertain, systematic=systematic
    )
    n0 = np.floor(SIGNAL / np.log(1 + SIGNAL / background))
    miss = law(SIGNAL + background, background, uncertain, systematic).cdf(n0)
    false_alarm = law(background, background, uncertain, systematic).sf(n0)
    np.testing.assert_array_equal(found.n0, n0)
    np.testing.assert_allclose(found.miss, miss, rtol=1e-10, atol=1e-290)
    np.testing.assert_allclose(found.false_alarm, false_alarm, rtol=1e-10, atol=1e-290)
    value = 1 - (miss + false_alarm) / (2 - miss - false_alarm)
    np.testing.assert_allclose(found.value, value, rtol=0, atol=1e-11)


def test_a_huge_background_matches_mpmath():
    found = oj.distinguishability(3e4, 1e8)
    miss = mpmath.gammainc(int(found.n0) + 1, 1e8 + 3e4, regularized=True)
    assert found.miss == pytest.approx(float(miss), rel=1e-10)


@pytest.mark.parametrize("uncertain", [False, True])
def test_correct_decision_has_the_most_equal_tails(uncertain):
    signal, background = np.minimum(SIGNAL, 30), np.minimum(BACKGROUND, 200)
    found = oj.correct_decision(signal, background, uncertain=uncertain)
    counts = np.arange(300)[:, None]
    miss = law(signal + background, background, uncertain, 0).cdf(counts)
    false_alarm = law(background, background, uncertain, 0).sf(counts)
    best = np.abs(miss - false_alarm).argmin(axis=0)
    np.testing.assert_array_equal(found.n0, best)
    expected = 1 - (miss + false_alarm)[best, np.arange(len(best))] / 2
    np.testing.assert_allclose(found.value, expected, rtol=1e-11)


def test_no_signal_and_no_background():
    found = oj.distinguishability([0, 2, 0], [3.5, 0, 0])
    np.testing.assert_array_equal(found.n0, [3, 0, 0])
    miss = np.exp(-2)
    np.testing.assert_allclose(found.value, [0, 1 - miss / (2 - miss), 0], atol=1e-12)


def test_time_to_distinguish():
    time = oj.time_to_distinguish([1, 2, 0, 1], [50, 0, 1, 50], systematic=[0, 0, 0, 0.1])
    assert oj.distinguishability(1, 50, time=time[0]).value == pytest.approx(0.95, abs=1e-10)
    assert time[1] == pytest.approx(-np.log(0.1 / 1.05) / 2, rel=1e-10)
    assert time[2] == time[3] == np.inf


def test_time_to_detect():
    time = oj.time_to_detect([2, 2, 0], [10, 0, 1], 0.2, chance=0.9, statistic="li_ma")
    rate = oj.detection_rate(2 * time[0], 10 * time[0], 0.2, statistic="li_ma")
    assert rate == pytest.approx(0.9, abs=1e-5)
    # Without background, Li & Ma is the root of 2 n ln 6, which passes 5 at seven counts.
    assert time[1] == pytest.approx(stats.gamma.ppf(0.9, 7) / 2, rel=2e-6)
    assert time[2] == np.inf


def test_bad_rows_and_calls():
    with pytest.warns(oj.BadRowsWarning, match="2 of 3"):
        assert np.isnan(oj.distinguishability([1, -1, None], 1).value).tolist() == [0, 1, 1]
    with pytest.raises(oj.InputError, match="time"):
        oj.distinguishability(1, 1, time=-1)
    with pytest.raises(oj.InputError, match="probability"):
        oj.time_to_distinguish(1, 1, wanted=95)
