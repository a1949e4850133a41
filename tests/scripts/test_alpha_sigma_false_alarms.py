import pytest
from alpha_sigma_false_alarms import false_alarms


def test_alpha_sigma_brings_the_false_alarms_back_down():
    ((exact, ignored, allowed),) = false_alarms(10, 0.2, 0.3, [3], 500_000)
    # The exact double sum, within four times the scatter of 265 events.
    assert exact == pytest.approx(5.3102e-4, rel=0.25)
    assert ignored > 5 * exact
    assert allowed == pytest.approx(exact, rel=0.35)
