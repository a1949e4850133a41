"""Images and tables of positions in their many forms, and the calls that are refused."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import MaskedColumn, Table

import onoff_jax as oj
from tests.sky.direct_sums import direct_sum, make_wcs, write_image

pytestmark = pytest.mark.filterwarnings("ignore::onoff_jax.errors.BadRowsWarning")

COUNTS = np.random.default_rng(0).poisson(3, (24, 30))
WCS = make_wcs(COUNTS.shape, centre=(10.0, -0.1), turn=20)
RING = {"radius": "0.05deg", "ring": "0.07:0.13deg"}
X, Y = np.array([3.3, 15.6, 27.1]), np.array([20.2, 11.4, 2.7])
SKY = WCS.pixel_to_world(X, Y)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def marked(dtype, blank):
    values = COUNTS.astype(dtype)
    values[5, 5] = blank
    return values


def extensions(*hdus, name="image.fits"):
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(name)
    return name


def hdu(values, name=None, kind=fits.ImageHDU):
    return kind(values, WCS.to_header(), name=name)


HOLED = marked("f4", np.nan)
IMAGES = {
    "floats": lambda: write_image("image.fits", HOLED, WCS),
    "gzipped": lambda: write_image("image.fits.gz", HOLED, WCS),
    "blank": lambda: write_image("image.fits", marked("i2", -9), WCS, BLANK=-9),
    "gzipped blank": lambda: write_image("image.fits.gz", marked("i4", -9), WCS, BLANK=-9),
    "unsigned blank": lambda: write_image("image.fits", marked("u2", 65535), WCS, BLANK=32767),
    "only extension": lambda: extensions(hdu(HOLED)),
    "known name": lambda: extensions(hdu(0 * HOLED, "ERR"), hdu(HOLED, "COUNTS")),
    "chosen": lambda: extensions(hdu(0 * HOLED, "ERR"), hdu(HOLED, "SCI")) + "[sci]",
    "compressed": lambda: extensions(
        fits.CompImageHDU(HOLED, WCS.to_header(), compression_type="GZIP_1", quantize_level=0)
    ),
    "four axes": lambda: write_image("image.fits", HOLED[None, None], WCS),
    "HDU": lambda: hdu(HOLED),
    "HDUList": lambda: fits.HDUList([fits.PrimaryHDU(), hdu(HOLED)]),
    "CCDData": lambda: CCDData(COUNTS, unit="ct", wcs=WCS, mask=np.isnan(HOLED)),
}


@pytest.mark.parametrize("form", IMAGES)
def test_forms_of_an_image(form):
    result = oj.analyze_map(IMAGES[form](), **RING)
    expected = direct_sum(HOLED, *np.indices(HOLED.shape)[::-1], 2.5)
    np.testing.assert_array_equal(result.n_on.squeeze(), expected)


POSITIONS = {
    "degrees.csv": {"RA": SKY.ra.deg, "Dec": SKY.dec.deg},
    "heading.csv": {"RA (deg)": SKY.ra.deg, "Dec (deg)": SKY.dec.deg},
    "vizier.fits": {"_RAJ2000": SKY.ra.deg, "_DEJ2000": SKY.dec.deg},
    "radians.ecsv": {"ra": SKY.ra.to("rad").value * u.rad, "dec": SKY.dec.rad * u.rad},
    "hours.ecsv": {"ra": SKY.ra.hour * u.hourangle, "dec": SKY.dec.deg * u.deg},
    "galactic.parquet": {"GLON": SKY.galactic.l.deg, "GLAT": SKY.galactic.b.deg},
    "colons.csv": {"ra": SKY.ra.to_string("h", sep=":"), "dec": SKY.dec.to_string(sep=":")},
    "letters.fits": {"ra": SKY.ra.to_string("h"), "dec": SKY.dec.to_string()},
    "mixin.ecsv": {"position": SKY},
    "pixels.h5": {"x": X, "y": Y},
    "sextractor.fits": {"X_IMAGE": X + 1, "Y_IMAGE": Y + 1},
}


@pytest.mark.parametrize("name", POSITIONS)
def test_forms_of_positions(name):
    table = Table({"source": ["a", "b", "c"], **POSITIONS[name], "z": [0.5, 1.5, 2.5]})
    table.write(name, **({"path": "sources"} if name.endswith("h5") else {}))
    for at in (name, table):
        found = oj.analyze_map(COUNTS, **RING, wcs=WCS, at=at).to_table()
        np.testing.assert_allclose([found["x_pixel"], found["y_pixel"]], [X, Y], atol=1e-5)
        np.testing.assert_array_equal(found["n_on"], direct_sum(COUNTS, X, Y, 2.5))
        assert found["name"].tolist() == found["source"].tolist() == ["a", "b", "c"]
        assert found["z"].tolist() == [0.5, 1.5, 2.5]


def test_positions_among_several_tables_and_in_another_frame():
    old = SKY.fk4
    tables = Table({"start": [0.0]}), Table({"A": old.ra.deg, "D": old.dec.deg})
    extensions(*map(fits.BinTableHDU, tables), name="two.fits")
    options = {**RING, "wcs": WCS, "at": "two.fits", "coordinates": "A,D"}
    np.testing.assert_allclose(oj.analyze_map(COUNTS, **options, frame="fk4").x_pixel, X)
    with pytest.raises(oj.InputError, match="give `frame`"):
        oj.analyze_map(COUNTS, **options)


@pytest.mark.parametrize("name", ["old.fits", "old.ecsv", "keyword.fits"])
def test_positions_of_1950_are_not_taken_for_todays(name):
    old = SKY.fk4
    plain = Table({"RA": old.ra, "DEC": old.dec}, meta={"RADESYS": "FK4"})
    (plain if name == "keyword.fits" else Table({"position": old})).write(name)
    options = {**RING, "wcs": WCS, "at": name}
    with pytest.raises(oj.InputError, match="speaks of FK4"):
        oj.analyze_map(COUNTS, **options)
    np.testing.assert_allclose(oj.analyze_map(COUNTS, **options, frame="fk4").x_pixel, X)


def test_equatorial_positions_on_a_galactic_image():
    wcs = make_wcs(COUNTS.shape, centre=(0.0, 0.0), kinds=("GLON", "GLAT"))
    centre = SkyCoord(266.40499, -28.93617, unit="deg")
    result = oj.analyze_map(COUNTS, **RING, wcs=wcs, at=centre)
    assert (*result.x_pixel, *result.y_pixel) == pytest.approx((14.5, 11.5), abs=1e-3)


def test_bad_positions_get_a_status_and_keep_their_place():
    ra = MaskedColumn([10, 11, 190, np.nan, 10, 10, 10], mask=[0, 0, 0, 0, 0, 1, 0])
    Table({"ra": ra, "dec": [-0.1, 0, 0.1, 0, 95, 0, 0], "id": range(7)}).write("at.ecsv")
    with pytest.warns(oj.BadRowsWarning, match="5 of 7"):
        oj.run_map(COUNTS, "out.h5", **RING, wcs=WCS, at="at.ecsv")
    found = oj.read_results("out.h5").to_table()
    assert found["status"].tolist() == [0, 1, 1, 1, 1, 1, 0]
    assert np.isnan(found["upper_limit"][1:6]).all()
    assert found["id"].tolist() == list(range(7))


def other(wcs, shape=COUNTS.shape):
    return fits.ImageHDU(np.ones(shape), wcs.to_header())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ring": None}, "no background"),
        ({"background": COUNTS}, "`ring` or `background`"),
        ({"ring": None, "background": COUNTS, "usable": COUNTS}, "`usable` serves a ring"),
        ({"radius": 0.05}, "angle's unit"),
        ({"radius": "-2pix"}, "angle's unit"),
        ({"radius": 3 * u.keV}, "angle's unit"),
        ({"radius": "50deg"}, "far beyond the image"),
        ({"wcs": None}, "no WCS"),
        ({"ring": "0.1deg"}, "two radii"),
        ({"ring": "0.2:0.1deg"}, "inner radius and then"),
        ({"ring": "0.03:0.1deg"}, "overlaps"),
        ({"ring": (3.01, 3.02)}, "holds no pixel"),
        ({"usable": 0 * COUNTS}, "No pixel has"),
        ({"acceptance": other(WCS, (24, 31))}, "its shape"),
        ({"acceptance": np.ones((2, 24, 30))}, "its shape"),
        ({"exposure": other(make_wcs(COUNTS.shape, centre=(10.01, -0.1), turn=20))}, "elsewhere"),
        ({"usable": other(make_wcs(COUNTS.shape, centre=(10.0, -0.1)))}, "elsewhere"),
        ({"ring": None, "background": COUNTS * u.ct / u.s}, "not rates"),
        ({"correlate_off": True}, "MapDatasetOnOff"),
        ({"at": {"a": [1], "b": [2]}}, "`coordinates`"),
        ({"at": {"ra": [100], "dec": [2]}}, "No position"),
        ({"acceptance": "absent.fits"}, "does not exist"),
        ({"acceptence": COUNTS}, "no option acceptence"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(oj.InputError, match=words):
        oj.analyze_map(COUNTS, **{**RING, "wcs": WCS} | options)


def test_files_that_are_refused(tmp_path):
    Table({"a": [1]}).write("table.fits")
    (tmp_path / "text.fits").write_text("a,b\n")
    whole = write_image(tmp_path / "whole.fits", COUNTS, WCS).read_bytes()
    (tmp_path / "cut.fits").write_bytes(whole[:-3000])
    extensions(hdu(COUNTS, "A"), hdu(COUNTS, "B"), name="two.fits")
    for name, words in {
        "table.fits": "no image",
        "text.fits": "not a FITS",
        "cut.fits": "cut short",
        "two.fits": r"two.fits\[A\]",
        "two.fits[C]": "'A', 'B'",
    }.items():
        with pytest.raises(oj.InputError, match=words):
            oj.analyze_map(name, **RING)
