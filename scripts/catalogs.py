"""Seeded random catalogs for benchmarks, stress runs and tests. Each gives n_on, n_off, alpha."""

import numpy as np


def log_uniform(rng, low, high, size):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def survey(rng, size):
    """The benchmark catalog: every row has its own alpha, and a fifth of them have a signal."""
    alpha, background = log_uniform(rng, 0.02, 1, size), log_uniform(rng, 0.1, 1e3, size)
    signal = np.where(rng.random(size) < 0.2, log_uniform(rng, 1, 1e3, size), 0)
    return rng.poisson(background + signal), rng.poisson(background / alpha), alpha


def sparse(rng, size):
    """All counts under 6."""
    return *rng.integers(0, 6, (2, size)), log_uniform(rng, 0.02, 1, size)


def large(rng, size):
    """Off counts of 1e4 to 1e9, and a signal of up to 5 sigma."""
    alpha, off = log_uniform(rng, 0.02, 1, size), log_uniform(rng, 1e4, 1e9, size)
    on = alpha * off + rng.uniform(0, 5, size) * np.sqrt(alpha * off)
    return rng.poisson(on), rng.poisson(off), alpha


def fractional(rng, size):
    """The survey with counts that are not whole."""
    n_on, n_off, alpha = survey(rng, size)
    return n_on + rng.random(size), n_off + rng.random(size), alpha


def deficits(rng, size):
    """At most half of the expected background, and often none of it."""
    alpha, n_off = log_uniform(rng, 0.02, 1, size), np.rint(log_uniform(rng, 1e2, 1e7, size))
    return np.floor(alpha * n_off * rng.random(size) ** 4 / 2), n_off, alpha


def bright(rng, size):
    """Sources on a faint background, as in a catalog of detections in X-rays or gamma rays."""
    alpha, background = log_uniform(rng, 0.01, 1, size), log_uniform(rng, 0.03, 3, size)
    signal = log_uniform(rng, 3, 1e3, size)
    return rng.poisson(background + signal), rng.poisson(background / alpha), alpha


def strong(rng, size):
    """Signals of 3 to 30 sigma with an alpha of 2 to 50, and so often with few off counts."""
    alpha, background = log_uniform(rng, 2, 50, size), log_uniform(rng, 0.1, 1e3, size)
    signal = rng.uniform(3, 30, size) * np.sqrt((1 + background) * (1 + alpha))
    return rng.poisson(background + signal), rng.poisson(background / alpha), alpha


def under_one(rng, size):
    """Weighted counts, all under 1."""
    return *rng.random((2, size)), log_uniform(rng, 0.02, 1, size)


def sky_map(rng, size):
    """One alpha and one background, so that a few thousand rows repeat."""
    return rng.poisson(20, size), rng.poisson(100, size), np.full(size, 0.2)


def domain(rng, size):
    """The whole domain, with extra weight where methods meet: small counts and a small excess."""
    top = rng.choice([30, 1e3, 1e10], size)
    n_on, n_off = log_uniform(rng, 1, top, (2, size)) - 1
    alpha = np.where(
        rng.random(size) < 0.6, log_uniform(rng, 1e-8, 1e4, size), log_uniform(rng, 1e-2, 1e2, size)
    )
    near = alpha * n_off + rng.normal(1, 3, size) * np.sqrt(1 + alpha * (1 + alpha) * (n_off + 1))
    n_on = np.where((rng.random(size) < 0.3) & (near >= 0) & (near <= 1e10), near, n_on)
    whole = rng.random(size) < 0.5
    return np.where(whole, np.floor(n_on), n_on), np.where(whole, np.floor(n_off), n_off), alpha


def known(size, seed=0):
    """The benchmark catalog over known backgrounds: n_on and the background."""
    rng = np.random.default_rng(seed)
    background = log_uniform(rng, 0.1, 1e3, size)
    signal = np.where(rng.random(size) < 0.2, log_uniform(rng, 1, 1e3, size), 0)
    return rng.poisson(background + signal).astype(float), background


KINDS = {
    kind.__name__: kind
    for kind in (
        survey,
        sparse,
        large,
        fractional,
        deficits,
        bright,
        strong,
        under_one,
        sky_map,
        domain,
    )
}


def make(kind, size, seed=0):
    """A catalog of one of the KINDS, as float64 columns."""
    return tuple(np.asarray(x, float) for x in KINDS[kind](np.random.default_rng(seed), size))
