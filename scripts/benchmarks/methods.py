"""The field's other methods, on the benchmark catalog."""

from collections.abc import Iterator
from functools import partial

import catalogs

import onoff_jax as oj
from benchmarks import peers
from benchmarks.timing import Line, warm


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6
    rows = catalogs.make("survey", size)

    def time(function, **options):
        return warm(partial(function, *rows, **options)).per(size)

    scipy, analyze = time(peers.log_b01), time(oj.analyze)
    if trolke := peers.trolke_time(*rows):
        yield Line("rolke_interval", time(oj.rolke_interval), "TRolke", trolke.per(size), 4)
    else:
        yield Line("rolke_interval", time(oj.rolke_interval), "SciPy's ln B01", scipy, 1.6)
    yield Line("profile_likelihood", time(oj.profile_likelihood), "analyze", analyze, 1.0)
    yield Line("analyze, flat prior", time(oj.analyze, prior="flat"), "analyze", analyze, 0.5)
    yield Line("z_bi", time(oj.z_bi), "SciPy", time(peers.z_bi))
