"""Table models: interpolation in the parameters, and rebinning in energy."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.table_model import ModelTable, read_table_model
from onoff_jax.io.units import in_unit
from onoff_jax.kernels.numerics.special import log
from onoff_jax.spectra.bins import Bins
from onoff_jax.spectra.models import Argument, Model, Slot, Values, bind, redshift, static

Floats = NDArray[np.float64]

_MOST_CELLS = 2**18


class _Cells(NamedTuple):
    """Cells of equal width in ln E, each with the first of the table's bins that it meets."""

    start: float
    width: float
    first_bin: NDArray[np.int32]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Table(Model):
    edges: Floats
    axes: tuple[Floats, ...]
    cumulative: tuple[Floats, ...]
    """∫ dE up to each edge, a row for each grid point: the spectra, then the additional ones."""
    cells: _Cells
    edges_in_a_cell: int = static()
    slots: tuple[Slot, ...] = static()
    """The interpolated parameters, the additional ones, the scale of energy and the norm."""
    logarithmic: tuple[bool, ...] = static()
    outside: tuple[float, float] = static()
    exponential: bool = static()

    def components(self) -> Iterator[tuple[Slot, ...]]:
        yield self.slots

    @property
    def emits(self) -> bool:
        return self.slots[-1].argument == "norm"

    def density(self, bins: Bins, values: Values) -> Array:
        *parameters, escale, norm = (slot.get(values) for slot in self.slots)
        shares: list[Array | float] = [1.0, *parameters[len(self.axes) :]]
        cumulative = jnp.zeros(len(self.edges))
        for row, weight in self._corners(parameters[: len(self.axes)]):
            for share, spectra in zip(shares, self.cumulative, strict=True):
                cumulative += weight * share * jnp.asarray(spectra)[row]

        edges, wanted = jnp.asarray(self.edges), bins.edges / escale
        inside = jnp.clip(wanted, edges[0], edges[-1])
        i = self._bin_of(inside)
        part = (inside - edges[i]) / (edges[i + 1] - edges[i])
        total = jnp.diff(cumulative[i] + part * (cumulative[i + 1] - cumulative[i]))
        if self.exponential:
            covered = jnp.diff(inside)
            total = covered * jnp.exp(-total / jnp.where(covered > 0, covered, 1))
        for limit, beyond in zip(self.outside, (jnp.minimum, jnp.maximum), strict=True):
            if limit:
                total += limit * jnp.diff(beyond(wanted - inside, 0))
        # A scale of energy keeps the number of photons, or the value of a factor.
        return norm * total / jnp.diff(bins.edges if self.emits else wanted)

    def _corners(self, parameters: list[Array]) -> Iterator[tuple[Array, Array]]:
        """The row and multilinear weight of each corner of the cell that holds a point."""
        sides = []
        for value, axis, logarithmic in zip(parameters, self.axes, self.logarithmic, strict=True):
            knots = jnp.asarray(axis)
            if len(knots) == 1:
                sides.append([(jnp.asarray(0), jnp.asarray(1.0))])
                continue
            i = jnp.sum(knots[1:-1] <= value)
            points = jnp.stack([knots[i], value, knots[i + 1]])
            if logarithmic:
                # A step that starts at 0 has no logarithm, and stays linear.
                has_log = knots[i] > 0
                points = jnp.where(has_log, jnp.log(jnp.where(has_log, points, 1)), points)
            upper = jnp.clip((points[1] - points[0]) / (points[2] - points[0]), 0, 1)
            sides.append([(i, 1 - upper), (i + 1, upper)])
        for corner in itertools.product(*sides):
            row, weight = jnp.asarray(0), jnp.asarray(1.0)
            for (i, share), axis in zip(corner, self.axes, strict=True):
                row, weight = row * len(axis) + i, weight * share
            yield row, weight

    def _bin_of(self, energy: Array) -> Array:
        """A look-up and a few steps, which cost far less than a binary search."""
        start, width, first_bin = self.cells
        cell = jnp.clip((log(energy) - start) / width, 0, len(first_bin) - 1).astype(jnp.int32)
        i, upper = jnp.asarray(first_bin)[cell], jnp.asarray(self.edges)[1:]
        for _ in range(self.edges_in_a_cell):
            i += upper[i] < energy
        return i


def table_model(
    table: str | Path | ModelTable, /, *, exponential: bool = False, **arguments: Argument
) -> Model:
    """An OGIP table model: additive, multiplicative or, with `exponential`, exp(−table).

    Its arguments are the file's parameters, with `_` for what cannot stand in a name; `norm` if
    it is additive; and `z` and `escale` if the file asks for them.
    """
    content = table if isinstance(table, ModelTable) else read_table_model(table)
    if exponential and content.additive:
        raise InputError("An additive table cannot be exponential; give a multiplicative one.")
    # The grid is stored in single precision.
    domains: dict[str, tuple[float, float] | None] = {
        _identifier(name): (axis[0] - 1e-6 * abs(axis[0]), axis[-1] + 1e-6 * abs(axis[-1]))
        for name, axis in content.grid.items()
    }
    domains |= dict.fromkeys(map(_identifier, content.additional))
    own = {"escale": content.escale, "norm": content.additive, "z": content.redshift}
    known = [*domains, *(name for name, present in own.items() if present)]
    if len(set(known)) < len(content.grid) + len(content.additional) + sum(own.values()):
        raise InputError("Two of the table's parameters have one name; rename one in the file.")
    if unknown := [name for name in arguments if name not in known]:
        raise InputError(f"The table has no parameter {unknown[0]}; use {', '.join(known)}.")
    single = {_identifier(name): axis[0] for name, axis in content.grid.items() if len(axis) == 1}
    given = single | arguments
    slots = (
        *(bind(name, given.get(name), domain) for name, domain in domains.items()),
        bind("escale", given.get("escale") if content.escale else 1.0, (1e-300, math.inf)),
        bind("norm", given.get("norm")) if content.additive else bind("factor", 1.0),
    )
    widths = 1.0 if content.additive else np.diff(content.edges)
    cells, edges_in_a_cell = _cells(content.edges)
    model = Table(
        edges=content.edges,
        axes=tuple(np.asarray(axis, np.float64) for axis in content.grid.values()),
        cumulative=tuple(
            np.cumulative_sum(
                spectra.reshape(-1, len(content.edges) - 1) * widths, axis=1, include_initial=True
            )
            for spectra in (content.spectra, *content.additional.values())
        ),
        cells=cells,
        edges_in_a_cell=edges_in_a_cell,
        slots=slots,
        logarithmic=tuple(name in content.logarithmic for name in content.grid),
        outside=(0.0, 0.0) if content.additive else content.outside,
        exponential=exponential,
    )
    return redshift(model, given.get("z")) if content.redshift else model


def tabulate(
    model: Model,
    edges: ArrayLike,
    grid: Mapping[str, ArrayLike],
    *,
    logarithmic: tuple[str, ...] = (),
    redshift: bool = False,
) -> ModelTable:
    """An additive table of a model, with `grid` giving rising values for each of its parameters."""
    plain = {name: in_unit(it, model.units.get(name, ""), name) for name, it in grid.items()}
    axes = {name: np.unique(np.asarray(values, np.float64)) for name, values in plain.items()}
    points = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
    spectra = model.integral(edges, **points)
    return ModelTable(
        np.asarray(in_unit(edges, "keV", "the edges"), float),
        axes,
        spectra,
        logarithmic,
        redshift=redshift,
    )


def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def _cells(edges: Floats) -> tuple[_Cells, int]:
    """Cells about as narrow as the narrowest bin, and the most edges that one of them holds."""
    logs = np.log(np.maximum(edges, edges[1] / 2))
    count = min(_MOST_CELLS, math.ceil(1.01 * (logs[-1] - logs[0]) / np.diff(logs).min()))
    borders, width = np.linspace(logs[0], logs[-1], count + 1, retstep=True)
    # The margin allows for rounding in the choice of a cell.
    first = np.searchsorted(logs[1:-1], borders[:-1] - 1e-3 * width)
    last = np.searchsorted(logs[1:-1], borders[1:] + 1e-3 * width)
    return _Cells(float(logs[0]), float(width), first.astype(np.int32)), int((last - first).max())
