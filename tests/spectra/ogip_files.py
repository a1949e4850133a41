"""Small OGIP files, written from the standards with astropy alone."""

import numpy as np
from astropy.io import fits

from onoff_jax import spectra


def table(name, columns, **keywords):
    """`columns` maps a name to its format, its values and perhaps its unit."""
    made = [
        fits.Column(key, form, *unit, array=values)
        for key, (form, values, *unit) in columns.items()
    ]
    hdu = fits.BinTableHDU.from_columns(made, name=name)
    hdu.header.update({key: value for key, value in keywords.items() if value is not None})
    return hdu


def write(path, *extensions, **keywords):
    primary = fits.PrimaryHDU()
    primary.header.update(keywords)
    fits.HDUList([primary, *extensions]).writeto(path, overwrite=True)
    return path


def energies(edges, unit="keV"):
    return {"ENERG_LO": ("E", edges[:-1], unit), "ENERG_HI": ("E", edges[1:], unit)}


def matrix_extension(matrix, edges, *, first=1, fixed=False, name="MATRIX", unit="keV", **keywords):
    """Channels × energies, stored as each energy's runs of channels that are not zero."""
    steps = np.diff(matrix.T != 0, prepend=False, append=False, axis=1)
    runs = [np.flatnonzero(row).reshape(-1, 2) for row in steps]
    cells = {
        "F_CHAN": ("I", [run[:, 0] + first for run in runs]),
        "N_CHAN": ("I", [run[:, 1] - run[:, 0] for run in runs]),
        "MATRIX": ("E", [row[row != 0] for row in matrix.T]),
    }
    columns = energies(edges, unit) | {"N_GRP": ("I", list(map(len, runs)))}
    for key, (code, rows) in cells.items():
        width = max(map(len, rows))
        padded = [np.pad(row, (0, width - len(row)), constant_values=7) for row in rows]
        columns[key] = (f"{width}{code}", np.array(padded)) if fixed else (f"P{code}()", rows)
    return table(name, columns, **{"TLMIN4": first} | keywords)


def write_rmf(path, bounds, *matrices, first=1):
    channels = np.arange(len(bounds) - 1) + first
    columns = {"CHANNEL": ("J", channels), "E_MIN": ("E", bounds[:-1]), "E_MAX": ("E", bounds[1:])}
    return write(path, *matrices, table("EBOUNDS", columns))


def write_arf(path, edges, area, unit="cm**2"):
    return write(path, table("SPECRESP", energies(edges) | {"SPECRESP": ("E", area, unit)}))


def write_pha(path, n_on, n_off, *, alpha=0.1, first=1, columns=None, **keywords):
    def spectrum(counts, more, **own):
        given = {"CHANNEL": ("J", np.arange(len(counts)) + first), "COUNTS": ("J", counts)}
        return table("SPECTRUM", given | more, EXPOSURE=1e5, POISSERR=True, **own)

    off = write(path.with_suffix(".bkg"), spectrum(n_off, {}, BACKSCAL=1 / alpha))
    links = {"BACKFILE": off.name, "RESPFILE": "r.rmf", "ANCRFILE": "NONE", "BACKSCAL": 1.0}
    return write(path, spectrum(n_on, columns or {}, **links | keywords))


def write_sample(folder, model, priors, size):
    """Simulated spectra s0.pha, s1.pha and so on, with the area folded into their one RMF."""
    sources = spectra.simulate(spectra.mock_source(channels=60), model, priors, size=size, seed=1)
    response = sources[0].observations[0].response
    edges = np.append(response.energy_low, response.energy_high[-1])
    matrix = matrix_extension(response.matrix.toarray(), edges, name="SPECRESP MATRIX")
    write_rmf(folder / "r.rmf", edges, matrix)
    for i, source in enumerate(sources):
        write_pha(folder / f"s{i}.pha", source.observations[0].n_on, source.observations[0].n_off)
    return sources
