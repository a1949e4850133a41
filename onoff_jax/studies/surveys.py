"""True rates, and counts drawn from them.

Each run of `STREAM_ROWS` rows has a random stream of its own, so a row's counts depend on the seed
and the row's number alone. The draws are NumPy's: JAX's Poisson sampler is wrong at large rates.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onoff_jax.engine.devices import cores
from onoff_jax.engine.rows import Floats, Rows, check_count, row_status
from onoff_jax.errors import InputError
from onoff_jax.status import MAX_ALPHA, MAX_COUNT, MIN_ALPHA
from onoff_jax.studies.counts import entropy_of
from onoff_jax.studies.distributions import Distribution

STREAM_ROWS = 2**14
"""Changing this would change the catalog of every seed."""
MOST_ROWS = 10**12

Columns = dict[str, NDArray[Any]]
Rate = str | ArrayLike
"""A distribution as text, or values."""

_RANGES = {"mu_sig": (0.0, MAX_COUNT), "mu_bkg": (0.0, MAX_COUNT), "alpha": (MIN_ALPHA, MAX_ALPHA)}


@dataclass(frozen=True, eq=False)
class Survey:
    """A catalog that is yet to be drawn."""

    rates: dict[str, Distribution | Floats]
    """mu_sig, mu_bkg and alpha. The rows go through an array over and over."""
    fraction: float
    shape: tuple[int, ...]
    seed: int

    @classmethod
    def of(
        cls,
        mu_sig: Rate,
        mu_bkg: Rate,
        alpha: Rate,
        rows: int | None,
        fraction: float,
        seed: int | None,
    ) -> "Survey":
        """The survey, after checking its arguments."""
        if not isinstance(fraction, Real) or not 0 <= fraction <= 1:
            raise InputError(f"give fraction as a part of the rows, from 0 to 1, not {fraction!r}")
        given = dict(zip(_RANGES, (mu_sig, mu_bkg, alpha), strict=True))
        laws = {
            name: Distribution.parse(name, rate, *_RANGES[name])
            for name, rate in given.items()
            if isinstance(rate, str | int | float)
        }
        if len(laws) == len(given):
            signal, background, ratio = laws.values()
            if max(signal.high + background.high, background.high / ratio.low) > MAX_COUNT:
                raise InputError("give rates whose expected on and off counts are at most 1e10")
            if rows is None:
                raise InputError("give the number of rows to draw")
        arrays = {name: rate for name, rate in given.items() if name not in laws}
        table = Rows(**arrays) if arrays else Rows(mu_sig=0.0)
        if not table.size:
            raise InputError("give at least one row of rates")
        shape = table.shape if rows is None else (check_count("rows", rows, 1, MOST_ROWS),)
        rates = laws | dict(zip(arrays, table[:], strict=False))
        return cls({name: rates[name] for name in given}, float(fraction), shape, entropy_of(seed))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def settings(self) -> dict[str, Any]:
        """What determines the catalog, apart from arrays of rates, ready for JSON."""
        rates = {
            name: str(rate) if isinstance(rate, Distribution) else "from a table"
            for name, rate in self.rates.items()
        }
        return rates | {"fraction": self.fraction, "rows": self.size, "seed": self.seed}

    def draw(self, start: int, stop: int) -> Columns:
        """The truth, counts and status of a range of rows. Bad rates give no counts."""
        columns: Columns = {name: np.empty(stop - start) for name in (*_RANGES, "n_on", "n_off")}
        columns["status"] = np.empty(stop - start, np.uint8)

        def fill(first: int) -> None:
            low, high = max(first, start), min(first + STREAM_ROWS, stop)
            for column, drawn in zip(columns.values(), self._stream(first, high), strict=True):
                column[low - start : high - start] = drawn[low - first :]

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(fill, range(start - start % STREAM_ROWS, stop, STREAM_ROWS)))
        return columns

    def _stream(self, first: int, stop: int) -> tuple[NDArray[Any], ...]:
        """The first rows of a stream, which are the same however many follow."""
        key = np.random.SeedSequence(self.seed, spawn_key=(first // STREAM_ROWS,))
        rng = np.random.Generator(np.random.PCG64(key))
        *quantiles, luck = rng.random((4, STREAM_ROWS))[:, : stop - first]
        signal, background, alpha = (
            rate.quantile(q)
            if isinstance(rate, Distribution)
            else rate[np.arange(first, stop) % len(rate)]
            for rate, q in zip(self.rates.values(), quantiles, strict=True)
        )
        status = row_status(signal, background, alpha)
        signal = np.where(luck < self.fraction, signal, 0.0)
        with np.errstate(all="ignore"):
            means = np.stack([signal + background, background / alpha], axis=1)
        status = np.where(status, status, row_status(means[:, 0], means[:, 1], alpha))
        bad = np.flatnonzero(status)
        means[bad] = 0
        counts = rng.poisson(means).astype(np.float64)
        counts[bad] = np.nan
        return signal, background, alpha, *counts.T, status
