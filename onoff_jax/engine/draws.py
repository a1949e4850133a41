"""Draws from the posteriors of many rows, on all cores."""

import numpy as np

from onoff_jax.engine import devices, sampling
from onoff_jax.engine.rows import Codes, Floats, Rows, status_of
from onoff_jax.engine.runner import empty, evaluate, in_blocks
from onoff_jax.kernels.measurements.kind import Kind
from onoff_jax.kernels.statistics import known, posterior
from onoff_jax.kernels.statistics.inputs import effective
from onoff_jax.status import Status

_DRAWS_AT_ONCE = 2**15


def of_rows(
    kind: Kind, rows: Rows, offset: float, size: int, seed: int | None
) -> tuple[Floats, Codes]:
    """`size` draws for each row on a last axis, and the rows' status."""
    entropy, quantile = np.random.SeedSequence(seed).entropy, kind.version(posterior.QUANTILE)
    inputs = [each for each in quantile.inputs if each.name in rows.given]
    draws, status = empty((rows.size, size)), np.empty(rows.size, np.uint8)

    def by_inversion(rng: np.random.Generator, given: dict[str, Floats]) -> tuple[Floats, Codes]:
        """A second cut may leave too little for draws to be rejected."""
        levels = Rows(**given, shape_offset=offset, q=rng.random(len(given["n_on"])))
        found = evaluate([quantile], levels, devices.find("cpu"), in_thread=True)
        return found["quantile"], found["status"]

    def directly(rng: np.random.Generator, given: dict[str, Floats]) -> tuple[Floats, Codes]:
        codes = status_of(inputs, [given[each.name] for each in inputs])
        good = {name: np.where(codes == Status.GOOD, x, 1.0) for name, x in given.items()}
        if "background" in good:
            on, off, alpha = known.as_on_off(good["n_on"], good["background"], good["alpha_sigma"])
        else:
            on, off, alpha = effective(
                *(good[x] for x in ("n_on", "n_off", "alpha", "alpha_sigma"))
            )
        signal = sampling.draw(rng, on + offset, off + offset, alpha)
        return signal / good.get("containment", 1.0), codes

    draw = by_inversion if "leakage" in rows.given else directly

    @np.errstate(all="ignore")
    def work(span: slice) -> None:
        columns, status[span] = dict(zip(rows.given, rows[span], strict=True)), Status.GOOD
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[span.start]))
        for start in range(0, size, _DRAWS_AT_ONCE):
            part = draws[span, start : start + _DRAWS_AT_ONCE]
            repeated = {name: np.repeat(x, part.shape[1]) for name, x in columns.items()}
            part[:], codes = (x.reshape(part.shape) for x in draw(rng, repeated))
            status[span] = np.maximum(status[span], codes.max(axis=1))
        draws[span][status[span] != Status.GOOD] = np.nan

    # Streams belong to fixed groups of rows, so the draws do not depend on the number of cores.
    in_blocks(work, rows.size, max(_DRAWS_AT_ONCE // size, 1), devices.cores())
    return draws.reshape(*rows.shape, size), status.reshape(rows.shape)
