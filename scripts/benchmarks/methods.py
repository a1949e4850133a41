"""The field's other methods, on the benchmark catalog."""

from collections.abc import Iterator
from functools import partial

import catalogs

import onoff_jax as oj
from benchmarks import peers
from benchmarks.timing import Line, compare


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6
    rows = catalogs.make("survey", size)

    def on(function, **options):
        return partial(function, *rows, **options), size

    if peers.has_root():
        yield peers.beside_trolke("rolke_interval", oj.rolke_interval, size, 4)
    else:
        yield compare(
            "rolke_interval", on(oj.rolke_interval), "SciPy's ln B01", on(peers.log_b01), 1.6
        )
    analyze = on(oj.analyze)
    yield compare("profile_likelihood", on(oj.profile_likelihood), "analyze", analyze, 1, repeats=3)
    yield compare("analyze, flat prior", on(oj.analyze, prior="flat"), "analyze", analyze, 0.5)
    yield compare("z_bi", on(oj.z_bi), "SciPy", on(peers.z_bi))
