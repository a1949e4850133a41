"""Model probabilities from evidences with errors, for one source or for a whole sample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logsumexp, softmax

from onoff_jax.studies.hypotheses import hypothesis_probabilities

Floats = NDArray[np.float64]

UNDECIDED = "undecided"
_SIGMAS = 2.0
"""A model is the best only if it leads every other by this many errors of the difference."""


class Odds(NamedTuple):
    """Each model's probability, and that with ln Z moved by its errors. Models are last."""

    probability: Floats
    low: Floats
    high: Floats
    best: NDArray[np.intp]
    """The leading model, or −1 where its lead is within the errors."""


def weigh(log_z: Floats, error: Floats, prior: ArrayLike | None = None) -> Odds:
    """Carry the errors through each model's log odds against the rest, where they are normal."""
    probability = hypothesis_probabilities(log_z, prior=prior)
    with np.errstate(divide="ignore", invalid="ignore"):
        score = log_z + (0 if prior is None else np.log(np.asarray(prior, np.float64)))
        own = np.eye(score.shape[-1], dtype=bool)
        others = np.where(own, -np.inf, score[..., None, :])
        log_odds = score - logsumexp(others, axis=-1)
        rest = np.nansum((softmax(others, axis=-1) * error[..., None, :]) ** 2, axis=-1)
        sigma = np.sqrt(error**2 + rest)
        needed = _SIGMAS * np.hypot(error[..., None], error[..., None, :])
        leads = (score[..., None] - others > needed).all(axis=-1)
    best = np.where(leads.any(axis=-1), leads.argmax(axis=-1), -1)
    return Odds(probability, expit(log_odds - sigma), expit(log_odds + sigma), best)


@dataclass(frozen=True)
class Comparison:
    """The models compared by the product of their evidences. Arrays have one value a model."""

    models: tuple[str, ...]
    log_z: Floats
    error: Floats
    probability: Floats
    probability_low: Floats
    """The probability with ln Z moved by one error, down here and up in `probability_high`."""
    probability_high: Floats
    best: str | None
    """None if the comparison is undecided: no model leads all others by two errors."""
    names: NDArray[np.str_]
    """The sources that count, which are those on which every model converged."""
    shares: Floats
    """Sources × models: each source's part in ln Z(leading model) − ln Z(model)."""
    left_out: int

    @classmethod
    def of(
        cls,
        models: tuple[str, ...],
        names: NDArray[np.str_],
        log_z: Floats,
        error: Floats,
        prior: ArrayLike | None = None,
    ) -> "Comparison":
        """From evidences and errors, sources × models, with NaN for a fit that failed."""
        good = np.isfinite(log_z).all(axis=1)
        blank = 0.0 if good.any() else np.nan
        total, spread = log_z[good].sum(axis=0) + blank, np.linalg.norm(error[good], axis=0) + blank
        odds = weigh(total, spread, prior)
        best = models[odds.best] if odds.best >= 0 else None
        shares = log_z[good][:, [odds.probability.argmax()]] - log_z[good]
        return cls(models, total, spread, *odds[:3], best, names[good], shares, int((~good).sum()))

    def __str__(self) -> str:
        count, width = len(self.names), max(5, *map(len, self.models))
        lines = [f"{'model':{width}}  {'ln Z':>18}  probability"]
        order = np.argsort(-self.probability, kind="stable")
        for j in order:
            lines.append(
                f"{self.models[j]:{width}}  {self.log_z[j]:11.2f} ± {self.error[j]:4.2f}  "
                f"{self.probability[j]:.3g} "
                f"({self.probability_low[j]:.3g} to {self.probability_high[j]:.3g})"
            )
        if len(self.models) > 1:
            verdict = self.best or f"{UNDECIDED}, since no model leads by two errors of ln Z"
            lines.append(f"Best model for {count:,} source{'s' * (count != 1)}: {verdict}")
        for j in order[1:] if count > 1 else ():
            share = self.shares[:, j]
            largest = ", ".join(
                f"{str(self.names[i])!r} {share[i]:+.1f}" for i in np.argsort(-np.abs(share))[:3]
            )
            lines.append(
                f"{self.models[order[0]]} over {self.models[j]}: {share.sum():+.1f}, "
                f"with {np.sum(share > 0):,} of {count:,} for it; the largest shares are {largest}"
            )
        if self.left_out:
            lines.append(f"Sources left out, since a fit of theirs failed: {self.left_out:,}")
        return "\n".join(lines)
