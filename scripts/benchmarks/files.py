"""`onoff run` from file to file, with its start-up, on the benchmark catalog."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import catalog_files

import onoff_jax as oj
from benchmarks.timing import Line, Time, once, warm


def _command(catalog: Path) -> Time:
    return once(lambda: catalog_files.run(catalog))


def measure(quick: bool) -> Iterator[Line]:
    size = 10**6 if quick else 10**7
    with tempfile.TemporaryDirectory() as folder:

        def catalog(suffix):
            return catalog_files.write(Path(folder, f"catalog.{suffix}"), size)

        path = catalog("h5")
        rows = oj.read_catalog(path)
        memory = warm(lambda: oj.analyze(rows.n_on, rows.n_off, rows.alpha), repeats=1).per(size)
        _command(path)  # This fills the compilation cache.
        hdf5 = _command(path).per(size)
        # Start-up is most of a quick run, so the target is for the full one.
        yield Line("onoff run, HDF5", hdf5, "analyze in memory", memory, None if quick else 0.6)
        for name, target in (("Parquet", 0.8), ("FITS", 0.8), ("CSV", 0.5)):
            ours = _command(catalog(name.lower())).per(size)
            yield Line(f"onoff run, {name}", ours, "onoff run, HDF5", hdf5, target)
