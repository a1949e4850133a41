"""False alarms and coverage of sums of unlike alphas, on simulated counts."""

import numpy as np
import pytest
import sum_checks as checks
from astropy.table import Table
from scipy import stats

import onoff_jax as oj
from tests.spectra.ogip_files import write_pha

ALPHA, BACKGROUND = np.array([1, 0.01]), np.array([0.5, 0.05])
STACKS = 20_000
SUMS = pytest.mark.parametrize("add", [checks.plain, checks.weighted], ids=["plain", "weighted"])


def empty_stacks(size):
    return np.random.default_rng(0).poisson([BACKGROUND, BACKGROUND / ALPHA], (size, 2, 2))


def by_group_by(folder, n_on, n_off):
    source, alpha = np.repeat(np.arange(STACKS), 2), np.tile(ALPHA, STACKS)
    Table({"source": source, "n_on": n_on, "n_off": n_off, "alpha": alpha}).write(folder / "t.fits")
    return oj.read_catalog(folder / "t.fits", group_by="source")


def by_groups_of_channels(folder, n_on, n_off):
    columns = {"BACKSCAL": ("D", np.tile(ALPHA, STACKS)), "GROUPING": ("I", [1, -1] * STACKS)}
    path = write_pha(folder / "s.pha", n_on, n_off, alpha=1, columns=columns, BACKSCAL=None)
    return oj.read_catalog(path, per_group=True)


@pytest.mark.parametrize("read", [by_group_by, by_groups_of_channels])
def test_empty_stacks_in_a_file_are_no_detections(tmp_path, read):
    counts = empty_stacks(STACKS)
    sums = read(tmp_path, counts[:, 0].ravel(), counts[:, 1].ravel())
    np.testing.assert_allclose(sums.alpha * sums.n_off, counts[:, 1] @ ALPHA)
    assert np.mean(oj.li_ma(sums.n_on, sums.n_off, sums.alpha) > 3) < 1.5 * stats.norm.sf(3)


def test_joint_flux_finds_no_flux_in_empty_stacks():
    cases, repeats = np.unique(empty_stacks(2000), axis=0, return_counts=True)
    summed = np.transpose([oj.joint_flux(*case, ALPHA)._measurement for case in cases])
    assert np.average(oj.li_ma(*summed) > 3, weights=repeats) < 1.5 * stats.norm.sf(3)


@SUMS
def test_false_alarms(add):
    rng = np.random.default_rng(101)
    for stack in [*checks.CHOSEN[1:], *checks.random_stacks(rng, 10)]:
        allowed = checks.allowed_false_alarms(rng, stack, 15_000)
        assert (checks.false_alarms(rng, stack, add, 15_000) < 1.5 * allowed).all(), stack


def test_the_sampling_finds_the_false_alarms_of_many_counts():
    stack = checks.Stack.of([1, 1], [5e3, 5e3])
    found = checks.false_alarms(np.random.default_rng(0), stack, checks.plain, 60_000)
    np.testing.assert_allclose(found, stats.norm.sf([3, 4]), rtol=0.1)


@SUMS
@pytest.mark.parametrize(
    ("alpha", "background"), [([1, 0.01], [3, 0.5]), ([1.5, 0.03, 0.2], [8, 60, 1])]
)
def test_coverage_wherever_the_signal_falls(add, alpha, background):
    rng = np.random.default_rng(102)
    for stack in checks.signal_places(checks.Stack.of(alpha, background)):
        interval, limit = checks.coverage(rng, stack, add, 10_000, 5)
        assert 0.65 < interval < 0.79
        assert limit > 0.985
