"""A catalog at a glance. Rows are counted into bins as they are read, so any number will do."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FixedLocator, NullLocator
from numpy.typing import NDArray
from scipy.special import ndtr

from onoff_jax.engine.classical import li_ma
from onoff_jax.engine.rows import Floats
from onoff_jax.plots.axes import BLUE, GREY, ORANGE, given_or_new
from onoff_jax.plots.rows import Source, good_rows, has_column, opened, size
from onoff_jax.status import MAX_COUNT

_LOWEST, _HIGHEST = -7.0, 10.0
_NULL_ROWS, _NULL_COUNTS = 4096, 64
_DOTS = 5000
_LINEAR = 5.0
"""The comparison's axes are linear up to about this z, and logarithmic beyond."""
_CELL, _CELLS = 0.02, 1024
"""The width of a cell in arsinh(z/_LINEAR), and their number on either side of 0."""


def plot_significances(results: Source, *, ax: Axes | None = None) -> Axes:
    """The histogram of Li & Ma's significance, and what background alone would give.

    With few counts that is not a unit normal, so it comes from the rows' own backgrounds.
    """
    results = opened(results)
    width = 0.5 if size(results) < 10_000 else 0.25
    # Rows with no excess at all lie in the middle of a bin, where rounding cannot split them.
    edges = np.arange(_LOWEST - width / 2, _HIGHEST + width, width)
    counts, total, above, below, sample = np.zeros(len(edges) - 1), 0, 0, 0, []
    rng, share = np.random.default_rng(0), 16 * _NULL_ROWS / max(size(results), 16 * _NULL_ROWS)
    known = has_column(results, "background")
    names = ("background",) if known else ("n_on", "n_off", "alpha")
    for z, *measurement in good_rows(results, "li_ma", *names):
        counts += np.histogram(z, len(counts), (edges[0], edges[-1]))[0]
        total += len(z)
        above, below = above + np.sum(z > edges[-1]), below + np.sum(z < edges[0])
        rows = rng.choice(len(z), max(round(share * len(z)), 1), replace=False)
        sample.append(np.stack([values[rows] for values in measurement]))
    pool = np.concatenate(sample, axis=1)
    pool = pool[:, np.resize(rng.permutation(pool.shape[1]), _NULL_ROWS), None]
    z, weights = (_known_background_only if known else _background_only)(rng, *pool)
    expected = total * np.histogram(z, edges, weights=weights)[0]

    ax = given_or_new(ax)
    ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.45, label=f"{total:,} rows")
    ax.stairs(expected, edges, color=ORANGE, linewidth=1.5, label="background alone")
    z = np.linspace(edges[0], edges[-1], 400)
    normal = total * (ndtr(z + width / 2) - ndtr(z - width / 2))
    ax.plot(z, normal, color=GREY, linestyle=":", linewidth=1, label="unit normal")
    for count, words, x, side in (
        (below, "← {:,} more", 0.02, "left"),
        (above, "{:,} more →", 0.98, "right"),
    ):
        if count:
            ax.text(x, 0.7, words.format(count), transform=ax.transAxes, ha=side, color=BLUE)
    peak = max(counts.max(), expected.max(), 1)
    ax.set(yscale="log", xlim=edges[[0, -1]], ylim=(0.3, peak * (3 * peak) ** 0.15))
    ax.set(xlabel="Li & Ma significance", ylabel="rows in a bin")
    ax.legend(loc="upper right", frameon=False, fontsize="small")
    return ax


def _background_only(
    rng: np.random.Generator, n_on: Floats, n_off: Floats, alpha: Floats
) -> tuple[Floats, Floats]:
    """Significances and their weights without a signal, when n_on is binomial given the total."""
    from scipy.stats import binom

    total, chance = np.minimum(np.rint(n_on + n_off), MAX_COUNT), alpha / (1 + alpha)
    counts, share = _even_counts(rng, total * chance, total * chance * (1 - chance), total)
    return li_ma(counts, total - counts, alpha), share * binom.pmf(counts, total, chance)


def _known_background_only(rng: np.random.Generator, background: Floats) -> tuple[Floats, Floats]:
    from scipy.stats import poisson

    counts, share = _even_counts(rng, background, background, MAX_COUNT)
    return li_ma(counts, background=background), share * poisson.pmf(counts, background)


def _even_counts(
    rng: np.random.Generator, mean: Floats, variance: Floats, most: Floats | float
) -> tuple[Floats, Floats]:
    """Counts from a wide range, so the tails are as sure as the peak, and what each stands for."""
    reach = 7 * np.sqrt(variance) + 10
    first = np.maximum(np.floor(mean - reach), 0)
    span = np.minimum(np.ceil(mean + reach), most) - first + 1
    steps = (np.arange(_NULL_COUNTS) + rng.random(mean.shape)) / _NULL_COUNTS
    return first + np.floor(span * steps), span / steps.size


def plot_comparison(results: Source, *, ax: Axes | None = None) -> Axes:
    """`bayes_z` against Li & Ma: a dot for each row, or in a large catalog for each small cell."""
    results = opened(results)
    # A count over a known background of zero has no finite significance.
    blocks = (np.compress(np.isfinite(x[0]), x, 1) for x in good_rows(results, "li_ma", "bayes_z"))
    if size(results) <= _DOTS:
        x, y = np.concatenate(list(blocks), axis=1)
        ax = given_or_new(ax)
        ax.scatter(x, y, 14, BLUE, alpha=0.6, linewidths=0)
    else:
        counts = np.zeros(2 * _CELLS * _CELLS, np.int64)
        for x, y in blocks:
            np.add.at(counts, (_cell(x) + _CELLS) * _CELLS + _cell(y), 1)
        cells = np.flatnonzero(counts)
        cells = cells[np.argsort(counts[cells])]
        x, y = _LINEAR * np.sinh(_CELL * np.stack([cells // _CELLS - _CELLS, cells % _CELLS]))
        ax, norm = given_or_new(ax), LogNorm(1, max(int(counts.max()), 10))
        dots = ax.scatter(
            x, y, 6, counts[cells], marker="s", norm=norm, linewidths=0, rasterized=True
        )
        ax.figure.colorbar(dots, ax=ax, label="rows in a cell")

    top = max(x.max(initial=3.0), y.max(initial=3.0))
    ax.plot([0, top], [0, top], color=GREY, linestyle=":", linewidth=1, label="equal")
    if (farthest := max(top, -x.min(initial=0))) > 3 * _LINEAR:
        steps = [0, 5, 20, 100] if farthest < 500 else [0, 10, 100]
        ticks = np.array([*steps, *10 ** np.arange(3, 10)])
        for axis, set_scale in ((ax.xaxis, ax.set_xscale), (ax.yaxis, ax.set_yscale)):
            set_scale("asinh", linear_width=_LINEAR)
            axis.set_major_locator(FixedLocator(np.union1d(-ticks, ticks).tolist()))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter("{x:g}")
        ax.autoscale_view()
    ax.set(xlabel="Li & Ma significance", ylabel="bayes_z")
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    return ax


def _cell(z: Floats) -> NDArray[np.intp]:
    cell: NDArray[np.intp] = np.rint(np.arcsinh(z / _LINEAR) / _CELL).astype(np.intp)
    return cell.clip(1 - _CELLS, _CELLS - 1)
