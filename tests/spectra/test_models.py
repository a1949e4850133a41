"""Components, their algebra, tables and priors, against formulas written out here."""

from dataclasses import replace
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from onoff_jax import InputError, spectra
from onoff_jax.kernels.settings import kernel_settings
from onoff_jax.spectra.components import CROSS_SECTION
from onoff_jax.spectra.expressions import parse_model
from onoff_jax.spectra.priors import from_unit, stack

E = np.array([0.5, 1.0, 3.0, 9.0])
# Morrison & McCammon's polynomial at each of those energies, in 1e-24 cm² keV³.
SIGMA = np.array([91.95, 242.2, 398.8, 928.0]) * 1e-24 / E**3


def tilted(energy, height, slope=2.0):
    return height * jnp.exp(-slope * energy)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (spectra.power_law(3, 2, reference=2), 3 * (E / 2) ** -2),
        (spectra.power_law(3, 2, unit="MeV"), 3e-3 * (E / 1e3) ** -2),
        (spectra.cutoff_power_law(3, 2, 4), 3 * E**-2 * np.exp(-E / 4)),
        (spectra.log_parabola(3, 2, 0.5), 3 * E ** (-2 - 0.5 * np.log10(E))),
        (spectra.gaussian_line(3, 1, 2), 3 * stats.norm(1, 2).pdf(E)),
        (spectra.absorption(1e22) + spectra.scattered(0.01), np.exp(-1e22 * SIGMA) + 0.01),
        (2 * spectra.redshift(spectra.cutoff_power_law(3, 2, 4), 1), 1.5 * E**-2 * np.exp(-E / 2)),
        (spectra.function_model(tilted, height=5), 5 * np.exp(-2 * E)),
    ],
)
def test_components(model, expected):
    np.testing.assert_allclose(model(E), expected, rtol=1e-7)


def test_the_cross_section_rises_at_every_edge_and_joins_elsewhere():
    starts, pieces = zip(*CROSS_SECTION, strict=True)
    for start, below, above in zip(starts[1:], pieces, pieces[1:], strict=False):
        jump = np.polyval(above[::-1], start) / np.polyval(below[::-1], start)
        assert 0.99 < jump < 2.1


def test_the_black_body_has_its_luminosity():
    flux = spectra.black_body().energy_flux(1e-3, 100, {"norm": 1, "temperature": [0.5, 2]})
    np.testing.assert_allclose(flux, 1e39 / (4 * np.pi * 3.0857e22**2), rtol=3e-3)


def test_fluxes_broadcast_over_samples():
    model, values = spectra.power_law(), {"amplitude": [[1], [2]], "index": [2, 3]}
    photons = np.outer([1, 2], [1 / 2 - 1 / 10, (1 / 4 - 1 / 100) / 2])
    np.testing.assert_allclose(model.photon_flux(2, 10, values), photons, rtol=1e-6)
    ergs = 1.602177e-9 * np.outer([1, 2], [np.log(5), 1 / 2 - 1 / 10])
    np.testing.assert_allclose(model.energy_flux(2e3, 1e4, values, unit="eV"), ergs, rtol=1e-6)


def test_wide_bins_and_narrow_lines_are_integrated():
    model = spectra.power_law(1, 2) + spectra.gaussian_line(5, 3.1, 0)
    np.testing.assert_allclose(model.integral([0.1, 1, 100]), [9, 0.99 + 5], rtol=1e-4)


def test_parameters_are_shared_only_when_named():
    with pytest.raises(InputError, match="Two components have a parameter amplitude"):
        _ = (spectra.power_law() + spectra.power_law()).parameters
    shared = spectra.power_law(index="index") + spectra.power_law("second", "index")
    assert list(shared.parameters) == ["amplitude", "index", "second"]


EDGES = np.array([1.0, 2, 4, 8])
TABLE = spectra.ModelTable(
    EDGES,
    {"a": np.array([0.0, 1, 3]), "n H": np.array([1.0, 100])},
    np.add.outer([0, 1, 9], [10, 20])[..., None] * [1.0, 2, 3],
    logarithmic=("n H",),
    additional={"line": np.ones((3, 2, 1)) * [0, 7.0, 0]},
)


def test_a_table_interpolates_and_rebins():
    # Halfway between 1 and 9, and in the logarithm halfway between 10 and 20.
    photons = spectra.table_model(TABLE).integral([0.5, 1, 3, 8, 9], a=2, n_H=10, line=2, norm=3)
    np.testing.assert_allclose(photons, 3 * np.array([0, 20 + 27, 27 + 60, 0]), atol=1e-9)


def test_redshift_dilutes_a_table_and_a_scale_of_energy_does_not():
    model = spectra.table_model(replace(TABLE, redshift=True, escale=True), a=0, n_H=1, line=0)
    photons = model.integral([0.5, 1, 2, 4, 8, 16], norm=1, z=[1, 0], escale=[1, 2])
    np.testing.assert_allclose(photons, [[5, 10, 15, 0, 0], [0, 0, 10, 20, 30]], atol=1e-9)


@pytest.mark.parametrize(
    ("exponential", "inside"), [(False, [10, 20, 30]), (True, np.exp([-10, -20, -30]))]
)
def test_tables_of_factors(exponential, inside):
    table = replace(TABLE, additive=False, outside=(0.5, 1.0))
    model = spectra.table_model(table, exponential=exponential, a=0, n_H=1, line=0)
    np.testing.assert_allclose(model([0.3, 1.5, 3, 5, 20]), [0.5, *inside, 1], rtol=1e-7)


def test_a_table_through_a_file_is_its_formula(tmp_path):
    grid = {"index": np.linspace(1, 3, 41), "cutoff": np.geomspace(1, 100, 81)}
    table = spectra.tabulate(
        spectra.cutoff_power_law(1), np.geomspace(0.1, 50, 700), grid, logarithmic=("cutoff",)
    )
    spectra.write_table_model(tmp_path / "t.fits", table)
    model, files = parse_model("table_model('t.fits', norm=2, index=1.93, cutoff=7.7)", tmp_path)
    exact = [
        integrate.quad(lambda e: 2 * e**-1.93 * np.exp(-e / 7.7), low, high)[0]
        for low, high in pairwise(E)
    ]
    np.testing.assert_allclose(model.integral(E), exact, rtol=2e-3)
    assert files == [tmp_path / "t.fits"]


def test_priors_on_the_host_and_in_the_sampler():
    priors = {
        spectra.Uniform(1, 4): stats.uniform(1, 3),
        spectra.LogUniform(1e20, 1e26): stats.loguniform(1e20, 1e26),
        spectra.Normal(1.95, 0.15): stats.norm(1.95, 0.15),
        spectra.Normal(1, 2, low=0): stats.truncnorm(-0.5, np.inf, 1, 2),
        spectra.Tabulated([0, 1, 2, 5, 6], [0, 0, 3, 0, 0]): stats.triang(0.25, 1, 4),
    }
    for q in (0.001, 0.3, 0.98):
        exact = [distribution.ppf(q) for distribution in priors.values()]
        np.testing.assert_allclose([prior.quantile(q) for prior in priors], exact, rtol=1e-4)
        with kernel_settings():
            np.testing.assert_allclose(from_unit(stack(list(priors)), np.full(5, q)), exact, 1e-4)


def test_a_tabulated_prior_leaves_its_gap_empty():
    prior = spectra.Tabulated([0, 1, 2, 3, 4, 5], [0, 1, 0, 0, 3, 0])
    values = prior.quantile((np.arange(1000) + 0.5) / 1000)
    assert (np.sum(values < 2), np.sum(values > 3)) == (250, 750)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spectra.Uniform(4, 1), "the lower one first"),
        (lambda: spectra.LogUniform(-12, -9), "not logarithms"),
        (lambda: spectra.Normal(2, 0), "positive sigma"),
        (lambda: spectra.Tabulated([2, 1], [1, 1]), "must rise"),
        (lambda: spectra.Tabulated([1, 2], [0, 0]), "not all 0"),
        (lambda: spectra.absorption(-1), "n_h is -1"),
        (lambda: spectra.power_law(index=spectra.Uniform(1, 2)), "a name or a number"),
        (lambda: spectra.power_law(unit="cm"), "Cannot convert"),
        (lambda: spectra.power_law()(E, index=2), "needs a value for amplitude"),
        (lambda: spectra.table_model(TABLE, z=1), "no parameter z"),
        (lambda: spectra.table_model(TABLE, a=4), "a is 4; give a value from 0 to 3"),
        (lambda: spectra.function_model(tilted, width=1), "no argument width"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(InputError, match=message):
        call()
