"""Quantities and times give what their numbers in keV and seconds do."""

from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.time import Time, TimeDelta
from matplotlib.figure import Figure

import onoff_jax as oj
from onoff_jax import spectra

PHA = Path(__file__).parents[1] / "data" / "cases" / "first_edge" / "on.pha"


@pytest.mark.parametrize(
    ("band", "text"),
    [
        ([2000, 8000] * u.eV, "2:8keV"),
        ((2 * u.keV, 8e-9 * u.TeV), "2:8keV"),
        ((2 * u.keV, None), "2keV:"),
        ([2, np.inf] * u.keV, "2keV:"),
    ],
)
def test_bands(band, text):
    assert oj.read_catalog(PHA, energy=band).n_on == oj.read_catalog(PHA, energy=text).n_on < 96


@pytest.mark.parametrize("band", [(2, 8), 2 * u.keV, [2, 8] * u.s, [8, 2] * u.keV])
def test_what_is_no_band(band):
    with pytest.raises(oj.InputError):
        oj.read_catalog(PHA, energy=band)


def test_models():
    model = spectra.cutoff_power_law(index=0, reference=1 * u.MeV, unit=u.TeV)
    values = {"amplitude": 3 / (u.m**2 * u.s * u.keV), "cutoff": 2 * u.keV}
    np.testing.assert_allclose(model([2000] * u.eV, **values), 3e-4 / np.e)
    photons = 6e-4 * (np.exp(-1) - np.exp(-2))
    np.testing.assert_allclose(model.integral([2000, 4000] * u.eV, **values), photons, rtol=1e-6)
    np.testing.assert_allclose(model.photon_flux(2 * u.keV, 4e3 * u.eV, values), photons, rtol=1e-6)
    with pytest.raises(oj.InputError, match="Cannot convert cutoff"):
        spectra.cutoff_power_law(cutoff=1 * u.s)


@pytest.mark.parametrize(
    "prior",
    [
        spectra.Uniform(6399 * u.eV, 6.401 * u.keV),
        spectra.LogUniform(6399 * u.eV, 6401 * u.eV),
        spectra.Normal(6400 * u.eV, 0.1 * u.eV),
        spectra.Tabulated([6399, 6401] * u.eV, [1, 1]),
        6400 * u.eV,
    ],
)
def test_priors(prior):
    line = spectra.gaussian_line(1e-5, width=100 * u.eV)
    (source,) = spectra.simulate(spectra.mock_source(channels=8), line, {"energy": prior})
    assert source.truth["energy"] == pytest.approx(6.4, abs=1e-3)


@pytest.mark.parametrize("time", [2 * u.h, TimeDelta(2 * u.h)])
def test_observations(time):
    low, high = [1000] * u.eV, [2000] * u.eV
    response = spectra.Response(low, high, [[2.0]] * u.m**2)
    observation = spectra.Observation([3], response, time, low, high)
    found = (observation.exposure, observation.e_max, response.energy_low, response.matrix[0])
    np.testing.assert_allclose(np.ravel(found), [7200, 2, 1, 2e4])


def test_energies_are_drawn_in_the_unit_of_the_band(tmp_path):
    band = [2000, 4000] * u.eV
    oj.run_catalog(PHA, tmp_path / "a.h5", energy=band)
    assert oj.read_results(tmp_path / "a.h5").to_table()["e_min"].quantity == 2 * u.keV
    ax = oj.plot_signals(tmp_path / "a.h5", "e_min", "e_max", ax=Figure().add_subplot())
    assert ax.get_xlabel() == "e_min to e_max [eV]"
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [3000])

    source = spectra.read_source(PHA, energy=band)
    check = spectra.check_fit(source, spectra.power_law(index=2), {"amplitude": [1e-3, 2e-3]})
    assert oj.plot_folded(check, ax=Figure().add_subplot()).get_xlabel() == "energy / eV"
    assert check.e_min[0] == 2


def test_a_light_curve_takes_times():
    start = Time([51544, 51545], format="mjd")
    rows = oj.analyze([50, 60], 10, 0.1)
    ax = oj.plot_signals(rows, start, start + 12 * u.h, ax=Figure().add_subplot())
    assert ax.lines[0].get_xdata()[1] == np.datetime64("2000-01-02T06")
    ax = oj.plot_signals(rows, [0, 1] * u.h, [60, 120] * u.min, ax=Figure().add_subplot())
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [0.5, 1.5])


def test_planning():
    rates = 3 / u.h, 120 * u.ct / u.d
    found = oj.distinguishability(*rates, time=120 * u.min)
    np.testing.assert_allclose(found, oj.distinguishability(3, 5, time=2))
    needed = oj.time_to_distinguish(*rates)
    assert needed.to_value("min") == pytest.approx(60 * oj.time_to_distinguish(3, 5))
    with pytest.raises(oj.InputError, match="all as plain numbers"):
        oj.distinguishability(3, 5, time=2 * u.h)
