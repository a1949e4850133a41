"""The two ways to learn a background, as the exact rates see them: count it, or know it.

A row is the true signal, the true background, and a third number: alpha, or the background that the
analysis takes as known.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onoff_jax.engine.devices import Device
from onoff_jax.engine.rows import Floats, Rows
from onoff_jax.errors import InputError
from onoff_jax.kernels.declaration import Input
from onoff_jax.kernels.statistics.inputs import BACKGROUND, MEASUREMENT, N_ON
from onoff_jax.studies.counts import Flags, count_range, for_good_rows
from onoff_jax.studies.sums import Statistic, chance_of_reaching, chance_over_known


class Design(NamedTuple):
    """Whether the background is known."""

    known: bool = False

    @property
    def inputs(self) -> tuple[Input, ...]:
        """Those of the measurement, which a statistic takes after the device."""
        return (N_ON, BACKGROUND) if self.known else MEASUREMENT

    @property
    def checked(self) -> tuple[Input, ...]:
        """The inputs whose domains a row has."""
        return *MEASUREMENT[:2], self.inputs[-1]

    def named(self, *columns: Floats) -> dict[str, Floats]:
        """A measurement by name, and any error on its background that follows it."""
        names = *(each.name for each in self.inputs), "alpha_sigma"
        return dict(zip(names, columns, strict=False))

    def excess(self, n_on: Floats, *others: Floats) -> Floats:
        """That of a measurement."""
        return n_on - (others[0] if self.known else others[1] * others[0])

    def typical(self, signal: Floats, background: Floats, third: Floats) -> tuple[Floats, ...]:
        """The measurement of the expected counts."""
        on = signal + background
        return (on, third) if self.known else (on, background / third, third)

    def largest_mean(self, signal: Floats, background: Floats, third: Floats, *_: Floats) -> Floats:
        """The greater of the expected on and off counts."""
        return np.maximum(*self.typical(signal, background, third)[:2])

    def variance(self, background: Floats, third: Floats) -> Floats:
        """That of the excess without a signal."""
        return background if self.known else background * (1 + third)

    def chance(
        self,
        device: Device,
        statistic: Statistic,
        threshold: Floats,
        *row: Floats,
        falls_with_off: Flags | bool = False,
        rare: bool = True,
    ) -> Floats:
        """P(statistic ≥ threshold). Further columns of the row go to the statistic."""
        test = threshold, *self.typical(*row[:3]), *row[3:]
        if self.known:
            return chance_over_known(device, statistic, *test)
        return chance_of_reaching(
            device, statistic, *test, falls_with_off=falls_with_off, rare=rare
        )

    def for_good_rows(
        self,
        function: Callable[..., list[Floats]],
        rows: Rows,
        outputs: int,
        device: str,
        depth: float = 0.0,
    ) -> list[Floats]:
        """As in `counts.py`, with the domain of this design, out to exp(−depth) in the tails."""

        def largest_mean(*columns: Floats) -> Floats:
            return count_range(self.largest_mean(*columns), depth)[1]

        return for_good_rows(function, rows, outputs, device, largest_mean, checked=self.checked)


def designed(
    mu_sig: ArrayLike,
    mu_bkg: ArrayLike | None,
    alpha: ArrayLike | None,
    background: ArrayLike | None,
) -> tuple[Design, dict[str, ArrayLike]]:
    """The design and the row. A known background is also the true one, unless `mu_bkg` is given."""
    if background is not None and alpha is None:
        true = background if mu_bkg is None else mu_bkg
        return Design(known=True), {"mu_sig": mu_sig, "mu_bkg": true, "background": background}
    if background is not None:
        raise InputError("give a known `background` in place of `alpha`, not with it")
    if mu_bkg is None or alpha is None:
        raise InputError("give `mu_bkg` and `alpha`, or a known `background` in their place")
    return Design(), {"mu_sig": mu_sig, "mu_bkg": mu_bkg, "alpha": alpha}
