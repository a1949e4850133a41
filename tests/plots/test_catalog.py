"""A catalog at a glance."""

import numpy as np
import pytest

import onoff_jax as oj


@pytest.fixture(scope="module")
def faint_fields():
    """Empty fields whose significances are far from normal, and 50 bright sources."""
    rng = np.random.default_rng(1)
    n_on, n_off = rng.poisson(0.3, 80_000), rng.poisson(3, 80_000)
    return oj.analyze(np.append(n_on, [100] * 50), np.append(n_off, [3] * 50), 0.1)


def test_empty_fields_follow_the_curve_for_background_alone(ax, faint_fields):
    assert oj.plot_significances(faint_fields, ax=ax) is ax
    (counts, edges, _), (expected, _, _) = (patch.get_data() for patch in ax.patches)
    np.testing.assert_array_equal(counts, np.histogram(faint_fields.li_ma, edges)[0])
    assert expected.sum() == pytest.approx(80_050, rel=0.01)
    # The curve comes from a sample of the rows, which adds to the scatter of the counts.
    allowed = 4 * np.sqrt(expected + 1) + 0.15 * expected
    assert (abs(counts - expected) < allowed).all()
    normal = np.interp((edges[1:] + edges[:-1]) / 2, *ax.lines[0].get_data())
    assert (abs(counts - normal) > 2 * allowed).any()
    assert [text.get_text() for text in ax.texts] == ["50 more →"]


def test_a_large_catalog_is_counted_into_cells(ax, faint_fields):
    oj.plot_comparison(faint_fields, ax=ax)
    (dots,) = ax.collections
    places, rows = dots.get_offsets(), dots.get_array()
    assert rows.sum() == 80_050 and len(rows) < 200
    brightest = places[:, 0].argmax()
    expected = faint_fields.li_ma[-1], faint_fields.bayes_z[-1]
    np.testing.assert_allclose(places[brightest], expected, rtol=0.011)
    assert rows[brightest] == 50 and ax.get_xlim()[1] > expected[0]


def test_a_small_catalog_has_a_dot_for_each_good_row(ax):
    with pytest.warns(oj.BadRowsWarning):
        results = oj.analyze([15, -1], 19, 33 / 525)
    oj.plot_comparison(results, ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), [[6.363, 6.115]], atol=1e-3)


@pytest.mark.parametrize("plot", [oj.plot_comparison, oj.plot_significances])
def test_nothing_to_draw_is_refused(plot):
    with pytest.raises(oj.InputError, match="no good row"):
        plot(oj.analyze([], [], []))
    with pytest.raises(oj.InputError, match="the result of `analyze`"):
        plot([1.0, 2.0])


def test_a_light_curve_refuses_so_many_rows(faint_fields):
    with pytest.raises(oj.InputError, match="20,000 rows, not 80,050"):
        oj.plot_signals(faint_fields)


def test_known_backgrounds_follow_their_own_curve(ax):
    rng = np.random.default_rng(2)
    background = rng.uniform(0.1, 0.6, 40_000)
    results = oj.analyze(np.append(rng.poisson(background), 1), background=np.append(background, 0))
    oj.plot_significances(results, ax=ax)
    counts, expected = (patch.get_data().values for patch in ax.patches)
    assert (abs(counts - expected) < 4 * np.sqrt(expected + 1) + 0.15 * expected).all()
    assert [text.get_text() for text in ax.texts] == ["1 more →"]
    assert oj.plot_comparison(results, ax=ax).collections[0].get_array().sum() == 40_000
