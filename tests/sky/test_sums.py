"""Maps and positions against sums taken pixel by pixel."""

import astropy.units as u
import numpy as np
import pytest

import onoff_jax as oj
from tests.sky.direct_sums import direct_measurement, direct_sum, make_wcs

pytestmark = pytest.mark.filterwarnings("ignore::onoff_jax.errors.BadRowsWarning")


def assert_measured(result, expected, where=...):
    np.testing.assert_array_equal(result.n_on[where], expected[0][where])
    np.testing.assert_array_equal(result.n_off[where], expected[1][where])
    np.testing.assert_allclose(result.alpha[where], expected[2][where], rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_random_images_on_skewed_grids(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(12, 36, 2))
    wcs = make_wcs(shape, rng.uniform(0.01, 0.03, 2) * [-1, 1], rng.uniform(0, 360))
    radius, *ring = np.cumsum(rng.uniform(0.04, 0.09, 3))
    counts = rng.poisson(10 ** rng.uniform(-1, 7), shape).astype(float)
    counts[rng.random(shape) < 0.05] = np.nan
    images = {"acceptance": rng.lognormal(0, 1, shape), "usable": rng.random(shape) < 0.8}
    options = {"radius": radius * u.deg, "ring": ring * u.deg, "wcs": wcs, **images}

    def expected(x, y):
        return direct_measurement(counts, x, y, radius, ring, **images, steps=wcs.wcs.cd)

    result = oj.analyze_map(counts, **options)
    assert_measured(result, expected(*np.indices(shape)[::-1]), result.status == 0)
    assert np.mean(result.status == 0) > 0.95
    x, y = rng.uniform(-0.5, np.array(shape[::-1]) - 0.5, (200, 2)).T
    result = oj.analyze_map(counts, **options, at=wcs.pixel_to_world(x, y))
    assert_measured(result, expected(x, y), result.status == 0)
    assert np.mean(result.status == 0) > 0.95


@pytest.mark.parametrize(
    ("radius", "ring"),
    [
        (5, (10, 13)),
        ("5pix", "10:13pix"),
        ("5'", "600arcsec:13arcmin"),
        (5 * u.pix, [10, 13] * u.pix),
    ],
)
def test_a_centre_on_the_edge_is_inside(radius, ring):
    ones = np.ones((31, 31))
    wcs = make_wcs(ones.shape, (-0.016666667, 0.016666667), turn=30)
    options = {"radius": radius, "ring": ring, "wcs": wcs}
    squares = np.square(np.indices(ones.shape) - 15).sum(axis=0)
    expected = 81, np.sum((squares >= 100) & (squares <= 169))
    whole = oj.analyze_map(ones, **options)
    one = oj.analyze_map(ones, **options, at=wcs.pixel_to_world(15, 15))
    assert (whole.n_on[15, 15], whole.n_off[15, 15]) == (*one.n_on, *one.n_off) == expected


def test_no_pixel_is_both_on_and_off():
    result = oj.analyze_map(np.ones((21, 21)), radius=5, ring=(5, 10))
    assert (result.n_on[10, 10], result.n_off[10, 10]) == (81, 317 - 81)


def test_a_bright_pixel_does_not_blur_faint_ones():
    rng = np.random.default_rng(1)
    y, x = np.indices((30, 40))
    counts = rng.poisson(0.02, x.shape) * 0.3
    counts[3, 4] = 9e9
    background = np.exp(-1.5 * x) * (y < 20)
    for at in (None, {"x": x.ravel(), "y": y.ravel()}):
        result = oj.analyze_map(counts, radius=2, background=background, at=at)
        for found, image in ((result.n_on, counts), (result.background, background)):
            np.testing.assert_allclose(found.reshape(x.shape), direct_sum(image, x, y, 2), 1e-9)


def test_a_known_background_gives_the_significance_of_cash():
    counts = np.random.default_rng(2).poisson(4, (20, 20))
    result = oj.analyze_map(counts, radius=1, background=np.full(counts.shape, 3.0))
    n_on = direct_sum(counts, 7, 9, 1)
    assert result.li_ma[9, 7] ** 2 == pytest.approx(2 * (n_on * np.log(n_on / 15) - n_on + 15))
    assert list(result.columns())[:3] == ["n_on", "background", "log_b01"]


def test_a_border_is_blank_but_a_dead_pixel_is_measured():
    counts = np.ones((30, 30))
    counts[:6] = counts[15, 15] = np.nan
    with pytest.warns(oj.BadRowsWarning, match="180 of 900"):
        result = oj.analyze_map(counts, radius=2, ring=(3, 5))
    assert (result.status[:6] == oj.Status.MISSING).all()
    assert np.isnan(result.upper_limit[:6]).all()
    assert result.n_on[15, 15] == 12
    np.testing.assert_allclose(result.excess[6:], 0, atol=1e-12)


def test_a_negative_pixel_spoils_the_regions_that_hold_it():
    counts = np.full((20, 20), 5)
    counts[10, 10] = -1
    distance = np.hypot(*np.indices(counts.shape) - 10)
    spoiled = (distance <= 1) | ((distance >= 3) & (distance <= 4))
    result = oj.analyze_map(counts, radius=1, ring=(3, 4))
    np.testing.assert_array_equal(result.status, spoiled * oj.Status.NEGATIVE_COUNT)


def test_each_plane_of_a_cube_is_a_map():
    rng = np.random.default_rng(3)
    cube, acceptance = rng.poisson(2, (3, 14, 17)), rng.uniform(1, 2, (14, 17))
    options = {"radius": 2, "ring": (3, 6), "acceptance": acceptance}
    whole = oj.analyze_map(cube, **options)
    some = oj.analyze_map(cube, **options, at={"x": [4, 9], "y": [5, 0]})
    for plane, counts in enumerate(cube):
        expected = direct_measurement(
            counts, *np.indices(counts.shape)[::-1], 2, (3, 6), acceptance
        )
        np.testing.assert_allclose(whole.li_ma[plane], oj.li_ma(*expected), atol=1e-9)
        assert some.n_off[some.plane == plane].tolist() == [expected[1][5, 4], expected[1][0, 9]]


@pytest.mark.parametrize(("unit", "suffix"), [("cm2 s", "flux"), ("ks", "rate")])
def test_exposure_gives_fluxes_and_serves_as_the_acceptance(unit, suffix):
    y, x = np.indices((20, 30))
    exposure = (1.0 + x**2) * (y > 3)
    result = oj.analyze_map(3 * exposure, radius=2, ring=(3, 6), exposure=exposure * u.Unit(unit))
    np.testing.assert_allclose(result.excess[4:], 0, atol=1e-7)
    assert result.status[:4].all()
    mean = direct_sum(exposure, 9, 4, 2) / 9
    assert getattr(result, f"upper_limit_{suffix}")[4, 9] * mean == pytest.approx(
        result.upper_limit[4, 9]
    )
    assert result.to_table()[f"mode_{suffix}"].unit == u.Unit(unit) ** -1


def test_an_aperture_between_pixels_measures_nothing():
    ones, at = np.ones((5, 5)), {"x": [2.1, 2.5], "y": [2.0, 2.5]}
    result = oj.analyze_map(ones, radius=0.5, background=ones, at=at)
    assert result.status.tolist() == [0, oj.Status.MISSING]
