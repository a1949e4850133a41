"""Hardness ratios, against closed forms and a quadrature that shares no code with them."""

import numpy as np
import pytest
from scipy import optimize, stats

import onoff_jax as oj

LEVELS = (0.16, 0.5, 0.84)


def quantiles(hardness):
    return np.array([hardness.low, hardness.median, hardness.high])


def distribution(n_on, n_off, alpha, offset):
    """Signals, and the chance that X − alpha Y lies below each, given that it is positive."""
    on, off = stats.gamma(n_on + offset), stats.gamma(n_off + offset, scale=alpha)
    normal = np.linspace(-12, 7, 600)
    background = np.where(
        normal < 0, off.ppf(stats.norm.cdf(normal)), off.isf(stats.norm.sf(normal))
    )
    signal = on.isf(1e-9) * np.append(np.geomspace(1e-12, 0.01, 400), np.linspace(0.0101, 1, 900))
    below = (on.sf(background) - on.sf(background + signal[:, None])) @ stats.norm.pdf(normal)
    return signal, below / (on.sf(background) @ stats.norm.pdf(normal))


def by_quadrature(soft, hard, offset):
    (s, below_s), (h, below_h) = distribution(*soft, offset), distribution(*hard, offset)
    middle = np.log(s[1:] * s[:-1]) / 2

    def excess(d, level):
        return np.diff(below_s) @ np.interp(middle + d, np.log(h), below_h) - level

    return [np.tanh(optimize.brentq(excess, -30, 30, args=level) / 2) for level in LEVELS]


@pytest.mark.parametrize(("prior", "offset"), [("jeffreys", 0.5), ("flat", 1)])
@pytest.mark.parametrize(
    ("soft", "hard"),
    [
        ((0, 0, 0.1), (0, 0, 1)),
        ((0, 12, 0.2), (1, 0, 0.02)),
        ((15, 19, 0.063), (3, 40, 0.063)),
        ((130, 1000, 0.1), (2, 1, 1)),
        ((40, 100, 0.5), (700, 900, 0.5)),
    ],
)
def test_against_quadrature(soft, hard, prior, offset):
    found = quantiles(oj.hardness_ratio(soft, hard, prior=prior))
    np.testing.assert_allclose(found, by_quadrature(soft, hard, offset), rtol=0, atol=1e-3)


def test_without_a_background_the_hard_share_has_a_beta_law():
    soft, hard = np.ix_(*[[0, 1, 2, 5, 30, 1e3, 1e8]] * 2)
    found = quantiles(oj.hardness_ratio((soft, 0, 1e-8), (hard, 0, 1e-8)))
    expected = 2 * stats.beta.ppf(np.reshape(LEVELS, (3, 1, 1)), hard + 0.5, soft + 0.5) - 1
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)


def simulated(size, least):
    rng = np.random.default_rng(7)
    signal, alpha = least * 10 ** rng.uniform(0, 2, (2, size)), 10 ** rng.uniform(-2, 0, (2, size))
    background = 10 ** rng.uniform(-1, 1, (2, size))
    counts = rng.poisson(signal + background), rng.poisson(background / alpha), alpha
    return *np.swapaxes(counts, 0, 1), (signal[1] - signal[0]) / signal.sum(axis=0)


@pytest.mark.parametrize("least", [0.3, 10])
def test_coverage_and_symmetry(least):
    soft, hard, truth = simulated(4000, least)
    low, median, high = found = quantiles(oj.hardness_ratio(soft, hard))
    assert 0.64 < np.mean((low < truth) & (truth < high)) < 0.75
    assert ((low >= -1) & (low < median) & (median < high) & (high <= 1)).all()
    np.testing.assert_allclose(-quantiles(oj.hardness_ratio(hard, soft))[::-1], found, atol=1e-6)


def test_bad_rows_and_calls():
    with pytest.warns(oj.BadRowsWarning, match="2 of 3 rows"):
        found = oj.hardness_ratio(([5, -1, 5], 3, 0.1), (4, 3, [0.1, 0.1, 0]))
    assert found.status.tolist() == [0, 2, 3]
    assert np.isnan(found.median).tolist() == [False, True, True]
    with pytest.raises(oj.InputError, match="give hard as"):
        oj.hardness_ratio((1, 2, 0.1), 5)
