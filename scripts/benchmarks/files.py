"""`onoff run` from file to file, with its start-up, on the benchmark catalog."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import catalog_files

import onoff_jax as oj
from benchmarks.timing import Line, compare


def measure(quick: bool) -> Iterator[Line]:
    size = 10**6 if quick else 10**7
    with tempfile.TemporaryDirectory() as folder:
        paths = {
            suffix: catalog_files.write(Path(folder, f"catalog.{suffix}"), size)
            for suffix in catalog_files.FORMATS
        }
        runs = {suffix: (partial(catalog_files.run, path), size) for suffix, path in paths.items()}
        rows = oj.read_catalog(paths["h5"])
        memory = partial(oj.analyze, rows.n_on, rows.n_off, rows.alpha), size
        # Start-up is most of a quick run, so the target is for the full one.
        target = None if quick else 0.6
        yield compare("onoff run, HDF5", runs["h5"], "analyze in memory", memory, target)
        for name, target in (("Parquet", 0.8), ("FITS", 0.8), ("CSV", 0.5)):
            ours = runs[name.lower()]
            yield compare(f"onoff run, {name}", ours, "onoff run, HDF5", runs["h5"], target, 3)
