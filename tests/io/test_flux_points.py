"""Flux points and light curves, against gammapy's and against sums by hand."""

from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from matplotlib.figure import Figure

import onoff_jax as oj
from onoff_jax.spectra import AssumedModel
from tests.spectra.ogip_files import matrix_extension, table, write, write_arf, write_pha, write_rmf

PUBLISHED = Path(__file__).parents[1] / "data" / "published"
EDGES = np.array([1.0, 2, 4, 8, 16])
COUNTS = np.array([8000, 4000, 2000, 1000])
"""Of 1.6e-3 E⁻² on 100 cm² in 1e5 s."""
SHAPE = AssumedModel("power_law(index=2)")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rmf("r.rmf", EDGES, matrix_extension(np.eye(4), EDGES))
    write_arf("a.arf", EDGES, np.full(4, 100))


def spectrum(name, day=0, **more):
    times = {"MJDREFI": 50000, "TIMESYS": "UTC", "TSTART": 86400 * day, "TSTOP": 86400 * day + 8640}
    return write_pha(Path(name), COUNTS + 10, [100] * 4, ANCRFILE="a.arf", **times | more)


def run(sources, **options):
    oj.run_catalog(sources, "out.h5", overwrite=True, **options)
    return oj.read_results("out.h5").to_table()


@pytest.mark.parametrize(
    ("options", "edges"),
    [
        ({"per_group": True}, EDGES),
        ({"energy_edges": "0.5,2.8,2.9,99keV"}, [1, 2, 4, 16]),
        ({"energy_edges": [2000, 7000] * u.eV, "stack": True}, [2, 8]),
    ],
)
def test_each_row_has_the_flux_of_its_own_band(options, edges):
    low, high = np.array(edges[:-1]), np.array(edges[1:])
    rows = run(spectrum("s.pha"), flux=SHAPE, **options)
    np.testing.assert_allclose([rows["e_min"], rows["e_max"]], [low, high])
    np.testing.assert_allclose(rows["flux"], 1.6e-3 * (1 / low - 1 / high), rtol=1e-3)
    np.testing.assert_allclose(rows["dnde"], 1.6e-3 / (low * high), rtol=1e-3)
    np.testing.assert_allclose(rows["e2dnde"].quantity.to_value("keV/(cm2 s)"), 1.6e-3, rtol=1e-3)
    np.testing.assert_allclose(rows["dnde_errp"] / rows["dnde"], rows["n_on"] ** -0.5, rtol=0.05)
    np.testing.assert_allclose(rows["flux_ul"], rows["upper_limit"] / rows["exposure"])


def test_energy_fluxes():
    model = AssumedModel("power_law(index=2)", energy_flux=True)
    rows = run(spectrum("s.pha"), flux=model, per_group=True)
    expected = (1.6e-3 * np.log(2) * u.keV).to_value("erg")
    np.testing.assert_allclose(rows["eflux"].quantity.to_value("erg/(cm2 s)"), expected, rtol=1e-3)
    np.testing.assert_allclose(rows["e2dnde"], 1.6e-3, rtol=1e-3)


def test_a_band_that_one_run_lacks():
    files = [spectrum("a.pha"), spectrum("b.pha", 1, columns={"QUALITY": ("I", [1, 0, 0, 0])})]
    options = {"flux": SHAPE, "energy_edges": "1,2,16keV"}
    with pytest.warns(oj.BadRowsWarning, match="1 of 4 rows"):
        assert run(files, **options)["status"].tolist() == [0, 0, 8, 0]
    rows = run(files, stack=True, **options)
    assert rows["observations"].tolist() == [1, 2]
    np.testing.assert_allclose(rows["e2dnde"], 1.6e-3, rtol=1e-3)
    np.testing.assert_allclose(rows["time_max"], [50000.1, 50001.1], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("bins", "runs"),
    [
        ("2d", [2, 1, 1]),
        (48 * u.h, [2, 1, 1]),
        ("50000.5,50003,50009", [2, 1]),
        (Time([50000.5, 50003, 50009], format="mjd"), [2, 1]),
    ],
)
def test_time_bins(bins, runs):
    files = [spectrum(f"{day}.pha", day) for day in (0, 1, 2, 5)]
    block = oj.read_catalog(files, time_bins=bins)
    assert block.extra["observations"].values.tolist() == runs
    np.testing.assert_array_equal(block.n_off, 400 * np.array(runs))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"energy_edges": "1,2"}, "and a unit"),
        ({"energy_edges": "2,1keV"}, "rising energies"),
        ({"energy_edges": "1,1.1,4keV"}, "nearest to the same channel edge"),
        ({"energy_edges": "1,2keV", "energy": "1:2keV"}, "give one of them"),
        ({"flux": SHAPE}, "need a band"),
        ({"time_bins": "30"}, "give a width"),
        ({"time_bins": "30keV"}, "Cannot convert"),
        ({"time_bins": "1,2"}, "No row lies in"),
    ],
)
def test_refused(options, message):
    with pytest.raises(oj.InputError, match=message):
        oj.read_catalog(spectrum("s.pha"), **options)


def assert_matches(rows, published, count=None):
    error = (published["flux_errn"] + published["flux_errp"])[:count] / 2
    for name in ("flux", "flux_errn", "flux_errp"):
        assert (abs(rows[name][:count] - published[name][:count]) < error / 4).all()


def assert_gammapy_reads(onoff, rows):
    assert onoff("export", "out.h5", "out.fits").status == 0
    np.testing.assert_array_equal(fits.getdata("out.fits", 1)["flux"], rows["flux"])
    points = pytest.importorskip("gammapy.estimators").FluxPoints.read("out.fits")
    for name in ("flux", "flux_errn", "flux_errp", "flux_ul"):
        found = getattr(points, name).quantity.to_value("cm-2 s-1").ravel()
        np.testing.assert_allclose(found, rows[name])
    return points


def test_the_crabs_flux_points(real, onoff):
    published = Table.read(PUBLISHED / "gammapy_crab_flux_points.csv")
    edges = "0.9,1.4,2.2,3.5,5.6,9,14,28,56TeV"
    options = ["--stack", "--energy-edges", edges, "--flux", "power_law(index=2.6)"]
    assert onoff("run", *real.glob("hess_crab/pha*"), *options, "-o", "out.h5").status == 0
    rows = oj.read_results("out.h5").to_table()
    np.testing.assert_allclose(rows["e_min"].quantity.to_value("TeV"), published["e_min"], 1e-5)
    assert_matches(rows, published, 6)
    shown = onoff("show", "out.h5").out
    assert "energy in TeV" in shown
    assert f"{rows['mode_flux'][0]:.4g}" in shown
    (ax,) = oj.plot_points("out.h5", figure=Figure()).axes
    drawn = rows["e2dnde"].quantity[:6].to_value("TeV/(cm2 s)")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), drawn)
    points = assert_gammapy_reads(onoff, rows)
    np.testing.assert_allclose(points.energy_max.to_value("TeV"), published["e_max"], 1e-5)


def test_the_flares_light_curve(real, onoff):
    published = Table.read(PUBLISHED / "gammapy_pks_lightcurve.csv")
    flux = AssumedModel("power_law(index=3.4)", "0.5915:20TeV")
    rows = run(real / "hess_pks_flare/pha_obs*.fits", energy="0.59:20TeV", flux=flux)
    assert_matches(rows, published)
    for name in ("time_min", "time_max"):
        np.testing.assert_allclose(rows[name], published[name], rtol=0, atol=1e-6)
    assert "53945.85038" in onoff("show", "out.h5").out
    assert onoff("plot", "out.h5", "-o", "out.png").status == 0
    times = assert_gammapy_reads(onoff, rows).geom.axes["time"].time_min
    np.testing.assert_allclose(times.utc.mjd, published["time_min"], rtol=0, atol=1e-6)
    gadf = oj.read_catalog(real / "hess_pks_flare/gadf_obs33790.fits")
    assert gadf.extra["time_min"].values == pytest.approx(published["time_min"][3], abs=1e-6)


def test_several_sources_are_a_catalog_and_no_light_curve(onoff):
    files = [spectrum(f"{day}.pha", day, OBJECT=name) for day, name in enumerate("ab")]
    run(files, flux=AssumedModel("power_law(index=2)", "1:16keV"))
    assert "Fluxes are in" in onoff("show", "out.h5").out
    onoff("export", "out.h5", "out.fits")
    with fits.open("out.fits") as hdus:
        assert [hdu.name for hdu in hdus] == ["PRIMARY", "RESULTS"]


def test_erositas_light_curve(real):
    (path,) = real.glob("erosita_lightcurve/*.fits")
    data = fits.getdata(path, 1)
    exposure = data["FRACEXP"] * data["TIMEDEL"][:, None]
    block = oj.read_catalog(path)
    np.testing.assert_array_equal(block.exposure, exposure[exposure > 0])
    bands = block.extra["band"].values[block.extra["FRACEXP"].values > 0.1]
    assert np.bincount(bands).tolist() == [17, 17, 16]
    total = oj.read_catalog(path, stack=True)
    np.testing.assert_array_equal(total.n_on, data["COUNTS"].sum(axis=0))
    np.testing.assert_allclose(total.exposure, exposure.sum(axis=0))
    assert total.extra["e_max"].values.tolist() == [5, 2.3, 5]


def curve(name, columns, **keywords):
    columns = {"TIME": ("D", [50, 150, 250]), "FRACEXP": ("E", [1, 0, 0.5])} | columns
    usual = {"HDUCLAS1": "LIGHTCURVE", "TIMEDEL": 100, "MJDREF": 50000.0, "TIMESYS": "UTC"}
    return write(name, table("RATE", columns, **usual | keywords))


def test_ogip_light_curves_of_two_regions():
    on = curve("on.lc", {"RATE": ("E", [0.07, np.nan, 0.06])}, BACKSCAL=1)
    off = curve("off.lc", {"COUNTS": ("J", [40, 0, 30])}, BACKSCAL=10)
    block = oj.read_catalog(on, background_file=off)
    found = [block.n_on, block.n_off, block.alpha, block.exposure]
    np.testing.assert_allclose(found, [[7, 3], [40, 30], [0.1, 0.1], [100, 50]])
    np.testing.assert_allclose(
        (block.extra["time_min"].values - 50000) * 86400, [0, 200], atol=1e-5
    )
    curve("off.lc", {"COUNTS": ("J", [40, 0, 30])})
    with pytest.raises(oj.InputError, match="ratio as `alpha`"):
        oj.read_catalog(on, background_file=off)
    assert oj.read_catalog(on, background_file=off, alpha=0.2).alpha.tolist() == [0.2, 0.2]


@pytest.mark.parametrize(
    ("on", "keywords", "message"),
    [
        ({"RATE": ("E", [0.0712, 0, 0.06])}, {}, "net or corrected"),
        ({"RATE": ("E", [0.07, 0, 0.06])}, {"BACKAPP": True}, "net or corrected"),
        ({"COUNTS": ("J", [7, 0, 3])}, {"TIMEZERO": 30}, "different bins"),
    ],
)
def test_light_curves_that_are_refused(on, keywords, message):
    off = curve("off.lc", {"COUNTS": ("J", [40, 0, 30])})
    with pytest.raises(oj.InputError, match=message):
        oj.read_catalog(curve("on.lc", on, **keywords), background_file=off, alpha=0.1)
