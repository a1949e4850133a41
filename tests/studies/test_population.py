from itertools import product

import numpy as np
import population_checks as checks
import pytest
from scipy import special, stats

import onoff_jax as oj


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("totals", "alpha", "prior"),
    [([12], [0.05], None), ([3, 5], [1, 0.2], None), ([0, 2, 4], [0.3, 7, 0.1], "uniform:0:9")],
)
def test_the_evidence_has_a_mean_of_one_without_sources(totals, alpha, prior):
    totals, alpha, mean = np.array(totals), np.array(alpha), 0.0
    for n_on in product(*map(range, totals + 1)):
        found = oj.population_evidence(n_on, totals - n_on, alpha, signal_prior=prior)
        mean += stats.binom.pmf(n_on, totals, alpha / (1 + alpha)).prod() * np.exp(-found.log_b01)
    assert mean == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("fields", [*checks.FIELDS, (1e-3, 1), (1e9, 0.2), None])
def test_empty_fields_and_half_sigma_sources(rng, fields):
    empty, shining = checks.evidence(rng, fields or checks.mixed(rng), seeds=2)
    assert empty.min() > -3
    assert shining.max() < -20


def test_it_comes_near_an_analysis_that_knows_the_background(rng):
    real, alpha = rng.random(checks.ROWS) < 0.3, rng.choice([0.05, 1], checks.ROWS)
    n_on, n_off, _ = checks.counts(rng, 2.0 * real, 0.5, alpha)
    found = oj.population_evidence(n_on, n_off, alpha, signal_prior=2)
    ratio = stats.poisson.pmf(n_on, 2.5) / stats.poisson.pmf(n_on, 0.5)
    grid = np.linspace(0.25, 0.35, 201)
    posterior = special.softmax(np.log1p(grid[:, None] * (ratio - 1)).sum(axis=1))
    best = grid @ posterior
    low, median, high = found.fraction.quantile([0.16, 0.5, 0.84])
    assert median == pytest.approx(best, abs=0.015)
    assert 1 < (high - low) / 2 / np.sqrt((grid - best) ** 2 @ posterior) < 2
    chance = best * ratio / (1 + best * (ratio - 1))
    assert np.abs(found.probability - chance).mean() < 0.02
    assert found.signal_prior == "2"


def test_a_bias_in_alpha_is_reported_and_can_be_allowed_for(rng):
    n_on, n_off, alpha = checks.counts(rng, 1.0, 100, 0.2)
    found = oj.population_evidence(n_on, n_off, alpha)
    assert found.log_b01 < -20
    assert 0.005 < found.alpha_bias < 0.012
    assert f"{100 * found.alpha_bias:.3g}% more in every alpha" in repr(found)
    less, more = (alpha * (1 + factor * found.alpha_bias) for factor in (0.9, 1.1))
    assert oj.population_evidence(n_on, n_off, less).log_b01 < 0
    assert oj.population_evidence(n_on, n_off, more).log_b01 > 0
    assert oj.population_evidence(n_on, n_off, alpha, alpha_sigma=0.01).log_b01 > -3


def test_no_bias_hides_a_few_sources_among_empty_fields(rng):
    signal = 60.0 * (np.arange(checks.ROWS) < 200)
    found = oj.population_evidence(
        *checks.counts(rng, signal, 101, 0.2)[:2], 0.198, alpha_sigma=0.02
    )
    assert found.log_b01 < -100
    assert found.fraction.quantile(0.5) == pytest.approx(0.02, abs=0.004)


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_source_is_not_taken_for_a_population(seed):
    rng, signal = np.random.default_rng(seed), 1000.0 * (np.arange(checks.ROWS) == 5)
    found = oj.population_evidence(*checks.counts(rng, signal, *checks.mixed(rng)))
    assert found.fraction.quantile(0.5) < 1e-3
    assert np.flatnonzero(found.probability > 0.9).tolist() == [5]


def test_the_selection_keeps_its_rate_on_mixed_backgrounds(rng):
    real = rng.random(checks.ROWS) < 0.2
    signal = real * checks.log_uniform(rng, 1, 1e3, checks.ROWS)
    n_on, n_off, alpha = checks.counts(rng, signal, *checks.mixed(rng))
    found = oj.population_evidence(n_on, n_off, alpha)
    p_value = stats.binom.sf(n_on - 1, n_on + n_off, alpha / (1 + alpha))
    np.testing.assert_allclose(found.p_value, p_value, rtol=1e-7, atol=1e-250)
    for rate in (0.05, 0.2):
        chosen = found.select(rate)
        assert np.mean(~real[chosen]) <= rate
        assert np.mean(chosen[real]) > 0.6
    likely = (found.probability > 0.5) & (found.probability < 0.99)
    assert found.probability[likely].mean() == pytest.approx(real[likely].mean(), abs=0.08)


def test_bad_rows_take_no_part_and_order_does_not_matter():
    alone = oj.population_evidence([0, 7, 15], [15, 3, 19], 0.1)
    n_on = np.ma.array([[15, -1, 7], [3, 0, 2e10]], ">f4", mask=[[0, 0, 0], [1, 0, 0]])
    with pytest.warns(oj.BadRowsWarning, match="3 of 6"):
        found = oj.population_evidence(n_on, [[19, 1, 3], [1, 15, 1]], 0.1)
    assert (found.rows, found.log_b01) == (3, pytest.approx(alone.log_b01))
    first, second, third = alone.probability
    expected = [[third, np.nan, second], [np.nan, first, np.nan]]
    np.testing.assert_allclose(found.probability, expected)
    assert found.select().tolist() == [[True, False, True], [False, False, False]]


@pytest.mark.parametrize(
    ("row", "sign"),
    [((0, 5000, 0.5), 1), ((0, 1e10, 1e4), 1), ((1e10, 0, 1e-8), -1), ((4.5, 0.5, 0.01), -1)],
)
def test_the_corners_of_the_domain(row, sign):
    found = oj.population_evidence(*row)
    assert 5 < sign * found.log_b01 < np.inf
    assert found.probability == pytest.approx((1 - sign) / 2, abs=0.01)


def test_no_counts_are_no_evidence():
    assert oj.population_evidence(np.zeros(100), 0, 0.2).log_b01 == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("row", "options", "words"),
    [
        (([], [], 1), {}, "at least one good row"),
        ((1, 1, -1), {}, "alpha is zero or negative"),
        (([1, 2], [1, 2, 3], 1), {}, "broadcast"),
        ((1, 1, 1), {"signal_prior": "gauss:1:2"}, "loguniform:LOW:HIGH"),
        ((1, 1, 1), {"signal_prior": 0}, "above 0"),
        ((1, 1, 1), {"alpha_sigma": 5}, "relative error"),
    ],
)
def test_bad_calls(row, options, words):
    with pytest.raises(oj.InputError, match=words):
        oj.population_evidence(*row, **options)
