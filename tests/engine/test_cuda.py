"""Every kernel lowers for CUDA, which JAX can check without a GPU."""

import inspect

import jax
import numpy as np
import pytest

import onoff_jax as oj
from onoff_jax import kernels
from onoff_jax.engine import programs
from onoff_jax.kernels.settings import kernel_settings

# A falling posterior, a peaked one, and both again with many counts: some row suits each regime.
ROW = [0, 9, 10, 900], [1, 4, 900, 900], 0.2


def lower(function, *shapes):
    arguments = [jax.ShapeDtypeStruct(shape, np.float64) for shape in shapes]
    # Export refuses host callbacks, and any custom call that is not part of JAX's stable set.
    exported = jax.export.export(jax.jit(function), platforms=["cuda"])(*arguments)
    assert exported.platforms == ("cuda",)
    return exported.out_avals


@pytest.mark.filterwarnings("ignore::onoff_jax.errors.BadRowsWarning")
@pytest.mark.parametrize(
    ("call", "least"),
    [
        (lambda: oj.analyze(*ROW), 9),
        (lambda: oj.posterior_grid(*ROW, points=64), 7),
        (lambda: oj.log_bayes_factor(*ROW), 1),
        (lambda: oj.posterior_logpdf(1, *ROW), 2),
        (lambda: oj.posterior_quantile(0.5, *ROW), 7),
        (lambda: oj.posterior_cdf(1, *ROW), 7),
        (lambda: oj.li_ma(*ROW, mu_sig=1), 1),
        (lambda: oj.li_ma(*ROW, alpha_sigma=0.1), 1),
        (lambda: oj.z_bi(*ROW), 1),
        (lambda: oj.rolke_interval(*ROW), 1),
        (lambda: oj.profile_likelihood(*ROW), 1),
        (lambda: oj.flat_log_bayes_factor(*ROW, s_max=5), 1),
        (lambda: oj.sensitivity(*ROW[1:], statistic="li_ma"), 1),
        (lambda: oj.sensitivity(*ROW[1:], statistic="bayes_z"), 1),
    ],
)
def test_the_engines_stages(call, least, monkeypatch):
    def lowered(plan):
        """A program that vouches for no row of a regime, so that rows climb the whole ladder."""
        shapes = (plan.columns, plan.capacity), (1 + plan.constants,)
        results = lower(programs.program(plan.stage, plan.capacity), *shapes)
        return lambda *_: [np.full(x.shape, not plan.stage.static, x.dtype) for x in results]

    monkeypatch.setattr(programs, "_compile", kernel_settings()(lowered))
    monkeypatch.setattr(programs, "_compiled", {})
    call()
    assert len(programs._compiled) >= least


@pytest.mark.parametrize("name", sorted(set(kernels.__all__) - {"Summary"}))
def test_the_public_kernels(name):
    function = getattr(kernels, name)
    needed = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    with kernel_settings():
        assert all(result.shape == (8,) for result in lower(function, *[(8,)] * len(needed)))
