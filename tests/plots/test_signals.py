"""Light curves and spectra."""

import numpy as np
import pytest

import onoff_jax as oj


@pytest.fixture(scope="module")
def bursts():
    with pytest.warns(oj.BadRowsWarning):
        return oj.analyze([15, 0, -1], [19, 15, 1], [33 / 525, 0.123, 1])


def test_a_detection_has_error_bars_and_a_limit_an_arrow(ax, bursts):
    assert oj.plot_signals(bursts, [1, 4, 9], [4, 9, 16], exposure=[2, 4, 1], log=True, ax=ax) is ax
    detections, limits = ax.containers
    np.testing.assert_allclose(detections[0].get_xydata(), [[2, 13.28 / 2]], atol=0.003)
    across, upright = (bars.get_segments()[0] for bars in detections[2])
    np.testing.assert_allclose(across[:, 0], [1, 4])
    np.testing.assert_allclose(2 * upright[:, 1], [13.28 - 3.49, 13.28 + 4.16], atol=0.01)
    np.testing.assert_allclose(limits[0].get_xydata(), [[6, 4.10 / 4]], atol=0.002)
    heads = [cap for cap in limits[1] if cap.get_marker() == 11]  # Matplotlib's downward caret.
    assert 0 < heads[0].get_ydata()[0] < 4.10 / 4
    assert limits.get_label() == "99% upper limit"


def test_the_threshold_decides(ax, bursts):
    oj.plot_signals(bursts, threshold=7, ax=ax)
    (limits,) = ax.containers
    assert limits[0].get_xdata().tolist() == [0, 1]


def test_dates_make_a_time_axis(ax, bursts):
    oj.plot_signals(
        bursts, ["2020-01-01", "2020-01-11", ""], ["2020-01-03", "2020-01-12", ""], ax=ax
    )
    assert ax.containers[0][0].get_xdata()[0] == np.datetime64("2020-01-02")


def test_names_stay_labels(ax, bursts):
    oj.plot_signals(bursts, ["080825", "080330", "1"], ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["080825", "080330", "1"]


def test_a_masked_place_is_left_out(ax, bursts):
    oj.plot_signals(bursts, np.ma.array([1, 2, 3], mask=[True, False, False]), ax=ax)
    assert [each.get_label() for each in ax.containers] == ["99% upper limit"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "time"}, "no column 'time'"),
        ({"x": [1, 2]}, "x with 3 values"),
        ({"log": True}, "above 0"),
        ({"x": [2, 3, 4], "x_max": [1, 4, 5]}, "not below x"),
        ({"exposure": 0}, "no good row"),
    ],
)
def test_a_bad_call_is_refused(bursts, options, message):
    with pytest.raises(oj.InputError, match=message):
        oj.plot_signals(bursts, **options)
