"""Evidence from a run's points, and models' probabilities from evidences."""

import numpy as np
import pytest

from onoff_jax import InputError, spectra
from onoff_jax.spectra.evidence import integrate, mixed
from onoff_jax.spectra.nested import Run

NAMES = np.array(["a", "b", "c"])


def ideal_run(rng, memory=0.0, live=100, iterations=14, starts=50):
    """Exact draws of the prior volume X, under L = exp(−1000 X), whose Z is 1 / 1000.

    In its family tree, the chains of each iteration start from `starts` of the survivors.
    """
    parents = np.tile(np.arange(live), (iterations, 1))
    for row in parents:
        dead, survivors = rng.permutation(live).reshape(2, -1)
        row[dead] = rng.choice(survivors[:starts], live // 2)
    volume, dead = np.sort(rng.random(live))[::-1], []
    for _ in range(iterations):
        dead.append(volume[: live // 2])
        fresh = dead[-1][-1] * rng.random(live // 2)
        volume = np.sort(np.append(volume[live // 2 :], fresh))[::-1]
    x = np.concatenate([*dead, volume])
    counts = np.append(np.tile(np.arange(live, live // 2, -1), iterations), np.arange(live, 0, -1))
    return Run(x[:, None], -1000 * x, counts, True, np.full(iterations, memory), parents, x[-1], 0)


def test_ln_z_and_its_error_on_ideal_runs():
    rng = np.random.default_rng(0)
    log_z, error = np.transpose([integrate(ideal_run(rng))[:2] for _ in range(1000)])
    assert log_z.mean() == pytest.approx(np.log(1e-3), abs=0.03)
    assert log_z.std() == pytest.approx(error.mean(), rel=0.07)


def test_chains_that_remember_their_start_widen_the_error_or_fail():
    fresh, slow, stuck = (ideal_run(np.random.default_rng(0), x) for x in (0, 0.2, 0.8))
    assert integrate(slow).error / integrate(fresh).error == pytest.approx(np.sqrt(1.5))
    assert (mixed(fresh), mixed(slow), mixed(stuck)) == (True, True, False)


def test_a_few_points_that_take_over_widen_the_error():
    # 20 survivors have families of f = 1 + 10 ± √9.5, and so 20 × 119.5 pairs f (f − 1) of 400².
    rng = np.random.default_rng(0)
    found = np.mean([integrate(ideal_run(rng, live=400, starts=20)).inflation for _ in range(100)])
    assert found == pytest.approx(20 * 119.5 / 400 - 0.5, rel=0.1)


def compare(log_z, error, prior=None):
    log_z = np.array(log_z, float)
    return spectra.Comparison.of(("x", "y"), NAMES, log_z, np.full_like(log_z, error), prior)


def test_evidences_multiply_and_errors_add_in_quadrature():
    found = compare([[-1, -3], [-5, -4], [-2, -4]], 0.1)
    assert (found.best, list(found.log_z), list(found.shares[:, 1])) == ("x", [-8, -11], [2, -1, 2])
    np.testing.assert_allclose(found.error, 0.1 * np.sqrt(3))
    lead = 3 + 0.1 * np.sqrt(6) * np.array([-1, 0, 1])
    odds = [found.probability_low[0], found.probability[0], found.probability_high[0]]
    np.testing.assert_allclose(odds, 1 / (1 + np.exp(-lead)))
    assert "x over y: +3.0, with 2 of 3 for it" in str(found)


def test_a_lead_within_its_error_is_undecided():
    found = compare([[-1, -3], [-5, -4], [-2, -4]], 0.7)
    assert found.best is None
    assert "undecided" in str(found)


def test_prior_weights_can_turn_the_verdict():
    found = compare([[0, -1], [0, 0], [0, 0]], 0.01, prior=[1, 10])
    assert (found.best, found.probability[0]) == ("y", pytest.approx(1 / (1 + 10 / np.e)))


def test_a_failed_fit_takes_its_source_from_every_model():
    found = compare([[-1, -3], [-50, np.nan], [-2, -4]], 0.1)
    assert (list(found.log_z), list(found.names), found.left_out) == ([-3, -7], ["a", "c"], 1)
    assert "left out" in str(found)
    nothing = compare([[np.nan, 0]] * 3, 0.1)
    assert nothing.best is None
    assert np.isnan(nothing.probability).all()


def test_a_calibration_cuts_on_the_alternative_over_the_null():
    ratio = np.array([np.arange(19.0) - 15, np.arange(19.0)])
    log_z = np.stack([np.zeros_like(ratio), ratio], axis=-1)
    found = spectra.Calibration(("x", "y"), log_z, log_z + np.array([0, 20]))
    assert found.cut("x", "y", acceptance=0.9)[:3] == pytest.approx((2, 18 / 19, 16 / 19))
    np.testing.assert_allclose(found.associations().rate * 19, [[15, 3], [0, 18]])
    np.testing.assert_allclose(found.associations(by="likelihood").rate, [[0, 1], [0, 1]])
    with pytest.raises(InputError, match="no model 'z'"):
        found.cut("x", "z")
