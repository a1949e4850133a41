"""What the figure of a posterior holds, against the paper's values."""

import numpy as np
import pytest

import onoff_jax as oj


def test_the_papers_burst(ax):
    assert oj.plot_posterior(15, 19, 33 / 525, ax=ax) is ax
    curve, mode, limit = ax.lines
    signal, density = curve.get_data()
    assert np.trapezoid(density, signal) == pytest.approx(1, abs=1e-3)
    assert signal[density.argmax()] == mode.get_xdata()[0] == pytest.approx(13.28, abs=0.005)
    below = signal <= limit.get_xdata()[0]
    assert np.trapezoid(density[below], signal[below]) == pytest.approx(0.99, abs=1e-3)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert (x.min(), x.max()) == pytest.approx((13.28 - 3.49, 13.28 + 4.16), abs=0.01)
    assert abs(np.trapezoid(y, x)) == pytest.approx(0.68, abs=1e-4)


@pytest.mark.parametrize("row", [(0, 15, 0.123), (0, 0, 1), (1e9, 1e9, 0.1), (0, 5000, 0.5)])
def test_the_axes_hold_the_posterior(ax, row):
    oj.plot_posterior(*row, ax=ax)
    signal, density = ax.lines[0].get_data()
    assert np.trapezoid(density, signal) == pytest.approx(1, abs=0.01)
    assert density.max() < ax.get_ylim()[1]
    assert signal[0] < ax.lines[2].get_xdata()[0] < signal[-1]


def test_two_priors_are_named_and_a_name_stays_text(ax):
    oj.plot_posterior(15, 19, 0.1, prior="flat", name=r"$\nosuch$", ax=ax)
    assert "bounds: flat prior; bayes_z: Jeffreys prior" in ax.get_title()
    ax.figure.draw_without_rendering()


def test_without_axes_it_makes_a_pyplot_figure():
    from matplotlib import pyplot

    figure = oj.plot_posterior(15, 19, 0.1).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


@pytest.mark.parametrize(("n_on", "message"), [(-1, "count is negative"), ([1, 2], "one measure")])
def test_a_bad_measurement_is_refused(n_on, message):
    with pytest.raises(oj.InputError, match=message):
        oj.plot_posterior(n_on, 19, 0.1)
