"""`onoff map`, and what the other commands make of its files."""

from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import onoff_jax as oj
from onoff_jax.batch import run_job
from onoff_jax.engine.pipeline import Analysis
from onoff_jax.sky.inputs import MapOptions
from onoff_jax.sky.job import SkyAnalysis
from tests.sky.direct_sums import make_wcs, write_image

pytestmark = pytest.mark.filterwarnings("ignore::onoff_jax.errors.BadRowsWarning")

SHAPE = 2, 40, 50
SKY = make_wcs(SHAPE, turn=25, centre=(0.1, -0.2), kinds=("GLON", "GLAT"))
RING = {"radius": "0.04deg", "ring": "0.1:0.16deg"}
COMMAND = "map", "cube.fits", "--radius", "0.04deg", "--ring", "0.1:0.16deg"


@pytest.fixture(autouse=True)
def cube(tmp_path, monkeypatch):
    """With a source at x = 30, y = 12 of the second plane."""
    monkeypatch.chdir(tmp_path)
    counts = np.random.default_rng(0).poisson(2, SHAPE).astype("f4")
    counts[1, 10:15, 30] += 20
    counts[1, 12, 28:33] += 20
    counts[:, :, :3] = np.nan
    write_image("cube.fits", counts, SKY)
    write_image("exposure.fits.gz", np.full(SHAPE[1:], 2e3), SKY, BUNIT="cm2 s")
    x, y = np.random.default_rng(1).uniform(-3, 42, (2, 101))
    Table({"x": x, "y": y, "id": np.arange(101)}).write("at.fits")
    return counts


def assert_same(path, expected):
    results = oj.read_results(path)
    for name in expected.columns():
        np.testing.assert_allclose(results[name], getattr(expected, name), 1e-9, 1e-9, err_msg=name)


@pytest.mark.parametrize("at", [None, "at.fits"])
def test_shards_of_small_parts_merge_into_the_whole(onoff, at):
    for shard in range(3):
        options = "--shard", f"{shard}/3", "--part-rows", 7 if at else 700, *["--at", at] * bool(at)
        assert onoff(*COMMAND, *options, "-o", f"{shard}.h5").status == 0
    assert "shard 1/3" in onoff("show", "1.h5").out
    if not at:
        assert "onoff merge" in onoff("export", "1.h5", "1.fits").err
    assert onoff("merge", "2.h5", "0.h5", "1.h5", "-o", "all.h5").status == 0
    whole = oj.analyze_map("cube.fits", **RING, at=at)
    assert_same("all.h5", whole)
    if at:
        assert oj.read_results("all.h5").to_table()["id"].tolist() == sorted([*range(101)] * 2)
    else:
        assert oj.find_peaks("all.h5")[1:] == pytest.approx(oj.find_peaks(whole)[1:])


def test_an_interrupted_map_resumes_unless_its_pixels_have_changed(cube):
    def make(counts):
        return SkyAnalysis.open(counts, MapOptions(2, (5, 8)), Analysis()).job(1000)

    def stop(rows):
        if rows:
            raise KeyboardInterrupt

    job = make(cube)
    with pytest.raises(KeyboardInterrupt):
        run_job(job, "map.h5", progress=stop)
    assert make(cube + 1).fingerprint() != job.fingerprint()
    assert run_job(make(cube), "map.h5").resumed_rows >= 1000
    assert_same("map.h5", oj.analyze_map(cube, radius=2, ring=(5, 8)))


@pytest.mark.parametrize("at", [None, "at.fits"])
def test_on_dask(at):
    distributed = pytest.importorskip("distributed")
    options = {**RING, "exposure": "exposure.fits.gz", "at": at}
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, **local) as client:
        oj.run_map("cube.fits", "map.h5", **options, client=client, part_rows=70 if at else 1500)
    assert_same("map.h5", oj.analyze_map("cube.fits", **options))


def test_no_input_is_overwritten(onoff):
    for name in ("cube.fits", "exposure.fits.gz", "at.fits"):
        before = Path(name).read_bytes()
        others = "--exposure", "exposure.fits.gz", "--at", "at.fits"
        assert "is an input" in onoff(*COMMAND, *others, "-o", name, "--overwrite").err
        assert Path(name).read_bytes() == before
    assert "--ring" in onoff(*COMMAND[:4], "-o", "map.h5").err
    assert not list(Path().glob("map.h5*"))


def test_export_show_plot_and_verify(onoff):
    assert onoff(*COMMAND, "--exposure", "exposure.fits.gz", "-o", "map.h5").status == 0
    results, source = oj.read_results("map.h5"), SKY.pixel_to_world(30, 12)
    assert results.kind == "map"
    assert results.wcs.world_to_pixel(source) == pytest.approx((30, 12))

    assert onoff("export", "map.h5", "map.fits").status == 0
    with fits.open("map.fits") as hdus:
        hdus.verify("exception")
        for name in results.columns:
            np.testing.assert_array_equal(hdus[name].data, results[name])
        assert WCS(hdus["li_ma"].header, naxis=2).world_to_pixel(source) == pytest.approx((30, 12))
        assert u.Unit(hdus["mode_flux"].header["BUNIT"], format="fits") == u.cm**-2 / u.s
    assert onoff("export", "map.h5", "map.parquet").status == 0
    table = Table.read("map.parquet")
    assert tuple(table[np.nanargmax(table["li_ma"])]["x_pixel", "y_pixel", "plane"]) == (30, 12, 1)

    shown = onoff("show", "map.h5").out
    assert "Separate peaks that reach it: 1\n" in shown
    first = shown.splitlines()[-10].split()
    assert first[:5] == ["30", "12", "1", f"{source.l.deg:.5f}", f"{source.b.deg:.5f}"]
    assert onoff("plot", "map.h5", "-o", "map.png").status == 0
    assert "give one of n_on" in onoff("plot", "map.h5", "-o", "a.png", "--column", "flux").err
    assert onoff("verify", "map.h5", "--rows", 1).status == 0


@pytest.mark.parametrize("form", ["image", "cube", "cube with a WCS", "energy bands"])
def test_gammapy_reads_the_export(cube, form):
    maps = pytest.importorskip("gammapy.maps")
    source = fits.ImageHDU(cube[1] if form == "image" else cube, SKY.to_header())
    if form == "cube with a WCS":
        source.header.update(WCSAXES=3, CTYPE3="TIME", CUNIT3="s", CRVAL3=5.0, CDELT3=10.0)
    axis = maps.MapAxis.from_energy_edges([1, 3, 10], "TeV")
    if form == "energy bands":
        geom = maps.WcsGeom(WCS(SKY.to_header()), npix=(50, 40), axes=[axis])
        source = maps.Map.from_geom(geom, data=cube)
    oj.run_map(source, "map.h5", **RING)
    oj.export_results("map.h5", "map.fits")
    in_memory = maps.Map.from_hdulist(oj.analyze_map(source, **RING).to_hdulist(), hdu="li_ma")
    for found in (maps.Map.read("map.fits", hdu="li_ma"), in_memory):
        assert found.data.shape == source.data.shape
        assert form != "energy bands" or found.geom.axes["energy"] == axis
        plane = found if form == "image" else found.get_image_by_idx([1])
        assert plane.get_by_coord(SKY.pixel_to_world(30, 12)) == np.nanmax(found.data)


def test_a_known_background_in_show_and_plot(onoff):
    write_image("background.fits", np.full(SHAPE, 2.0), SKY)
    known = *COMMAND[:4], "--background", "background.fits"
    for name, options in (("map", ()), ("at", ("--at", "at.fits"))):
        assert onoff(*known, *options, "-o", f"{name}.h5").status == 0
        assert " n_on  background " in onoff("show", f"{name}.h5").out
    assert onoff("plot", "at.h5", "-o", "at.png").status == 0
    row = int(np.argmin(oj.read_results("at.h5").status))
    assert onoff("plot", "at.h5", "--row", row, "-o", "row.png").status == 0
