"""Every statistic lowers for CUDA, which JAX can check without a GPU."""

from functools import partial

import jax
import numpy as np
import pytest

from onoff_jax.kernels import transforms
from onoff_jax.kernels.measurements import known, leaking
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.kernels.statistics import (
    flat,
    methods,
    poisson,
    posterior,
    profile,
    rolke,
    sampling,
    sensitivity,
    share,
    survey,
    systematic,
)

STATISTICS = [
    *methods.ANALYSIS,
    *(method.statistic for method in methods.METHODS.values()),
    *survey.SURVEY[:2],
    posterior.CDF,
    posterior.LOG_DENSITY,
    posterior.QUANTILE,
    *posterior.grid(64),
    flat.BAYES_FACTOR,
    poisson.PROBABILITY,
    poisson.TAILS,
    profile.LI_MA_OVER_SIGNAL,
    rolke.BOUNDED,
    sampling.POISSON,
    sensitivity.FOR_BAYES_Z,
    sensitivity.FOR_LI_MA,
    sensitivity.FOR_LI_MA_WITH_ERROR,
    share.log_ratios(16),
    systematic.LI_MA_WITH_ERROR,
    *map(known.EXACT.version, methods.ANALYSIS),
    leaking.LEAKING.version(methods.ANALYSIS[0]),
]


@pytest.mark.parametrize("statistic", STATISTICS, ids=lambda statistic: statistic.name)
@kernel_settings()
def test_it_lowers(statistic):
    arguments = [jax.ShapeDtypeStruct((8,), np.float64)] * len(statistic.inputs)
    function = jax.jit(partial(transforms.call, statistic))
    # Export refuses host callbacks, and any custom call that is not part of JAX's stable set.
    exported = jax.export.export(
        jax.jit(lambda *inputs: tuple(function(*inputs))), platforms=["cuda"]
    )(*arguments)
    assert [result.shape[0] for result in exported.out_avals] == [8] * (len(statistic.outputs) + 1)


def test_names_are_unique():
    """Compiled code is stored under them."""
    assert len({statistic.name for statistic in STATISTICS}) == len(STATISTICS)
