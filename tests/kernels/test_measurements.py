"""Known backgrounds and sources that leak, inside a user's own JAX program."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from onoff_jax import kernels
from onoff_jax.verification.rows import ExactRow

KNOWN = np.array([(0, 0.3), (7, 2.5), (30.5, 31), (40, 400)])


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def slope(column, row, name):
    step = 1e-4 * row[name]
    low, high = (ExactRow(**row | {name: row[name] + x})[column] for x in (-step, step))
    return (high - low) / (2 * step)


def test_analyze_over_a_known_background():
    found = jax.jit(jax.vmap(lambda n_on, mean: kernels.analyze(n_on, background=mean)))(*KNOWN.T)
    assert found._fields[:3] == ("n_on", "background", "log_b01")
    exact = [ExactRow(n_on, background=mean) for n_on, mean in KNOWN]
    for name in found._fields[2:-1]:
        assert_allclose(getattr(found, name), [row[name] for row in exact], atol=1e-8, err_msg=name)


@pytest.mark.parametrize(
    ("column", "function"),
    [
        ("log_b01", kernels.log_bayes_factor),
        ("median", lambda *row, **named: kernels.posterior_quantile(0.5, *row, **named)),
    ],
)
def test_slopes_in_a_known_background(column, function):
    found = jax.vmap(jax.grad(lambda mean, n_on: function(n_on, background=mean)))(*KNOWN.T[::-1])
    exact = [slope(column, {"n_on": n, "background": mean}, "background") for n, mean in KNOWN]
    assert_allclose(found, exact, rtol=1e-5)


def test_slopes_of_the_bayes_factor_of_a_source_that_leaks():
    row = {"n_on": 60.0, "n_off": 40.0, "alpha": 0.5, "containment": 0.5, "leakage": 0.4}
    found = jax.grad(lambda row: kernels.log_bayes_factor(**row))(row)
    for name in row:
        assert_allclose(found[name], slope("log_b01", row, name), rtol=1e-5, err_msg=name)
