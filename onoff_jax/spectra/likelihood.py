"""The Poisson likelihood of one source under one model, as a JAX function on the unit cube.

It is exp(−statistic / 2), relative to a model that gives the observed counts exactly: WSTAT
where the background is measured, and the Poisson deviance (XSPEC's cstat) where it is known.
"""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.units import in_unit
from onoff_jax.kernels.numerics.special import deviance
from onoff_jax.spectra.bins import Bins
from onoff_jax.spectra.folding import Folded, padded, padded_bins
from onoff_jax.spectra.models import Model, static
from onoff_jax.spectra.observations import Priors
from onoff_jax.spectra.priors import Prior, Quantiles, Uniform, from_unit, stack

Floats = NDArray[np.float64]

IMPOSSIBLE = -1e30
"""Stands for ln 0, so that the sampler's arithmetic stays finite."""
UNDEFINED = -1e60
"""Stands for a model that is NaN."""

_STRAY = 1e-5
"""The share of a prior that may lie beyond each end of a model's range."""
_ROUNDING = 1e-6
"""Counts down to minus this are taken as 0."""


def on_background(signal: Any, n_on: Any, n_off: Any, alpha: Any, known: Any) -> Array:
    """The background in the on region: known where alpha is 0, and otherwise the likeliest.

    That is the positive root of (1 + α) b² − c b − α n_off s = 0, c = α (n_on + n_off) − (1 + α) s.
    """
    c = alpha * (n_on + n_off) - (1 + alpha) * signal
    product = alpha * n_off * signal
    size = jnp.abs(c) + jnp.sqrt(c * c + 4 * (1 + alpha) * product)
    # For c < 0 the usual form of the root cancels.
    root = jnp.where(c >= 0, size, 2 * product) / jnp.where(c >= 0, 2 * (1 + alpha), size)
    return jnp.asarray(root + known)


def half_statistic(signal: Any, n_on: Any, n_off: Any, alpha: Any, known: Any) -> Array:
    """−ln L of each group."""
    background = on_background(signal, n_on, n_off, alpha, known)
    # The floor keeps a slope towards the data where a model gives next to nothing.
    on = jnp.maximum(signal + background, 1e-280)
    off = jnp.where(alpha > 0, background / alpha, 0)
    return jnp.asarray(deviance(n_on, on, n_on - on) + deviance(n_off, off, n_off - off))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Problem:
    """All that a fit needs of one source. Those of one `shape` share a compiled program."""

    bins: Bins
    matrix: Floats
    """Bins × groups."""
    counts: tuple[Floats, Floats, Floats, Floats]
    """n_on, n_off, alpha and the known background."""
    priors: Quantiles
    fixed: dict[str, Any]
    free: tuple[str, ...] = static()

    @property
    def shape(self) -> tuple[object, ...]:
        return self.free, self.matrix.shape, self.priors.cdf.shape

    def values(self, u: Array) -> dict[str, Array]:
        """Every parameter, at a point of the unit cube."""
        return self.fixed | dict(zip(self.free, from_unit(self.priors, u), strict=False))

    def parameters(self, points: Floats) -> dict[str, Floats]:
        """The same on the host, for many points."""
        fields: tuple[Any, ...] = self.priors
        maps = map(Quantiles._make, zip(*fields, strict=True))
        free = {name: one.at(u) for name, one, u in zip(self.free, maps, points.T, strict=False)}
        return free | {name: np.full(len(points), value) for name, value in self.fixed.items()}

    def log_likelihood(self, model: Model, u: Array) -> Array:
        signal = model.density(self.bins, self.values(u)) @ self.matrix
        terms = half_statistic(jnp.clip(signal, 0, 1e100), *self.counts)
        terms = jnp.where(signal < -_ROUNDING, -IMPOSSIBLE, terms)
        total = -terms.sum()
        return jnp.where(jnp.isnan(total), UNDEFINED, jnp.maximum(total, IMPOSSIBLE))


def pose(folded: Folded, model: Model, priors: Priors) -> Problem:
    """The problem of one source, padded with empty groups and bins to one of few shapes."""
    free, fixed = split_priors(model, priors)
    # With no on count, −ln L is the signal plus a constant, so a run of such groups is one row.
    empty = folded.n_on == 0
    starts = np.flatnonzero(~(empty & np.append(False, empty[:-1])))
    constant = empty * folded.n_off * np.log1p(folded.alpha)
    columns = (
        folded.n_on,
        ~empty * folded.n_off,
        ~empty * folded.alpha,
        folded.background + constant,
    )
    bins, more_rows = padded_bins(folded), padded(len(starts)) - len(starts)
    n_on, n_off, alpha, known = (
        np.pad(np.add.reduceat(x, starts), (0, more_rows)) for x in columns
    )
    matrix = np.add.reduceat(folded.matrix, starts).T
    return Problem(
        bins=bins,
        matrix=np.pad(matrix, ((0, len(bins.energy) - len(matrix)), (0, more_rows))),
        counts=(n_on, n_off, alpha, known),
        # With nothing free, the sampler still needs a dimension.
        priors=stack(list(free.values()) or [Uniform(0, 1)]),
        fixed=fixed,
        free=tuple(free),
    )


def in_model_units(model: Model, priors: Priors) -> Priors:
    """The priors of the model's parameters, with any Quantities as numbers in its units."""
    return {
        name: prior.to(unit, name) if isinstance(prior, Prior) else in_unit(prior, unit, name)
        for name, unit in model.units.items()
        if (prior := priors.get(name)) is not None
    }


def split_priors(model: Model, priors: Priors) -> tuple[dict[str, Prior], dict[str, float]]:
    """The model's free parameters with their priors, and its fixed ones with their values."""
    free, fixed, priors = {}, {}, in_model_units(model, priors)
    for name, (low, high) in model.parameters.items():
        prior = priors.get(name)
        if isinstance(prior, Prior):
            free[name] = prior
            least, most = prior.quantile([_STRAY, 1 - _STRAY])
        elif isinstance(prior, int | float | np.number) and math.isfinite(prior):
            least = most = fixed[name] = float(prior)
        else:
            raise InputError(f"The parameter {name} has no prior; give it a prior or a number.")
        if least < low or most > high:
            raise InputError(
                f"The model is defined for {name} from {low:g} to {high:g}; "
                f"keep its prior, {prior}, within that."
            )
    return free, fixed
