"""The frequentist kernels inside a caller's own JAX program."""

import jax
import numpy as np

from onoff_jax import kernels
from tests.engine import method_oracles as oracles
from tests.engine.method_oracles import assert_within

ROWS = np.array([[15, 0, 1, 0.01, -1], [19, 15, 90, 3, 3], [0.06, 0.123, 0.2, 1e-3, 0.1]])
GOOD = ROWS[:, :-1]


def check(kernel, expected, **options):
    with jax.enable_x64(True):
        found = np.array(jax.vmap(lambda *row: kernel(*row, **options))(*ROWS))
    assert_within(found[..., :-1], expected, 1e-8)
    assert np.isnan(found[..., -1]).all()


def test_z_bi():
    check(kernels.z_bi, oracles.z_bi(*GOOD))


def test_profile_likelihood():
    check(kernels.profile_likelihood, oracles.profile(*GOOD, 1, 2), n_sigma_ul=2)


def test_rolke_interval():
    for bounded in (False, True):
        check(kernels.rolke_interval, oracles.rolke(*GOOD, 0.9, bounded=bounded), bounded=bounded)
