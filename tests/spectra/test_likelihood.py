"""Reading, grouping and folding a source, and its likelihood."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import poisson

from onoff_jax import InputError, spectra
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.spectra import folding
from onoff_jax.spectra.folding import fold, signal_counts
from onoff_jax.spectra.likelihood import Problem, pose
from tests.spectra.ogip_files import matrix_extension, write_pha, write_rmf

MODEL = spectra.power_law(index=2)
EDGES = np.arange(1.0, 10)
PER_AMPLITUDE = 1e7 * -np.diff(1 / EDGES)
"""The counts of E⁻² in 100 cm² and 1e5 s."""
N_ON, N_OFF = np.array([40, 0, 0, 3, 0, 9, 1, 0]), np.array([7, 0, 12, 0, 2, 300, 1, 0])


@pytest.fixture
def pha(tmp_path):
    write_rmf(tmp_path / "r.rmf", EDGES, matrix_extension(100 * np.eye(8), EDGES))
    return lambda name="s.pha", **options: write_pha(tmp_path / name, N_ON, N_OFF, **options)


def log_likelihood(source, model, grouping="none", **values):
    with kernel_settings():
        problem = pose(fold(source, grouping), model, values)
        return float(jax.jit(Problem.log_likelihood)(problem, model, np.array([0.5])))


def relative(n, mean):
    return poisson.logpmf(n, mean) - poisson.logpmf(n, n)


def profiled(n_on, n_off, alpha, signal):
    """The background found by a numerical search."""

    def loss(b):
        return -relative(n_on, signal + alpha * b) - relative(n_off, b)

    return -minimize_scalar(loss, bounds=(0, 500), options={"xatol": 1e-9}).fun


@pytest.mark.parametrize(("amplitude", "alpha"), [(0, 0.1), (1e-7, 3), (1e-5, 0.1), (1e-3, 1)])
def test_wstat_is_the_profile_likelihood(pha, amplitude, alpha):
    signal = amplitude * PER_AMPLITUDE
    exact = np.vectorize(profiled)(N_ON, N_OFF, alpha, signal).sum()
    found = log_likelihood(spectra.read_source(pha(alpha=alpha)), MODEL, amplitude=amplitude)
    assert found == pytest.approx(exact, rel=1e-4)


def test_a_known_background(pha):
    source = spectra.read_source(pha(), known_background=True)
    exact = relative(N_ON, 1e-5 * PER_AMPLITUDE + 0.1 * N_OFF).sum()
    assert log_likelihood(source, MODEL, amplitude=1e-5) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize(
    ("folder", "band", "values", "wstat"),
    [
        ("hess_crab", "0.66:30TeV", (4.474e-11, 2.393, 0.372), 143.222),
        ("fact_crab", "0.4:30TeV", (3.491e-11, 2.542, 0.425), 70.979),
    ],
)
def test_wstat_at_the_published_fits_of_the_crab(real, folder, band, values, wstat):
    crab = spectra.read_source(sorted((real / folder).glob("pha_*.fits")), energy=band)
    found = log_likelihood(crab, spectra.log_parabola(*values, unit="TeV"))
    assert -2 * found == pytest.approx(wstat, abs=0.005)


def test_quality_band_areascal_and_the_files_groups(pha):
    columns = {
        "QUALITY": ("I", [0, 0, 5, 0, 0, 0, 0, 0]),
        "GROUPING": ("I", [1, 1, -1, -1, 1, -1, -1, 1]),
    }
    source = spectra.read_source(pha(columns=columns, AREASCAL=0.5), energy="1.5:8keV")
    folded = fold(source, "file")
    assert (list(folded.n_on), list(folded.n_off)) == ([3, 10], [0, 303])
    assert (list(folded.e_min), list(folded.e_max), list(folded.alpha)) == (
        [2, 5],
        [5, 8],
        [0.05] * 2,
    )
    exact = [PER_AMPLITUDE[[1, 3]].sum() / 2, PER_AMPLITUDE[4:7].sum() / 2]
    np.testing.assert_allclose(signal_counts(folded, MODEL, {"amplitude": 1}), exact, rtol=1e-4)


def test_observations_with_different_responses_share_one_grid(pha):
    (one,), (other,) = spectra.read_source(pha()).observations, spectra.mock_source().observations
    counts = signal_counts(fold(spectra.Source([one, other]), "none"), MODEL, {"amplitude": 1})
    photons = 1 / other.response.energy_low - 1 / other.response.energy_high
    exact = np.append(PER_AMPLITUDE, 1e5 * other.response.matrix @ photons)
    np.testing.assert_allclose(counts, exact, rtol=2e-4)


def test_an_observation_outside_the_band_adds_nothing(pha):
    files = [pha("high.pha", columns={"QUALITY": ("I", [1] * 4 + [0] * 4)}), pha()]
    assert [o.path for o in spectra.read_source(files, energy="1:4keV").observations] == files[1:]
    with pytest.raises(InputError, match="no good channel wholly inside 20:30keV"):
        spectra.read_source(files, energy="20:30keV")


@pytest.mark.parametrize("seed", range(5))
def test_groups_keep_every_count_and_reach_their_least(seed):
    field = spectra.mock_source(channels=60)
    (source,) = spectra.simulate(field, MODEL, {"amplitude": 3e-6}, seed=seed)
    folded, (o,) = fold(source, 25), source.observations
    assert (folded.n_on.sum(), folded.n_off.sum()) == (o.n_on.sum(), o.n_off.sum())
    assert (folded.n_on + folded.n_off)[:-1].min() >= 25
    np.testing.assert_allclose(folded.matrix.sum(axis=0), fold(source, "none").matrix.sum(axis=0))


def test_groups_part_halfway_between_their_counts():
    (empty,) = spectra.mock_source(channels=60, off_counts=0).observations
    source = spectra.Source([replace(empty, n_on=np.bincount([10, 21], minlength=60) * 5)])
    assert list(np.bincount(fold(source, 5).groups[0])) == [16, 44]


def test_the_default_groups_remove_the_bias_of_nearly_empty_off_channels():
    """The slope of ln L at the truth, in its own scatter, is an estimate's bias in errors."""
    field = spectra.mock_source(channels=120, off_counts=12, alpha=5.0)
    sources = spectra.simulate(field, MODEL, {"amplitude": 3e-6}, size=100, seed=0)

    def bias(grouping):
        above, below = (
            np.array([log_likelihood(one, MODEL, grouping, amplitude=x) for one in sources])
            for x in (3.001e-6, 2.999e-6)
        )
        return np.mean(above - below) / np.std(above - below)

    assert abs(bias("auto")) < 0.3
    assert abs(bias("none")) > 0.6


def test_bad_sources(pha, monkeypatch):
    with pytest.raises(InputError, match="given twice"):
        spectra.read_source([pha(), pha()])
    with pytest.raises(InputError, match="no input"):
        spectra.read_source([])
    source = spectra.read_source(pha())
    for changes, message in [
        ({"n_off": -N_OFF}, "n_off is missing or out of range"),
        ({"alpha": None}, "either n_off and alpha"),
        ({"n_on": N_ON[1:]}, "channels × energies"),
    ]:
        with pytest.raises(InputError, match=message):
            replace(source.observations[0], **changes)
    monkeypatch.setattr(folding, "MAX_ELEMENTS", 10)
    with pytest.raises(InputError, match="the limit is 10;"):
        fold(source)
