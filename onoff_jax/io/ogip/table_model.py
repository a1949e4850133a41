"""OGIP table models (OGIP/92-009): spectra on a grid of parameters."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.atomic import atomic_write
from onoff_jax.io.fits import find_extension, is_true, open_hdus
from onoff_jax.io.ogip.extensions import bins_in_kev
from onoff_jax.io.units import in_unit

Floats = NDArray[np.float64]

MAX_VALUES = 2**28
"""A table is held in memory, in double precision."""

_CLASSES = {"PARAMETERS": "PARAMETERS", "ENERGIES": "ENERGIES", "SPECTRA": "MODEL SPECTRA"}
"""Each extension's HDUCLAS2."""
_OGIP = {"HDUCLASS": "OGIP", "HDUCLAS1": "XSPEC TABLE MODEL"}


@dataclass(frozen=True)
class ModelTable:
    """The content of a table model file."""

    edges: Floats
    """Of the energy bins, in keV."""
    grid: Mapping[str, Floats]
    """The tabulated values of each interpolated parameter, rising."""
    spectra: Floats
    """One axis for each of those, then the bins: photons / (cm² s) in a bin, or a factor."""
    logarithmic: tuple[str, ...] = ()
    """The parameters that are interpolated in their logarithm."""
    additional: Mapping[str, Floats] = field(default_factory=dict)
    """Further spectra, each of which is added in proportion to a parameter."""
    additive: bool = True
    redshift: bool = False
    """Whether the model has a redshift as a parameter."""
    escale: bool = False
    """Whether it has a scale of energy as a parameter."""
    outside: tuple[float, float] = (1.0, 1.0)
    """A multiplicative model's value below and above its energies."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "edges", np.asarray(in_unit(self.edges, "keV", "the edges")))


def read_table_model(path: str | Path) -> ModelTable:
    """Read an additive or multiplicative table model."""
    path = Path(path)
    with open_hdus(path) as hdus:
        classed = {str(hdu.header.get("HDUCLAS2")).upper(): hdu for hdu in hdus[1:]}
        found = [classed.get(kind, find_extension(hdus, name)) for name, kind in _CLASSES.items()]
        if any(hdu is None for hdu in found):
            raise InputError(
                f"{path} lacks a PARAMETERS, ENERGIES or SPECTRA extension; "
                "give an OGIP table model."
            )
        parameters, energies, spectra = found
        header = hdus[0].header
        if header.get("NXFLTEXP", 1) > 1:
            raise InputError(f"{path} has several spectra at a grid point; give a table with one.")
        additive = is_true(header["ADDMODEL"])
        # XSPEC puts that many photons in each bin of whichever response it has.
        if additive and max(header.get("LOELIMIT", 0), header.get("HIELIMIT", 0)) > 0:
            raise InputError(
                f"{path} is additive with a LOELIMIT or HIELIMIT above 0, which is no flux "
                "density; set them to 0, or extend its energies."
            )
        ends = ("ENERG_LO", "ENERG_HI")
        low, high = bins_in_kev([(energies.data[n], energies.columns[n].unit) for n in ends], path)
        edges = np.append(low, high[-1])
        rises = edges[0] >= 0 and (np.diff(edges) > 0).all() and edges[-1] < np.inf
        if not (rises and np.allclose(low[1:], high[:-1], rtol=1e-4, atol=0)):
            raise InputError(f"The energy bins of {path} do not rise without gaps; make it again.")

        count = parameters.header["NINTPARM"]
        names = [str(name).partition("\0")[0].strip() for name in parameters.data["NAME"]]
        if len(set(names)) < len(names):
            raise InputError(f"Two parameters of {path} have one name; rename one in the file.")
        if spectra.header["NAXIS2"] * len(low) * (1 + len(names) - count) > MAX_VALUES:
            raise InputError(f"{path} holds more than {MAX_VALUES:,} values; thin its grid.")
        rows = {names[i]: parameters.data[i] for i in _interpolated(parameters.data, count, path)}
        others = [name for name in names if name not in rows]
        grid = {
            name: np.sort(np.ravel(row["VALUE"])[: row["NUMBVALS"]].astype(np.float64))
            for name, row in rows.items()
        }
        order = _grid_order(spectra.data["PARAMVAL"], list(grid.values()), path)

        def column(name: str) -> Floats:
            values = np.asarray(np.stack(spectra.data[name]), np.float64)[order]
            if not np.isfinite(values).all():
                raise InputError(f"{name} in {path} holds NaN or infinity; make it again.")
            return values.reshape(*map(len, grid.values()), len(low))

        logarithmic = tuple(name for name, row in rows.items() if row["METHOD"] == 1)
        if any(grid[name][0] < 0 for name in logarithmic):
            raise InputError(f"A logarithmic parameter of {path} is negative; correct METHOD.")
        return ModelTable(
            edges=edges,
            grid=grid,
            spectra=column("INTPSPEC"),
            logarithmic=logarithmic,
            additional={name: column(f"ADDSP{i:03}") for i, name in enumerate(others, 1)},
            additive=additive,
            redshift=is_true(header.get("REDSHIFT")),
            escale=is_true(header.get("ESCALE")),
            outside=(_limit(header.get("LOELIMIT", 1)), _limit(header.get("HIELIMIT", 1))),
        )


def write_table_model(path: str | Path, table: ModelTable, *, overwrite: bool = False) -> None:
    """Write a table model, in single precision as the standard has it."""
    from astropy.io import fits

    primary = fits.PrimaryHDU()
    primary.header.update(
        _OGIP,
        HDUVERS="1.2.0",
        MODLNAME=Path(path).stem[:12].encode("ascii", "replace").decode(),
        MODLUNIT="ph/cm^2/s" if table.additive else "",
        ADDMODEL=table.additive,
        REDSHIFT=table.redshift,
        ESCALE=table.escale,
        LOELIMIT=0.0 if table.additive else table.outside[0],
        HIELIMIT=0.0 if table.additive else table.outside[1],
    )
    axes = {**table.grid, **dict.fromkeys(table.additional, np.array([0.0, 1.0]))}
    width = max(map(len, axes.values()))
    least, most = (np.array([axis[end] for axis in axes.values()]) for end in (0, -1))
    parameters = _extension(
        "PARAMETERS",
        NAME=np.array(list(axes), f"S{max(12, *map(len, axes))}"),
        METHOD=np.array([name in table.logarithmic for name in axes], np.int32),
        INITIAL=least,
        DELTA=(most - least) / 100,
        MINIMUM=least,
        BOTTOM=least,
        TOP=most,
        MAXIMUM=most,
        NUMBVALS=np.array([len(table.grid.get(name, ())) for name in axes], np.int32),
        VALUE=np.array([np.pad(axis, (0, width - len(axis))) for axis in axes.values()]),
    )
    parameters.header.update(NINTPARM=len(table.grid), NADDPARM=len(table.additional))
    energies = _extension("ENERGIES", ENERG_LO=table.edges[:-1], ENERG_HI=table.edges[1:])
    points = np.stack(np.meshgrid(*table.grid.values(), indexing="ij"), axis=-1)
    arrays = {"PARAMVAL": points, "INTPSPEC": table.spectra}
    arrays |= {f"ADDSP{i:03}": item for i, item in enumerate(table.additional.values(), 1)}
    spectra = _extension(
        "SPECTRA", **{name: item.reshape(-1, item.shape[-1]) for name, item in arrays.items()}
    )
    # astropy refuses a file that was opened for exclusive creation.
    fits.HDUList([primary, parameters, energies, spectra]).writeto(content := io.BytesIO())
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(content.getbuffer())


def _extension(name: str, **columns: NDArray[Any]) -> Any:
    from astropy.io import fits

    kinds = [
        (key, np.float32 if values.dtype.kind == "f" else values.dtype, values.shape[1:])
        for key, values in columns.items()
    ]
    hdu = fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), dtype=kinds), name=name)
    hdu.header.update(_OGIP, HDUCLAS2=_CLASSES[name], HDUVERS="1.0.0")
    for column in hdu.columns if name == "ENERGIES" else ():
        column.unit = "keV"
    return hdu


def _interpolated(parameters: Any, count: int, path: Path) -> list[int]:
    """The rows of the parameters that have a grid. Additional ones need not come last.

    The standard leaves an additional one's cells unset, so those mark it only where they agree
    with NINTPARM.
    """
    has_values, has_method = parameters["NUMBVALS"] > 0, parameters["METHOD"] >= 0
    for marked in (has_values, has_method, has_values & has_method, parameters["NUMBVALS"] > 1):
        if marked.sum() == count:
            return list(np.flatnonzero(marked))
    if not 0 < count <= len(parameters) or not has_values[:count].all():
        raise InputError(f"NINTPARM in {path} does not fit its parameters; make it again.")
    return list(range(count))


def _grid_order(points: NDArray[Any], axes: list[Floats], path: Path) -> NDArray[np.intp]:
    """The rows in the order in which the last parameter changes fastest."""
    points = np.reshape(points, (len(points), -1))
    shape = tuple(map(len, axes))
    nearest = [np.abs(points[:, [i]] - axis).argmin(axis=1) for i, axis in enumerate(axes)]
    place = np.ravel_multi_index(nearest, shape)
    if not np.array_equal(np.sort(place), np.arange(np.prod(shape))):
        raise InputError(f"{path} has not one spectrum for each point of its grid; make it again.")
    return np.argsort(place)


def _limit(value: float) -> float:
    """HEASP takes a negative limit for none."""
    return float(value) if value >= 0 else 1.0
