"""A known background, against mpmath, SciPy's closed forms, astropy and simulated counts."""

import make_measurements
import numpy as np
import pytest
import references
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import integrate, special, stats

import onoff_jax as oj
from onoff_jax.verification.rows import ExactRow

N_ON = np.array([0, 1, 3, 0.3, 12, 2, 150, 90, 10_250])
BACKGROUND = np.array([0.02, 0.4, 2.5, 1e-3, 1.5, 9, 100, 120, 1e4])
KNOWN = {"background": BACKGROUND}


def test_the_supplied_table():
    table = references.read(references.FOLDER / "measurements/known_background.csv")
    row = {"n_on": table["n_on"], "background": table["background"]}
    found = oj.analyze(**row)
    # The table has ten digits.
    assert_allclose(found.log_b01, table["log_b01"], rtol=1e-9, atol=1e-9)
    limits = {"median": oj.posterior_quantile(0.5, **row), "upper_limit": found.upper_limit}
    for name, value in limits.items():
        assert (np.abs(value - table[name]) <= 1e-8 * (found.hpd_high - found.hpd_low)).all()


@pytest.mark.parametrize("path", references.other_tables("known"), ids=lambda path: path.stem)
def test_reference_tables(path):
    """Rows with an error take the plain regimes, which `scripts/accuracy.py` compiles once more."""
    table = references.read(path)
    errors = references.errors_of(table[table["alpha_sigma"] == 0], references.prior_of(path))
    worst = {name: x.max() for name, x in errors.items()}
    assert all(error <= 1 for error in worst.values()), worst


@pytest.mark.parametrize("prior", ["jeffreys", "flat"])
def test_every_row_of_the_domain_converges_and_is_in_order(prior):
    drawn = make_measurements.draw("known", 300, 7, make_measurements.Settings(0.68, 0.99, prior))
    rows = np.array([(row["n_on"], row["background"]) for _, row in drawn])
    r = oj.analyze(rows[:, 0], background=rows[:, 1], prior=prior)
    assert not r.status.any()
    assert (np.diff([0 * r.mode, r.hpd_low, r.mode, r.hpd_high], axis=0) >= 0).all()
    assert (r.upper_limit > r.hpd_low).all()


def test_no_background():
    r = oj.analyze([0, 3], background=0)
    assert r.status.tolist() == [0, 0]
    assert r.log_b01.tolist() == [0, -np.inf]
    assert r.bayes_z.tolist() == r.li_ma.tolist() == [0, np.inf]
    assert r.mode.tolist() == [0, 2.5]
    assert_allclose(r.upper_limit, stats.gamma.ppf(0.99, [0.5, 3.5]), rtol=1e-9)
    signal = np.array([[0], [1e-60], [2]])
    density = oj.posterior_logpdf(signal, [0, 0.5, 3], background=0)
    assert_allclose(density, stats.gamma.logpdf(signal, [0.5, 1, 3.5]), atol=1e-9)
    assert oj.z_bi([0, 3], background=0).tolist() == [-np.inf, np.inf]
    assert oj.sensitivity(background=0) == 0


def test_the_flat_prior_gives_the_interval_of_kraft_burrows_and_nousek():
    from astropy.stats import poisson_conf_interval

    n_on, background = np.array([1, 1, 5, 5, 10, 40]), np.array([0.1, 2.5, 0.3, 6, 1.5, 22])
    options = {"background": background, "confidence_level": 0.9}
    theirs = poisson_conf_interval(n_on, "kraft-burrows-nousek", **options)
    ours = oj.analyze(n_on, background=background, prior="flat", hpd=0.9)
    assert_allclose([ours.hpd_low, ours.hpd_high], theirs, atol=1e-6)


def test_an_error_makes_it_an_on_off_measurement():
    log_b01 = oj.log_bayes_factor(N_ON, **KNOWN, alpha_sigma=0.2)
    alpha = 0.04 * BACKGROUND
    exact = [ExactRow(n, 25, ratio)["log_b01"] for n, ratio in zip(N_ON, alpha, strict=True)]
    constant = np.log(np.pi / 2 / np.arctan(alpha**-0.5))
    assert_allclose(log_b01, exact + constant, atol=1e-9)
    exact = ExactRow(150, 25, 4)["upper_limit"], ExactRow(150, background=100)["upper_limit"]
    limits = oj.posterior_quantile(0.99, 150, background=100, alpha_sigma=[0.2, 0])
    assert_allclose(limits, exact, rtol=1e-9)


def test_the_significances():
    n_on, background = np.append(N_ON, [2, 0.2]), np.append(BACKGROUND, [1e-100, 1e-14])

    def cash(mean):
        return np.sign(n_on - mean) * np.sqrt(2 * special.kl_div(n_on, mean))

    assert_allclose(oj.li_ma(n_on, background=background), cash(background), rtol=1e-9)
    shifted = oj.li_ma(n_on, background=background, mu_sig=2, alpha_shift=0.1)
    assert_allclose(shifted, cash(1.1 * background + 2), rtol=1e-9)
    tail = stats.norm.isf(special.gammainc(n_on, background))
    assert_allclose(oj.z_bi(n_on, background=background), tail, rtol=1e-8)
    # The likeliest scale x of the background solves x² + (k²B − 1)x − k²n = 0.
    linear = 0.01 * background - 1
    x = (np.sqrt(linear**2 + 0.04 * n_on) - linear) / 2
    least = np.sqrt(cash(x * background) ** 2 + (x - 1) ** 2 / 0.01)
    assert_allclose(abs(oj.li_ma(n_on, background=background, alpha_sigma=0.1)), least, rtol=1e-8)


def test_the_profile_likelihood_is_the_poisson_one():
    n_on, background = N_ON[1:], BACKGROUND[1:]
    errn, errp, limit = oj.profile_likelihood(n_on, background=background)
    for mean, sigmas in (n_on - errn, 1), (n_on + errp, 1), (limit + background, 3):
        assert_allclose(2 * special.kl_div(n_on, mean), sigmas**2, rtol=1e-8)
    low, high = oj.rolke_interval(12, background=1.5, level=0.9)
    deviances = 2 * special.kl_div(12, 1.5 + np.array([low, high]))
    assert_allclose(deviances, stats.chi2.ppf(0.9, 1), rtol=1e-8)


def test_the_flat_bayes_factor():
    def likelihood(signal):
        return stats.poisson.pmf(12, 8 + signal)

    exact = np.log(likelihood(0) / (integrate.quad(likelihood, 2, 7)[0] / 5))
    assert oj.flat_log_bayes_factor(12, background=8, s_min=2, s_max=7) == approx(exact, abs=1e-8)


@pytest.mark.parametrize("statistic", ["bayes_z", "li_ma"])
def test_the_sensitivity_reaches_the_threshold(statistic):
    backgrounds = [1e-60, 0.01, 3, 1e6]
    excesses = oj.sensitivity(background=backgrounds, statistic=statistic, threshold=4)
    for mean, excess in zip(backgrounds, excesses, strict=True):
        assert ExactRow(mean + excess, background=mean)[statistic] == approx(4, abs=1e-7)


def test_grids_and_samples():
    n_on, background = np.append(N_ON, [0, 1]), np.append(BACKGROUND, [0, 0])
    signal, logpdf = oj.posterior_grid(n_on, background=background, containment=0.5)
    a, mean = n_on[:, None] + 0.5, background[:, None]
    exact = stats.gamma.logpdf(mean + signal / 2, a) - stats.gamma.logsf(mean, a) - np.log(2)
    assert_allclose(logpdf, exact, rtol=1e-8, atol=1e-8)
    assert_allclose(np.trapezoid(np.exp(logpdf), signal), 1, atol=1e-3)
    draws = oj.posterior_samples(n_on, background=background, containment=0.5, size=3000, seed=1)
    uniform = stats.gamma.sf(mean + draws / 2, a) / stats.gamma.sf(mean, a)
    assert stats.kstest(uniform, "uniform", axis=1).pvalue.min() > 1e-3


def test_containment_gives_whole_counts():
    inside, whole = oj.analyze(N_ON, **KNOWN), oj.analyze(N_ON, **KNOWN, containment=0.8)
    assert list(whole.columns())[:3] == ["n_on", "background", "containment"]
    assert_array_equal(whole.log_b01, inside.log_b01)
    assert_allclose(whole.upper_limit, inside.upper_limit / 0.8, rtol=1e-12)
    assert_allclose(whole.excess, (N_ON - BACKGROUND) / 0.8, rtol=1e-12)


def test_bad_rows():
    with pytest.warns(oj.BadRowsWarning, match="3 of 4 rows"):
        r = oj.analyze(3, background=[1, -1, np.nan, 2e10])
    assert r.status.tolist() == [0, 2, 1, 4]
    assert np.isnan([r.log_b01, r.upper_limit, r.li_ma]).tolist() == [[False] + [True] * 3] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "or a known `background`"),
        ({"n_off": 3}, "give `n_off` and `alpha`"),
        ({"alpha": 0.1, "background": 1}, "in place of"),
        ({"background": 1, "leakage": 0.1}, "leave out `leakage`"),
    ],
)
def test_bad_calls(arguments, message):
    with pytest.raises(oj.InputError, match=message):
        oj.analyze(3, **arguments)
