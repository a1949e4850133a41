import numpy as np
import pytest
from scipy import stats

import onoff_jax as oj


def test_probabilities_follow_bayes_theorem_far_below_underflow():
    log_z = np.log([[0.1, 0.2, 0.4], [0.3, 0.3, 0.3]]) - 1e4
    expected = np.array([[2 / 8, 2 / 8, 4 / 8], [2 / 4, 1 / 4, 1 / 4]])
    np.testing.assert_allclose(oj.hypothesis_probabilities(log_z, prior=[2, 1, 1]), expected)
    turned = oj.hypothesis_probabilities(log_z.T, prior=[2, 1, 1], axis=0)
    np.testing.assert_allclose(turned, expected.T)


def test_impossible_and_missing_hypotheses():
    found = oj.hypothesis_probabilities([[0, -np.inf], [-np.inf, -np.inf], [0, np.nan]])
    np.testing.assert_array_equal(found, [[1, 0], [np.nan] * 2, [np.nan] * 2])


def test_counting_cut_is_exact():
    background, acceptance = np.array([[0], [0.01], [3], [1e4]]), np.array([0.5, 0.95, 1 - 1e-7])
    cut = oj.counting_cut(5, background, acceptance=acceptance)
    threshold = np.nan_to_num(stats.poisson.ppf(acceptance, background))
    np.testing.assert_array_equal(cut.threshold, threshold)
    np.testing.assert_allclose(cut.acceptance, stats.poisson.cdf(threshold, background), 1e-11)
    np.testing.assert_allclose(cut.power, stats.poisson.sf(threshold, background + 5), 1e-10)


def test_simulated_cut_and_curve_agree_with_the_exact_ones():
    rng = np.random.default_rng(0)
    null, alternative = rng.poisson(3, 40_000), rng.poisson(8, 40_000)
    cut, exact = oj.neyman_pearson_cut(null, alternative), oj.counting_cut(5, 3)
    assert cut.threshold == exact.threshold == 6
    assert abs(cut.power - exact.power) < 4 * cut.power_error < 0.02
    area = stats.skellam.sf(0, 8, 3) + stats.skellam.pmf(0, 8, 3) / 2
    assert oj.counting_roc(5, 3).area == pytest.approx(area, abs=1e-10)
    ranks = stats.mannwhitneyu(alternative, null).statistic / 40_000**2
    assert oj.roc_curve(null, alternative).area == pytest.approx(ranks, abs=1e-10)


def test_a_cut_from_few_samples_keeps_its_acceptance_and_knows_its_error():
    rng = np.random.default_rng(1)
    few = oj.neyman_pearson_cut(rng.normal(size=(4000, 19)), [0.0], acceptance=0.95)
    assert stats.norm.cdf(few.threshold).mean() == pytest.approx(0.95, abs=0.003)
    cut = oj.neyman_pearson_cut(rng.normal(size=(500, 1000)), rng.normal(2, 1, (500, 1000)))
    assert cut.power.std() == pytest.approx(cut.power_error.mean(), rel=0.15)


def test_association_table():
    scores = [[[3, 0], [1, 0], [0, 5], [2, 2]], [[0, 3], [0, 3], [0, 1], [-np.inf, 0]]]
    table = oj.association_table(scores)
    np.testing.assert_array_equal(table.rate, [[0.5, 0.25], [0, 1]])
    strict = oj.association_table(scores, margin=2)
    np.testing.assert_array_equal(strict.rate, [[0.25, 0.25], [0, 0.75]])
    np.testing.assert_array_equal(strict.undecided, [0.5, 0.25])


def test_simulated_p_value_counts_ties_and_the_observation():
    found = oj.simulated_p_value([2, 9, np.nan], [1, 2, 3])
    np.testing.assert_array_equal(found, [0.75, 0.25, np.nan])


@pytest.mark.parametrize("mean", [0.02, 0.5, 30])
def test_goodness_of_fit_is_valid_at_any_counts(mean):
    expected = mean * np.linspace(0.5, 1.5, 40)
    counts = np.random.default_rng(2).poisson(expected, (4000, 40))
    p_value = oj.goodness_of_fit(counts, expected, simulations=9999)
    for level in (0.01, 0.05, 0.2):
        assert np.mean(p_value <= level) == pytest.approx(level, abs=4 * np.sqrt(level / 2800))


def test_goodness_of_fit_sees_a_deficit_in_nearly_empty_bins():
    assert oj.goodness_of_fit(np.zeros(400), 0.05) < 0.002
    assert oj.goodness_of_fit([1, 3], [0, 3]) == 1 / 2000


def test_data_that_fit_no_hypothesis_are_flagged():
    expected = [[2, 2, 2], [6, 2, 0.5]]
    found = oj.compare_hypotheses([[5, 2, 0], [0, 0, 30]], expected, prior=[3, 1])
    weights = [3, 1] * stats.poisson.pmf([5, 2, 0], expected).prod(axis=1)
    np.testing.assert_allclose(found.probability[0], weights / weights.sum())
    assert found.probability[1, 0] > 0.999
    assert found.fits_none.tolist() == [False, True]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: oj.hypothesis_probabilities([0, 1], prior=[1, 1, 1]), "2 weights"),
        (lambda: oj.hypothesis_probabilities([0, 1], prior=[1, -1]), "not negative"),
        (lambda: oj.hypothesis_probabilities(3), "each hypothesis"),
        (lambda: oj.neyman_pearson_cut([1, 2], [3], acceptance=0.99), "99 null values"),
        (lambda: oj.neyman_pearson_cut([1, np.nan], [3]), "without NaN"),
        (lambda: oj.counting_cut(1, 1, acceptance=95), "probability"),
        (lambda: oj.association_table([[1, 2]]), "shape"),
        (lambda: oj.goodness_of_fit([1.5], [1]), "whole"),
        (lambda: oj.compare_hypotheses([1], [[1]], level=1e-6), "simulations"),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(oj.InputError, match=words):
        call()
