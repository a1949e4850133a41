"""Rows that repeat, as in a sky map with one alpha, are worked out once."""

import numpy as np

from onoff_jax.engine.block import Block
from onoff_jax.engine.rows import Floats
from onoff_jax.engine.runner import Work

_LEAST_ROWS = 256
_CELLS_PER_ROW = 16


def once_each(work: Work) -> Work:
    """The same work, on a block's distinct rows alone where a table finds them quickly."""

    def reusing(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
        cells = _cells(block, *columns)
        if cells is None:
            return work(block, columns, outputs)
        table = np.full(cells.max() + 1, -1, np.int32)
        table[cells] = np.arange(len(cells))
        distinct = table[table >= 0]
        table[table >= 0] = np.arange(len(distinct))
        fewer = block._replace(status=block.status[distinct])
        results = [np.empty((len(distinct), *output.shape[1:])) for output in outputs]
        work(fewer, [column[distinct] for column in columns], results)
        origin = table[cells].astype(np.intp)
        for output, result in zip(outputs, results, strict=True):
            result.take(origin, axis=0, out=output, mode="clip")
        block.status[:] = np.where(block.status, block.status, fewer.status[origin])
        return None

    return reusing


def _cells(block: Block, n_on: Floats, n_off: Floats, alpha: Floats) -> np.ndarray | None:
    """Each row's place in a small table of whole counts, with 0 for the bad rows."""
    good = block.status == 0
    if np.count_nonzero(good) < _LEAST_ROWS or np.any((alpha != alpha[good.argmax()]) & good):
        return None
    on, off = (np.where(good, x - x.min(where=good, initial=np.inf), 0) for x in (n_on, n_off))
    cells = (on * (off.max() + 1) + off + 1) * good
    whole = np.all((np.floor(n_on) == n_on) & (np.floor(n_off) == n_off), where=good)
    return cells.astype(np.intp) if whole and cells.max() <= _CELLS_PER_ROW * len(cells) else None
