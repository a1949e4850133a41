"""A block of rows on its way up a ladder of stages."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.engine import programs
from onoff_jax.engine.devices import Device
from onoff_jax.engine.programs import Plan
from onoff_jax.engine.rows import Codes, Floats
from onoff_jax.engine.stage import Place, Stage
from onoff_jax.status import Status

Index = NDArray[np.intp]


class Block(NamedTuple):
    """A range of rows, their status so far, and the device that they go to."""

    start: int
    status: Codes
    device: Device

    def reject(self, bad: np.ndarray, cause: Status) -> None:
        """Give a status to the bad rows that have none yet."""
        self.status[bad & (self.status == 0)] = cause

    def solve(
        self,
        ladder: Sequence[Stage],
        columns: list[Floats],
        outputs: Sequence[Floats],
        *constants: float,
    ) -> None:
        """Fill in each good row's outputs from the first stage that vouches for it."""
        together(self.climb(ladder, columns, outputs, *constants))

    def climb(
        self,
        ladder: Sequence[Stage],
        columns: list[Floats],
        outputs: Sequence[Floats],
        *constants: float,
    ) -> Iterator[None]:
        """The steps of `solve`. It pauses whenever it would wait for the device."""

        def plan(stage: Stage, index: Index) -> Plan:
            shape = stage.shape(self.device, len(index), len(self.status))
            return Plan(stage, self.device, *shape, len(columns), len(constants))

        def upcoming(current: Stage, taken: Index) -> Iterator[Plan]:
            """The later stages that are needed even if each vouches for all its rows."""
            left = pending.copy()
            left[taken] = False
            for stage, index in _turns(ladder[ladder.index(current) + 1 :], columns, left):
                left[index] = False
                yield plan(stage, index)

        pending = self.status == 0
        store: Callable[[], None] | None = None
        for stage, index in _turns(ladder, columns, pending):
            now = plan(stage, index)
            program = programs.get(now, upcoming(stage, index))
            for place, size, packed in _batches(columns, index, now):
                tiles = -(-size // now.tile)
                launched = program(packed, np.array([tiles, *constants], np.float64))
                # The last batch is stored while the device works on this one.
                if store:
                    store()
                yield
                results = [np.asarray(result)[:size] for result in launched]
                pending[place] = ~results[-1]
                store = partial(stage.store, outputs, place, results)
        if store:
            store()
        self.status[pending] = Status.NOT_CONVERGED


def together(*climbs: Iterator[None]) -> None:
    """Take climbs in turn to their ends, so that one waits while the host works on another."""
    for _ in zip_longest(*climbs):
        pass


def _turns(
    ladder: Sequence[Stage], columns: list[Floats], pending: NDArray[np.bool_]
) -> Iterator[tuple[Stage, Index]]:
    """Each stage with the rows that suit it, of those still pending when its turn comes."""
    # NumPy works ten times faster on scalars than on arrays of one.
    row = [column[0] if len(column) == 1 else column for column in columns[:3]]
    for stage in ladder:
        if not np.count_nonzero(pending):
            return
        suited = pending & stage.suits(*row) if stage.suits else pending
        if len(index := suited.nonzero()[0]):
            yield stage, index


def _batches(
    columns: list[Floats], index: Index, plan: Plan
) -> Iterator[tuple[Place, int, Floats]]:
    """The rows at an increasing index: a batch's place, its size and its packed columns."""
    whole = len(index) == len(columns[0])
    for start in range(0, len(index), plan.capacity):
        batch = index[start : start + plan.capacity]
        size = len(batch)
        packed = np.empty((len(columns), plan.capacity))
        for row, column in zip(packed, columns, strict=True):
            if whole:
                row[:size] = column[start : start + size]
            else:
                column.take(batch, out=row[:size], mode="clip")
        if padding := -size % plan.tile:
            packed[:, size : size + padding] = packed[:, :1]
        yield slice(start, start + size) if whole else batch, size, packed
