import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import onoff_jax as oj
from onoff_jax import spectra

MODEL = spectra.power_law(index=2)
AMPLITUDES = 1e-5 * np.random.default_rng(0).normal(1, 0.03, 1000)


@pytest.fixture(scope="module")
def source():
    return spectra.simulate(spectra.mock_source(channels=60), MODEL, {"amplitude": 1e-5}, seed=0)[0]


@pytest.fixture(scope="module")
def check(source):
    return spectra.check_fit(source, MODEL, {"amplitude": AMPLITUDES}, grouping="none")


def test_the_qq_curve_is_the_cumulative_counts(source, check, ax):
    expected, observed = oj.plot_qq(check, ax=ax).lines[-1].get_data()
    np.testing.assert_array_equal(observed[1:], np.cumsum(source.observations[0].n_on))
    assert expected[-1] == pytest.approx(observed[-1], rel=0.1)


def test_the_folded_spectrum_shows_net_counts_by_energy(source, check, ax):
    (o,) = source.observations
    energy, net = oj.plot_folded(check, unit="eV", ax=ax).containers[0].lines[0].get_data()
    np.testing.assert_allclose(energy.astype(float), 500 * (o.e_min + o.e_max))
    np.testing.assert_allclose(
        net.astype(float), (o.n_on - 0.1 * o.n_off) / (9700 / 60), atol=1e-12
    )
    with pytest.raises(oj.InputError, match="from 0 to 0"):
        oj.plot_folded(check, observation=1, ax=ax)


def test_the_corner_plot_leaves_out_what_is_fixed(monkeypatch):
    samples = {"amplitude": AMPLITUDES, "z": np.ones(1000), "n_h": np.geomspace(1e20, 1e24, 1000)}
    axes = oj.plot_corner(samples, figure=Figure()).axes
    assert [ax.get_xlabel() for ax in axes[2:]] == ["amplitude / 1e-5", "log₁₀ n_h"]
    monkeypatch.setitem(sys.modules, "corner", None)
    with pytest.raises(oj.InputError, match=r"spectra extra"):
        oj.plot_corner(samples)
