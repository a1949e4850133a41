import numpy as np
import pytest

import onoff_jax as oj


def test_survey(ax):
    survey = oj.simulate([0, 1, 100], 5, 0.2, rows=300, seed=0)
    detected = oj.plot_survey(survey.report(), ax=ax).lines[0]
    assert detected.get_xydata().tolist() == [[1, 0], [100, 1]]
    with pytest.raises(oj.InputError, match="no source"):
        oj.plot_survey(oj.simulate(0, 5, 0.2, rows=3).report(), ax=ax)


def test_detection_rate_runs_from_the_false_alarms_to_near_certainty(ax):
    rate = oj.plot_detection_rate(10, 0.2, threshold=3, ax=ax).lines[0].get_ydata()
    assert rate[0] == pytest.approx(5.3102492441e-04)
    assert rate[-1] > 0.99


def test_planning_without_background(ax):
    time = np.array([1.0, 2.0])
    curves = {line.get_label(): line for line in oj.plot_planning(2, 0, time, ax=ax).lines}
    np.testing.assert_allclose(curves["miss"].get_ydata(), np.exp(-2 * time))


def test_roc(ax):
    (line,) = oj.plot_roc(oj.roc_curve([1, 3], [2, 4]), label="cut", ax=ax).lines
    assert line.get_label() == "cut (area 0.750)"


def test_associations(ax):
    table = oj.association_table([[[1, 0]] * 3 + [[0, 1]], [[0, 1]] * 4])
    texts = oj.plot_associations(table, ["a", "b"], ax=ax).texts
    assert [text.get_text()[:4] for text in texts] == ["0.75", "0.25", "0.00", "1.00"]
    with pytest.raises(oj.InputError, match="2 names"):
        oj.plot_associations(table, ["a"], ax=ax)


def test_population_is_a_density_about_the_fraction(ax):
    population = oj.population_evidence([90] * 30 + [1] * 70, 10, 0.1, signal_prior=90)
    density, edges, _ = oj.plot_population(population, ax=ax).patches[0].get_data()
    assert density @ np.diff(edges) == pytest.approx(0.998)
    assert edges[density.argmax()] == pytest.approx(0.3, abs=0.02)


def test_joint_flux_peaks_at_the_excess(ax):
    flux, density = oj.plot_joint_flux(oj.joint_flux([700, 900], 500, 1), ax=ax).lines[0].get_data()
    assert flux[density.argmax()] == pytest.approx(300, abs=2)
