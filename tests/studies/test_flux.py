import numpy as np
import population_checks as checks
import pytest
from scipy import stats

import onoff_jax as oj


def test_one_row_gives_its_published_posterior():
    found = oj.joint_flux(15, 19, 33 / 525, exposure=2)
    # GRB080825C in Knoetig (2014): 13.28 -3.49 +4.16 counts.
    signal = 2 * np.array([found.mode, found.hpd_low, found.hpd_high])
    np.testing.assert_allclose(signal, [13.28, 13.28 - 3.49, 13.28 + 4.16], atol=0.02)
    flux, logpdf = found.grid()
    assert np.trapezoid(np.exp(logpdf), flux) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("fields", [(0.1, 1), (100, 0.05), None])
def test_it_agrees_with_the_summed_excess_and_covers(fields):
    rng = np.random.default_rng(0)
    exposure = 1.0 if fields else checks.log_uniform(rng, 0.1, 10, checks.ROWS)
    gap, interval, limit = checks.flux(rng, fields or checks.mixed(rng), 0.5, exposure, seeds=150)
    # Where the rows differ, the plain sum is the noisier estimate.
    assert gap < 0.1 or fields is None
    assert interval == pytest.approx(0.68, abs=3 * np.sqrt(0.68 * 0.32 / 150))
    assert limit > 0.96


@pytest.mark.parametrize(
    ("n_on", "n_off", "alpha", "error"),
    [
        (1e9 + 3e3, 5e9, 0.2, 0),
        (1e9 - 1e4, 5e9, 0.2, 0),
        (1e10, 10, 1, 0),
        (1e4 + 20, 1e10, 1e-6, 0),
        (1.01e5, 5e5, 0.2, 0.02),
    ],
)
def test_sums_past_the_domain_give_a_cut_normal(n_on, n_off, alpha, error):
    found = oj.joint_flux(np.full(100, n_on), n_off, alpha, alpha_sigma=error)
    excess = n_on - alpha * n_off
    sigma = np.sqrt((n_on + alpha**2 * n_off) / 100 + (error * alpha * n_off) ** 2)
    limit = stats.truncnorm.ppf(0.99, -excess / sigma, np.inf, excess, sigma)
    assert found.upper_limit == pytest.approx(limit, abs=0.1 * sigma if error else 0.01 * sigma)
    assert found.mode == pytest.approx(max(excess, 0), abs=0.05 * sigma)


def test_rows_without_an_exposure_take_no_part():
    with pytest.warns(oj.BadRowsWarning, match="2 of 3"):
        found = oj.joint_flux([15, 900, 900], 19, 33 / 525, exposure=[1, 0, np.nan])
    assert found.mode == pytest.approx(13.28, abs=0.01)
