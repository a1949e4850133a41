"""A map on sky axes."""

import numpy as np
import pytest

import onoff_jax as oj
from onoff_jax.plots import maps
from tests.sky.direct_sums import make_wcs


def test_a_reduced_map_keeps_its_source_in_its_place_on_the_sky(ax, monkeypatch):
    monkeypatch.setattr(maps, "_MOST_PIXELS", 20)
    counts = np.full((2, 50, 70), 5.0)
    counts[1, 33, 58] += 100
    wcs = make_wcs(counts.shape, turn=40, centre=(120.0, 3.0), kinds=("GLON", "GLAT"))
    result = oj.analyze_map(counts, radius="0.5pix", ring=(2, 4), wcs=wcs)

    sky = oj.plot_map(result, "excess", ax=ax)
    image = sky.images[0]
    y, x = np.unravel_index(image.get_array().argmax(), image.get_array().shape)
    assert (x, y, image.get_array().max()) == (58 // 4, 33 // 4, 100)
    assert image.get_extent() == [-0.5, 71.5, -0.5, 51.5]
    assert sky.collections[0].get_offsets().tolist() == [[58, 33]]
    place = (sky.get_transform("world") - sky.transData).transform(wcs.wcs.crval[None])
    np.testing.assert_allclose(place, [[34.5, 24.5]])
    assert sky.coords[0].get_axislabel() == "Galactic longitude"
    assert not len(oj.plot_map(result, plane=0, ax=sky).collections[-1].get_offsets())
    with pytest.raises(oj.InputError, match="from 0 to 1"):
        oj.plot_map(result, plane=2, ax=sky)


def test_a_catalog_is_no_map():
    with pytest.raises(oj.InputError, match="give a map"):
        oj.plot_map(oj.analyze(1, 2, 0.5))
