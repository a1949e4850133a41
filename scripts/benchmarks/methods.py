"""The field's other methods, on the benchmark catalog."""

from collections.abc import Iterator
from functools import partial

import catalogs
import numpy as np
from scipy.special import betainc, gammaln

import onoff_jax as oj
from benchmarks.timing import Line, warm


def scipy_log_b01(n_on, n_off, alpha):
    """The Bayes factor from stock functions. TRolke's C++ loop takes about 2.5 times as long."""
    a, b, total = n_on + 0.5, n_off + 0.5, n_on + n_off
    constant = np.log(2 * np.arctan(1 / np.sqrt(alpha)) / np.sqrt(np.pi))
    powers = n_on * np.log(alpha) - total * np.log1p(alpha)
    gammas = gammaln(total + 0.5) - gammaln(a) - gammaln(b)
    return constant + powers + gammas - np.log(betainc(b, a, 1 / (1 + alpha)))


def measure(quick: bool) -> Iterator[Line]:
    size = 10**5 if quick else 10**6
    rows = catalogs.make("survey", size)

    def time(function, **options):
        return warm(partial(function, *rows, **options)).per(size)

    scipy, analyze = time(scipy_log_b01), time(oj.analyze)
    yield Line("rolke_interval", time(oj.rolke_interval), "SciPy's ln B01", scipy, 1.6)
    yield Line("profile_likelihood", time(oj.profile_likelihood), "analyze", analyze, 1.0)
    yield Line("analyze, flat prior", time(oj.analyze, prior="flat"), "analyze", analyze, 0.5)
    yield Line("z_bi", time(oj.z_bi), "SciPy's ln B01", scipy)
