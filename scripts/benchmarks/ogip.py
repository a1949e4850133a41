"""2,000 OGIP spectra into a result file, with a band and fluxes, in this process.

astropy opens each file once and reads every column of its tables. The first kind of spectrum has
four files of its own, as a Cherenkov telescope's runs do. The second, like a CCD's, shares its RMF.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from astropy.io import fits

import onoff_jax as oj
from benchmarks.timing import Line, compare
from onoff_jax import spectra

KINDS = {"80 channels, an RMF each": (80, False), "1,024 channels, one RMF": (1024, True)}


def measure(quick: bool) -> Iterator[Line]:
    size = 200 if quick else 2000
    for kind, (channels, shares_rmf) in KINDS.items():
        with tempfile.TemporaryDirectory() as name:
            write_spectra(folder := Path(name), size, channels, shares_rmf)
            ours, theirs = partial(run, folder), partial(read_with_astropy, folder)
            work = f"spectra to fluxes: {kind}"
            line = compare(work, (ours, size), "astropy reading them", (theirs, size), 0.5, 1)
            yield line._replace(unit="spectrum")


def run(folder):
    flux = spectra.AssumedModel("absorption(1e21) * power_law(index=2)", "2:10keV")
    output = folder / "results.h5"
    outcome = oj.run_catalog(folder / "*.pha", output, energy="0.5:8keV", flux=flux)
    assert not outcome.tally.bad_rows
    output.unlink()


def read_with_astropy(folder):
    for path in folder.iterdir():
        with fits.open(path, memmap=False) as hdus:
            for hdu in hdus[1:]:
                for name in hdu.columns.names:
                    np.asarray(hdu.data[name])


def write_spectra(folder, size, channels, shares_rmf):
    rng, number = np.random.default_rng(1), ("J", np.arange(channels) + 1)
    response = spectra.mock_source(channels=channels).observations[0].response
    bins = {"ENERG_LO": ("E", response.energy_low), "ENERG_HI": ("E", response.energy_high)}
    rows = response.matrix.toarray().T
    area = rows.sum(axis=1)
    runs = {
        "N_GRP": ("I", np.ones(channels)),
        "F_CHAN": ("PI()", [[np.argmax(row > 0) + 1] for row in rows]),
        "N_CHAN": ("PI()", [[np.count_nonzero(row)] for row in rows]),
        "MATRIX": ("PE()", [row[row > 0] / row.sum() for row in rows]),
    }
    bounds = {"CHANNEL": number, "E_MIN": bins["ENERG_LO"], "E_MAX": bins["ENERG_HI"]}
    _write(folder / "0.rmf", _table("MATRIX", bins | runs, TLMIN4=1), _table("EBOUNDS", bounds))
    for i in range(size):
        rmf = folder / f"{0 if shares_rmf else i}.rmf"
        rmf.write_bytes((folder / "0.rmf").read_bytes())
        own = {"SPECRESP": ("E", area * rng.uniform(0.5, 1))}
        _write(folder / f"{i}.arf", _table("SPECRESP", bins | own))
        links = {"BACKFILE": f"{i}.bkg", "RESPFILE": rmf.name, "ANCRFILE": f"{i}.arf"}
        for suffix, scale, more in (("pha", 1, links), ("bkg", rng.uniform(2, 20), {})):
            counts = {"CHANNEL": number, "COUNTS": ("J", rng.poisson(0.2 * scale, channels))}
            keywords = {"EXPOSURE": 1e4, "BACKSCAL": scale, "DETCHANS": channels, "POISSERR": True}
            _write(folder / f"{i}.{suffix}", _table("SPECTRUM", counts, **keywords, **more))


def _table(name, columns, **keywords):
    made = [fits.Column(key, form, array=values) for key, (form, values) in columns.items()]
    return fits.BinTableHDU.from_columns(made, fits.Header(keywords), name=name)


def _write(path, *tables):
    fits.HDUList([fits.PrimaryHDU(), *tables]).writeto(path)
