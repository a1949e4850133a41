"""One row's Bayes factor and significances, as their papers write them."""

import math

from onoff_jax.verification.integrals import (
    QuadratureError,
    Real,
    log_positive_mass,
    log_upper_gamma,
    mp,
)


def log_b01(
    n_on: float, n_off: float, alpha: float, angle: Real | None = None, most: Real = mp.inf
) -> float:
    """ln B01 of Knoetig (2014), with its hypergeometric function written as Z = P(X > αY):

    B01 = (2 arctan(1/√α) / √π) α^n (1 + α)^−N Γ(N + ½) / (Γ(n + ½) Γ(m + ½) Z)

    Other measurements have another `angle` in place of the arctangent. For a source that leaks, Z
    takes X/Y only up to `most`.
    """
    n, m, ratio = (mp.mpf(float(value)) for value in (n_on, n_off, alpha))
    return float(
        mp.ln(2 * (mp.atan(1 / mp.sqrt(ratio)) if angle is None else angle) / mp.sqrt(mp.pi))
        + n * mp.ln(ratio)
        - (n + m) * mp.ln(1 + ratio)
        + mp.loggamma(n + m + 0.5)
        - mp.loggamma(n + 0.5)
        - mp.loggamma(m + 0.5)
        - log_positive_mass(n + 0.5, m + 0.5, ratio, most)
    )


def known_log_b01(n_on: float, background: float) -> float:
    """ln B01 over a known background: B01 = √π Bⁿ e^−B / Γ(n + ½, B)."""
    n, mean = mp.mpf(n_on), mp.mpf(background)
    power = n * mp.ln(mean) if n else 0
    return float(mp.ln(mp.pi) / 2 + power - mean - log_upper_gamma(n + 0.5, mean))


def bayes_z(log_bayes_factor: float) -> float:
    """The z at which erfc(z/√2) = B01, or 0 if B01 ≥ 1."""
    if log_bayes_factor >= 0:
        return 0.0
    if log_bayes_factor == -math.inf:
        return math.inf
    x = mp.sqrt(-log_bayes_factor)  # above the root, from where Newton's method descends safely
    for _ in range(50):
        tail = mp.erfc(x)
        step = (mp.ln(tail) - log_bayes_factor) * tail * mp.exp(x * x) * mp.sqrt(mp.pi) / 2
        x += step
        if abs(step) < 1e-18 * (1 + x):
            return float(mp.sqrt(2) * x)
    raise QuadratureError("bayes_z did not converge")


def li_ma(n_on: float, n_off: float, alpha: float) -> float:
    """Equation 17 of Li & Ma (1983), with the sign of the excess."""
    n, m, ratio = (mp.mpf(float(value)) for value in (n_on, n_off, alpha))
    off = (n + m) / (1 + ratio)
    half = sum(seen * mp.ln(seen / mean) for seen, mean in ((n, ratio * off), (m, off)) if seen)
    return float(mp.sign(n - ratio * m) * mp.sqrt(2 * abs(half)))


def cash(n_on: float, background: float) -> float:
    """The root of Cash's (1979) statistic, with the sign of the excess."""
    n, mean = mp.mpf(n_on), mp.mpf(background)
    half = (n * (mp.ln(n) - mp.ln(mean)) if n else 0) - (n - mean)
    return float(mp.sign(n - mean) * mp.sqrt(2 * abs(half)))
