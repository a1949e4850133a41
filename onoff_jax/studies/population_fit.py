"""The fraction of a catalog's rows that shine, and each row's chance of it, given that any do."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv, expit, logsumexp

from onoff_jax.engine.rows import Floats
from onoff_jax.studies.counts import Index
from onoff_jax.studies.population_bias import average_over_bias
from onoff_jax.studies.population_model import Sources
from onoff_jax.studies.population_sums import LATTICE, Catalog, Products

_TRUSTED_ROWS = 1000.0
"""The totals count for no more rows than this, since the backgrounds are learnt only roughly."""
_PAIRS, _FEWEST_SHAPES = 2**22, 16
_DRAWS = 128
_FRACTION_POINTS = 257


class Fraction(NamedTuple):
    """The posterior of a fraction: its distribution function on a grid that holds nearly all."""

    grid: Floats
    cdf: Floats

    def quantile(self, q: float | Sequence[float]) -> Floats:
        """The fractions below which lie the probabilities q."""
        return np.asarray(np.interp(q, self.cdf, self.grid))


def fit(catalog: Catalog, sources: Sources, alpha_sigma: float) -> tuple[Fraction, Floats]:
    """The fraction's posterior, and each distinct row's probability."""

    @cache
    def at_shift(shift: float) -> tuple[Index, Floats, Products]:
        shapes, log_prior = _likely_shapes(catalog, sources, shift)
        return shapes, log_prior, Products.of(catalog, sources.only(shapes), shift)

    def log_evidence(shift: float) -> float:
        return float(logsumexp(_posterior(*at_shift(shift)[1:])[1]))

    shifts = average_over_bias(catalog, log_evidence, alpha_sigma)[1]
    means, variances, chance = [], [], np.zeros(len(catalog.kind))
    for shift in shifts:
        shapes, log_prior, products = at_shift(shift)
        u, log_weights = _posterior(log_prior, products)
        # Evenly spaced draws stand for the posterior of the shape and the fraction.
        cumulative = np.cumsum(np.exp(log_weights - logsumexp(log_weights)))
        draws = np.searchsorted(cumulative, (np.arange(_DRAWS) + 0.5) / _DRAWS)
        shape, at = draws // len(u), u[draws % len(u)]
        spline = make_interp_spline(products.u, products.with_split, k=5, axis=1)
        total, mean, variance = (spline(at, order)[shape, np.arange(_DRAWS)] for order in range(3))
        some = -np.expm1(-total)
        means.append(mean / some)
        variances.append(np.maximum((variance + mean**2) / some - (mean / some) ** 2, 0))

        used, which = np.unique(shape, return_inverse=True)
        curves = np.zeros((len(used), len(LATTICE)))
        np.add.at(curves, which, expit(LATTICE + at[:, None]) / some[:, None] / _DRAWS)
        chance += _row_chances(catalog, sources.only(shapes[used]), shift, curves) / len(shifts)
    fraction = _fraction(catalog.size, np.concatenate(means), np.concatenate(variances))
    return fraction, np.minimum(chance, 1.0)


def _posterior(log_prior: Floats, products: Products) -> tuple[Floats, Floats]:
    u, log_weights = products.log_posterior(trust=1 / (1 + products.rows / _TRUSTED_ROWS))
    return u, log_weights + log_prior[:, None]


def _likely_shapes(catalog: Catalog, sources: Sources, shift: float) -> tuple[Index, Floats]:
    """Thin the shapes out on growing samples of the rows, until the rest are affordable.

    A shape stays with a chance that grows with its merit, and then stands for those that went.
    """
    shapes = np.arange(sources.shapes.shape[1])
    log_prior = np.zeros(len(shapes))
    # A sample would miss a lone bright source, and with it the shapes that allow for one.
    brightest = catalog.brightest(shift)
    while len(shapes) > max(_PAIRS // len(catalog.kind), _FEWEST_SHAPES):
        sample = catalog.thinned(int(np.ceil(catalog.size * len(shapes) / _PAIRS)), brightest)
        products = Products.of(sample, sources.only(shapes), shift)
        merit = logsumexp(_posterior(log_prior, products)[1], axis=1)
        log_chance = _log_chances(merit / 2, max(len(shapes) // 3, _FEWEST_SHAPES))
        kept = np.diff(np.rint(np.cumsum(np.exp(log_chance))), prepend=0) > 0
        shapes, log_prior = shapes[kept], (log_prior - log_chance)[kept]
    return shapes, log_prior


def _log_chances(merit: Floats, total: int) -> Floats:
    """Chances that add up to `total`, in proportion to exp(merit) as long as they are below 1."""
    merit = merit - np.sort(merit)[-total]
    ends = -merit.max() - np.log(len(merit)), 0.0
    offset = brentq(lambda x: np.exp(np.minimum(merit + x, 0)).sum() - total, *ends, maxiter=999)
    return np.asarray(np.minimum(merit + offset, 0))


def _row_chances(catalog: Catalog, sources: Sources, shift: float, curves: Floats) -> Floats:
    """The sum over the shapes of a curve of each, at the row's ln rL."""
    chance, log_curves = np.empty(len(catalog.kind)), np.log(curves)

    def use(rows: slice, values: Floats) -> None:
        pairs = zip(values.T, log_curves, strict=True)
        chance[rows] = sum(np.exp(np.interp(value, LATTICE, curve)) for value, curve in pairs)

    catalog.visit(sources, shift, use)
    return chance


def _fraction(rows: float, mean: Floats, variance: Floats) -> Fraction:
    """From the means and variances of the number k of sources: Beta(k + ½, rows − k + ½)."""
    centre = (np.clip(mean, 0, rows) + 0.5) / (rows + 1)
    even = centre * (1 - centre)
    spread = even / (rows + 2) + variance / ((rows + 1) * (rows + 2))
    size = np.maximum(even / spread - 1, 1.0)
    a, b = centre * size, (1 - centre) * size
    # Half of the points follow the components, whose widths can differ by orders of magnitude.
    marks = betaincinv(a, b, np.array([[1e-5], [0.02], [0.2], [0.5], [0.8], [0.98], [1 - 1e-5]]))
    steps = np.linspace(0, 1, _FRACTION_POINTS)
    grid = np.union1d(np.quantile(marks, steps), marks.min() + steps * np.ptp(marks))
    return Fraction(grid, betainc(a, b, grid[:, None]).mean(axis=1))
