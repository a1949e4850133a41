"""The mpmath check against closed forms, which it does not use."""

import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import stats

from onoff_jax.verification import posterior as module
from onoff_jax.verification.integrals import QuadratureError
from onoff_jax.verification.posterior import ExactPosterior
from onoff_jax.verification.significance import bayes_z, li_ma, log_b01

mp = mpmath.mp.clone()
mp.dps = 40

SMALL = [(0, 0, 0.25), (4, 10, 0.2), (0, 15, 0.123), (2.3, 0.4, 30), (0.01, 0.2, 1e-8), (7, 0, 1e4)]


def knoetig(n, m, alpha):
    """ln B01 and the log density as Knoetig (2014) gives them."""
    n, m, alpha = map(mp.mpf, (n, m, alpha))
    total = n + m
    hyper = mp.hyp2f1(m + 0.5, total + 1, m + 1.5, -1 / alpha)
    gamma = (1 + 2 * m) * alpha ** (total + 0.5) * mp.gamma(total + 0.5)
    delta = 2 * (1 + alpha) ** total * mp.gamma(total + 1) * hyper
    b01 = 2 * mp.atan(1 / mp.sqrt(alpha)) / mp.sqrt(mp.pi) * gamma / delta

    def logpdf(s):
        poisson = mp.exp(-s) * mp.mpf(s) ** total / mp.gamma(total + 1)
        tricomi = mp.hyperu(m + 0.5, total + 1, (1 + 1 / alpha) * s)
        return float(mp.ln(poisson * tricomi * mp.gamma(m + 1.5) / hyper))

    return float(mp.ln(b01)), logpdf


@pytest.mark.parametrize("row", SMALL)
def test_bayes_factor_and_density_match_the_paper(row):
    expected, logpdf = knoetig(*row)
    assert log_b01(*row) == pytest.approx(expected, rel=1e-13, abs=1e-13)
    posterior = ExactPosterior(*row)
    for s in (1e-12, 1e-4, 0.7, 9.0, 3e3):
        assert posterior.logpdf(s) == pytest.approx(logpdf(s), rel=1e-12, abs=1e-12)


def test_density_at_and_below_zero():
    posterior = ExactPosterior(4, 10, 0.2)
    assert posterior.logpdf(0) == pytest.approx(knoetig(4, 10, 0.2)[1](1e-20), abs=1e-13)
    assert (posterior.logpdf(-1), posterior.cdf(-1), posterior.cdf(0)) == (-math.inf, 0, 0)
    assert posterior.cdf(math.inf) == pytest.approx(1, abs=1e-11)
    assert ExactPosterior(0, 0, 1).logpdf(0) == math.inf


class Loredo:
    """With a flat prior and whole counts the posterior is a mixture of gamma laws (Loredo 1992)."""

    def __init__(self, n, m, alpha):
        ratio = 1 + 1 / mp.mpf(alpha)
        self.weights = [ratio**i * mp.rf(n - i + 1, m) for i in range(n + 1)]

    def pdf(self, s):
        terms = (mp.mpf(s) ** i / mp.factorial(i) for i in range(len(self.weights)))
        return mp.exp(-s) * mp.fdot(self.weights, terms) / mp.fsum(self.weights)

    def above(self, s):
        tails = (mp.gammainc(i + 1, s, regularized=True) for i in range(len(self.weights)))
        return mp.fdot(self.weights, tails) / mp.fsum(self.weights)


@pytest.mark.parametrize("row", [(30, 3, 0.5), (5, 10**10, 1e4), (3, 10**8, 1e-8), (60, 0, 1e4)])
def test_flat_prior_matches_the_gamma_mixture(row):
    posterior, mixture = ExactPosterior(*row, "flat"), Loredo(*row)
    for q in (0.01, 0.5, 1 - 1e-7):
        s = posterior.quantile(q)
        assert float(mixture.above(s) / (1 - q)) == pytest.approx(1, abs=1e-10)
        assert posterior.cdf(s) == pytest.approx(q, abs=1e-11)
    for level in (0.1, 0.68, 1 - 1e-7):
        low, high = posterior.hpd(level)
        outside = 1 - mixture.above(low) + mixture.above(high)
        assert float(outside / (1 - level)) == pytest.approx(1, abs=1e-10)
        balance = float(mp.ln(mixture.pdf(low) / mixture.pdf(high)))
        assert abs(balance) < 1e-10 if low > 0 else balance >= 0
    slope = float(mp.diff(mixture.pdf, mp.mpf(posterior.mode)))
    assert abs(slope) < 1e-13 if posterior.mode > 0 else slope < 0


def test_huge_counts_without_background_follow_a_gamma_law():
    posterior = ExactPosterior(1e10, 0, 1e-8)
    assert posterior.mode == pytest.approx(1e10 - 0.5, abs=1e-4)
    for q in (0.01, 0.5, 1 - 1e-7):
        assert posterior.quantile(q) == pytest.approx(stats.gamma.isf(1 - q, 1e10 + 0.5), abs=1e-4)


def test_the_deepest_deficit_is_exponential():
    posterior = ExactPosterior(0, 1e10, 1e4)
    assert posterior.quantile(0.99) == pytest.approx(math.log(100), rel=1e-10)
    assert posterior.hpd(0.68) == pytest.approx((0, -math.log(0.32)), rel=1e-10)


@pytest.mark.parametrize("z", [1e-6, 0.3, 5, 64, 6e5])
def test_bayes_z_inverts_the_gaussian_tail(z):
    assert bayes_z(float(mp.ln(mp.erfc(z / mp.sqrt(2))))) == pytest.approx(z, rel=1e-14, abs=0)


def test_bayes_z_is_zero_without_evidence():
    assert bayes_z(0.0) == bayes_z(0.4) == 0


def test_li_ma_is_the_signed_root_of_the_binomial_likelihood_ratio():
    rng = np.random.default_rng(0)
    for n, m, alpha in [(6, 0, 0.25), (0, 9, 2), *zip(*rng.integers(1, 99, (3, 9)), strict=True)]:
        best, null = stats.binom.logpmf(n, n + m, [n / (n + m), alpha / (1 + alpha)])
        expected = np.sign(n - alpha * m) * np.sqrt(2 * (best - null))
        assert li_ma(n, m, alpha) == pytest.approx(expected, abs=1e-10)
    assert li_ma(0, 0, 0.25) == 0


def test_a_wrong_normalisation_gives_no_verdict(monkeypatch):
    right = module.log_positive_mass
    monkeypatch.setattr(module, "log_positive_mass", lambda *shapes: right(*shapes) + 1e-10)
    with pytest.raises(QuadratureError, match="integrate to 1"):
        ExactPosterior(40, 150, 0.2).quantile(0.5)


def test_the_check_needs_no_jax_and_leaves_mpmath_alone():
    code = (
        "import sys, mpmath, onoff_jax.verification.audit\n"
        "assert 'jax' not in sys.modules and mpmath.mp.dps == 15"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
