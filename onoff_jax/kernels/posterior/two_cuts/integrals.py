"""The density and the tails of d = T c, by one integral over the ratio of X to Y.

T = X + Y is Gamma(N), with N = a + b, and independent of c = o/(1 + o). So with h the density of v,

    P(signal > d) = ∫ h(v) Q(N, d/c) dv        p(d) = ∫ h(v) f(d/c) dv / d

where Q is the upper incomplete gamma function and f(t) = tᴺ e⁻ᵗ/Γ(N). Either factor may be far the
narrower. The rule, in ln o, spans only the range where both vary. On either side Q is 0 or 1.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from onoff_jax.kernels.numerics.brackets import extent, extents
from onoff_jax.kernels.numerics.nodes import stored
from onoff_jax.kernels.numerics.quick_gamma import gamma_width
from onoff_jax.kernels.numerics.special import (
    LOG_2PI,
    exp,
    expm1,
    log,
    log1p,
    log_less_linear,
    stirling_remainder,
)
from onoff_jax.kernels.posterior.density import peak_of_integrand
from onoff_jax.kernels.posterior.shape import gamma_reach
from onoff_jax.kernels.posterior.two_cuts.ratio import DEPTH, Ratio, rule, rule_error


class Values(NamedTuple):
    """The posterior at a signal d."""

    below: Array
    above: Array
    density: Array
    slope: Array
    """d ln p/dd."""
    error: Array
    """An estimate of the relative error of the sums."""


class _Integrand(NamedTuple):
    """The parts of the integrands over ln o, at some odds."""

    odds: Array
    log_weight: Array
    """ln(h dv/d ln o), but for the normalisation."""
    total: Array
    """t = d/c."""
    deviance: Array
    """That of t from N."""
    log_gamma: Array
    """ln f(t)."""


def _integrand(ratio: Ratio, d: Array, base: Array, x: Array) -> _Integrand:
    """At the odds base · eˣ."""
    shape, odds = ratio.a + ratio.b, base * jnp.exp(x)
    offset = ratio.offset(odds, (base - ratio.peak) + base * expm1(x))
    log_weight = log(odds / (ratio.beta + odds)) - ratio.fall(offset)
    total = d + d / odds
    deviance = -shape * log_less_linear(total / shape, (total - shape) / shape)
    log_gamma = (log(shape) - LOG_2PI) / 2 - stirling_remainder(shape) - deviance
    return _Integrand(odds, log_weight, total, deviance, log_gamma)


class Quadrature(NamedTuple):
    """A posterior that is ready to be evaluated."""

    nodes: int
    ratio: Ratio
    window: tuple[Array, Array]
    """That of δ."""
    totals: tuple[Array, Array]
    """The T between which its probability lies."""
    mass: Array
    mean: Array
    deviation: Array
    error: Array
    """That of `mass`."""

    @classmethod
    def of(cls, nodes: int, ratio: Ratio) -> "Quadrature":
        window, shape = ratio.window(), ratio.a + ratio.b
        offset, terms = ratio.terms(nodes, *window)
        mass, odds = terms.sum(axis=0), ratio.odds(offset)
        c = stored(odds / (1 + odds))
        mean = (terms * c).sum(axis=0) / mass
        spread = (terms * (c - mean) ** 2).sum(axis=0) / mass
        deviation = jnp.sqrt(shape * ((shape + 1) * spread + mean**2))
        # The density's slope has two powers of t less than f.
        lower = lax.stop_gradient(jnp.maximum(shape - 2, 0.1))
        least = lower * exp(-extent(lambda x: lower * (x + expm1(-x)), DEPTH, lower))
        totals = lax.stop_gradient((least, gamma_reach(DEPTH, shape)))
        moments = lax.stop_gradient((shape * mean, deviation))
        return cls(nodes, ratio, window, totals, mass, *moments, rule_error(terms))

    @property
    def support(self) -> tuple[Array, Array]:
        """The signals between which the probability lies."""
        ends = zip(self.totals, map(self.ratio.odds, self.window), strict=True)
        low, high = (total * odds / (1 + odds) for total, odds in ends)
        return jnp.maximum(low, 1e-30 * high), high

    @property
    def log_density_at_zero(self) -> Array:
        """ln p(0), which is infinite with no counts."""
        ratio = self.ratio
        counts = ratio.a + ratio.b - 1
        scale = ratio.beta * jnp.where(counts > 0, counts, 1.0) * self.mass
        return jnp.where(counts > 0, -ratio.fall(ratio.cuts[0]) - log(scale), jnp.inf)

    def at(self, d: Array) -> Values:
        """The posterior at signals within its support."""
        ratio, (first, last) = self.ratio, self.window
        a, b, _, cut = ratio

        def odds_at(total: Array) -> Array:
            odds = lax.stop_gradient(jnp.where(total > d, d / (total - d), jnp.inf))
            return jnp.clip(odds, ratio.odds(first), ratio.odds(last))

        low, high = map(odds_at, self.totals[::-1])
        x, weights = rule(self.nodes, jnp.zeros_like(low), log1p((high - low) / low))
        parts = stored(_integrand(ratio, d, low, x))
        terms, gamma = stored((weights * exp(parts.log_weight), exp(parts.log_gamma)))

        width, upper = gamma_width(a + b, parts.total, parts.total - (a + b), parts.deviance)
        tail = stored(gamma * width)
        before = ratio.terms(self.nodes, first, ratio.offset(low))[1].sum(axis=0)
        after = ratio.terms(self.nodes, ratio.offset(high), last)[1].sum(axis=0)
        below = before + (terms * jnp.where(upper, 1 - tail, tail)).sum(axis=0)
        above = after + (terms * jnp.where(upper, tail, 1 - tail)).sum(axis=0)

        shares = stored(terms * gamma)
        whole = shares.sum(axis=0) + 1e-300
        # The slope at a fixed Y has a term from the second cut. Where that is large it cancels, and
        # the slope at a fixed ratio does not.
        end = _integrand(ratio, d, cut, jnp.zeros_like(d))
        edge = exp(end.log_weight + end.log_gamma) / whole
        at_fixed_y = (shares * ((a - 1) / (1 + ratio.beta / parts.odds) - d)).sum(axis=0) / whole
        at_fixed_ratio = (shares * (a + b - 1 - parts.total)).sum(axis=0) / whole
        tilt = jnp.where(edge**2 < a + b, at_fixed_y - edge, at_fixed_ratio)

        error = self.error + rule_error(shares) + jnp.abs((below + above) / self.mass - 1)
        return Values(
            below / self.mass, above / self.mass, whole / (self.mass * d), tilt / d, error
        )

    def log_density(self, d: Array) -> tuple[Array, Array]:
        """ln p at any d > 0 and its error, from a rule on either side of the integrand's peak."""
        ratio = self.ratio
        y = peak_of_integrand(d, *ratio[:3])
        peak = jnp.minimum(lax.stop_gradient(d / ((1 + ratio.alpha) * y)), ratio.last)

        def log_integrand(x: Array) -> Array:
            parts = _integrand(ratio, d, peak, x)
            return parts.log_weight + parts.log_gamma

        top = lax.stop_gradient(stored(log_integrand(jnp.zeros_like(peak))))
        left, right = extents(lambda x: top - log_integrand(x), DEPTH, peak)
        right = jnp.minimum(right, log1p((ratio.last - peak) / peak))
        zero = jnp.zeros_like(left)
        x, weights = rule(self.nodes, jnp.stack([-left, zero]), jnp.stack([zero, right]))
        terms = stored(weights * exp(log_integrand(x) - top))
        sides = terms.sum(axis=0)
        whole = sides.sum(axis=0)
        error = self.error + (rule_error(terms) * sides).sum(axis=0) / whole
        return top + log(whole / self.mass) - log(d), error
