"""The methods from their definitions, in mpmath and with nothing clever; and published values."""

from pathlib import Path

import mpmath
import numpy as np
from scipy.special import ndtri_exp

mp = mpmath.mp.clone()
mp.dps = 50


def published(name):
    path = Path(__file__).parents[1] / "data" / "published" / f"{name}.csv"
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def measurement(table):
    return table["n_on"], table["n_off"], table["alpha"]


def assert_within(found, expected, allowed):
    """Unlike `assert_allclose`, this takes a tolerance for each value, and passes no NaN."""
    with np.errstate(invalid="ignore"):
        errors = np.where(np.equal(found, expected), 0, np.subtract(found, expected) / allowed)
    assert np.max(np.abs(errors)) <= 1


def random_rows(seed, size, most=1e10):
    """Rows from the whole domain: zeros, fractions, deficits, excesses and near ties."""
    rng = np.random.default_rng(seed)
    alpha = 10 ** np.where(
        rng.random(size) < 0.5, rng.uniform(-8, 4, size), rng.uniform(-2, 1, size)
    )
    top = np.where(rng.random((2, size)) < 0.5, np.log10(most), 1.5)
    n_on, n_off = 10 ** rng.uniform(-1.5, top)
    tie = alpha * n_off + 3 * rng.normal(size=size) * np.sqrt(alpha * (1 + alpha) * n_off)
    n_on = np.where((rng.random(size) < 0.4) & (tie > 0) & (tie < most), tie, n_on)
    n_on, n_off = (np.where(rng.random(size) < 0.6, np.floor(x), x) for x in (n_on, n_off))
    return n_on, n_off, alpha


def exact(function):
    """Take floats or arrays of them, and give floats."""

    def call(*rows, **options):
        values = [function(*map(mp.mpf, row), **options) for row in np.broadcast(*rows)]
        return np.array(values, float).T

    return call


def bisect(function, inside, outside, steps=110):
    for _ in range(steps):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if function(middle) <= 0 else (inside, middle)
    return inside


def search(function, inside, direction):
    step = mp.mpf(direction)
    while function(inside + step) <= 0:
        step *= 16
    return bisect(function, inside, inside + step, 70)


def poisson_deviance(n, mu):
    return 2 * (mu - n + (n * mp.log(n / mu) if n else 0))


def deviance(n, m, alpha, s):
    """WStat: the background solves the quadratic that maximises the likelihood."""
    c = alpha * (n + m) - (1 + alpha) * s
    y = (c + mp.sqrt(max(c**2 + 4 * alpha * (1 + alpha) * m * s, 0))) / (2 * alpha * (1 + alpha))
    return max(poisson_deviance(n, s + alpha * y) + poisson_deviance(m, y), 0)


def signed_root(n, m, alpha, s=0):
    return mp.sign(n - alpha * m - s) * mp.sqrt(deviance(n, m, alpha, s))


li_ma = exact(signed_root)


def crossing(n, m, alpha, level, direction):
    return search(lambda s: deviance(n, m, alpha, s) - level, n - alpha * m, direction)


@exact
def profile(n, m, alpha, n_sigma, n_sigma_ul):
    excess = n - alpha * m
    return (
        excess - crossing(n, m, alpha, n_sigma**2, -1),
        crossing(n, m, alpha, n_sigma**2, 1) - excess,
        crossing(n, m, alpha, n_sigma_ul**2, 1),
    )


@exact
def rolke(n, m, alpha, level, bounded):
    q = 2 * mp.erfinv(level) ** 2

    def ends(n):
        floor = deviance(n, m, alpha, 0) if bounded and n < alpha * m else 0
        return [max(crossing(n, m, alpha, q + floor, side), 0) for side in (-1, 1)]

    if n == 0:
        high = max(2 * ends(1)[1] - ends(2)[1], 0)
        if high > 0 or bounded:
            return 0, high
        n = 1
    if not bounded and signed_root(n, m, alpha) <= -mp.sqrt(q):
        # Adding one count at a time would take up to 1e14 turns.
        n += mp.floor(search(lambda k: signed_root(n + k, m, alpha) + mp.sqrt(q), 0, 1)) + 1
    return ends(n)


@exact
def vianello(n, m, alpha, sigma):
    """Eq. 9, by a scan of ln(1 + k) and a golden-section search about each dip."""

    def objective(v):
        return deviance(n, m, alpha * mp.exp(v), 0) + (mp.expm1(v) / sigma) ** 2

    grid = [mp.sinh(t) for t in mp.linspace(-5, 3.5, 86)]
    values = [objective(v) for v in grid]
    best = min(values)
    for i in range(1, len(grid) - 1):
        if values[i] < values[i - 1] and values[i] <= values[i + 1]:
            low, high = grid[i - 1], grid[i + 1]
            for _ in range(75):
                left, right = high - (high - low) / mp.phi, low + (high - low) / mp.phi
                low, high = (low, right) if objective(left) < objective(right) else (left, high)
            best = min(best, objective(low))
    return mp.sign(n - alpha * m) * mp.sqrt(best)


def log_beta_tail(a, b, x):
    """ln I_x(a, b) for x below the mean, by the continued fraction of DLMF 8.17.22 (Lentz)."""
    value, c, d, k = mp.one, mp.one, mp.zero, 0
    while k < 3 or abs(c * d - 1) > 1e-25:
        k += 1
        j = k // 2
        top = -(a + j) * (a + b + j) if k % 2 else j * (b - j)
        term = top * x / ((a + k - 1) * (a + k))
        c, d = 1 + term / c, 1 / (1 + term * d)
        value *= c * d
    log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    return a * mp.log(x) + b * mp.log(1 - x) - log_beta - mp.log(a * value)


def log_beta_tails(a, b, x):
    """ln I_x(a, b) and ln(1 − I_x(a, b))."""
    if x > (a + 1) / (a + b + 2):
        upper = log_beta_tail(b, a, 1 - x)
        return mp.log(-mp.expm1(upper)), upper
    lower = log_beta_tail(a, b, x)
    return lower, mp.log(-mp.expm1(lower))


@exact
def z_bi(n, m, alpha):
    if n == 0:
        return -mp.inf
    lower, upper = map(float, log_beta_tails(n, m + 1, alpha / (1 + alpha)))
    return -ndtri_exp(lower) if lower < upper else ndtri_exp(upper)


@exact
def flat_log_b01(n, m, alpha, s_min, s_max):
    """Loredo's finite sum, for a whole n: the posterior is a mixture of Gamma(i + 1) laws."""
    weights = [
        (1 + 1 / alpha) ** i * mp.gamma(n + m - i + 1) / mp.gamma(n - i + 1)
        for i in range(int(n) + 1)
    ]
    masses = [mp.gammainc(i + 1, s_min, s_max, regularized=True) for i in range(int(n) + 1)]
    return mp.log((s_max - s_min) * weights[0] / mp.fdot(weights, masses))


@exact
def log_b01(n, m, alpha):
    """Knoetig's Bayes factor, with the incomplete beta function for the hypergeometric one."""
    a, b = n + 0.5, m + 0.5
    constant = mp.log(2 * mp.atan(1 / mp.sqrt(alpha)) / mp.sqrt(mp.pi))
    gammas = mp.loggamma(n + m + 0.5) - mp.loggamma(a) - mp.loggamma(b)
    powers = n * mp.log(alpha) - (n + m) * mp.log1p(alpha)
    return constant + gammas + powers - log_beta_tails(b, a, 1 / (1 + alpha))[0]
