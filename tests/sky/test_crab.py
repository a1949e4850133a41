"""The H.E.S.S. map of the Crab, against direct sums and gammapy's own maps."""

import numpy as np
import pytest
from astropy.io import fits
from scipy.special import ndtr

import onoff_jax as oj

pytestmark = pytest.mark.filterwarnings("ignore::onoff_jax.errors.BadRowsWarning")

# x, y, ra, dec, n_on, n_off, alpha and Li & Ma, from the README of the real files.
DIRECT = np.array(
    [
        [125, 125, 83.622293, 22.024500, 665, 1592, 0.03733192, 42.44686],
        [150, 125, 83.082949, 22.023582, 55, 1404, 0.04130697, -0.38892],
        [180, 60, 82.446754, 20.720653, 29, 953, 0.03296158, -0.42928],
    ]
)


@pytest.fixture
def crab(real):
    return real / "hess_crab_map"


def test_the_map_and_the_positions_give_the_direct_sums(crab, onoff, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("at.csv", DIRECT[:, 2:4], "%.6f", ",", header="ra,dec", comments="")
    command = ["map", crab / "counts.fits.gz", "--radius", "0.11deg", "--ring", "0.51:0.79deg"]
    command += ["--acceptance", crab / "acceptance.fits.gz", "--usable", crab / "usable.fits.gz"]
    assert onoff(*command, "-o", "map.h5").status == 0
    assert onoff(*command, "-o", "at.h5", "--at", "at.csv").status == 0
    x, y = DIRECT[:, :2].astype(int).T
    for path, where in (("map.h5", (y, x)), ("at.h5", ...)):
        results = oj.read_results(path)
        found = [results[name][where] for name in ("n_on", "n_off", "alpha", "li_ma")]
        for values, expected, error in zip(found, DIRECT.T[4:], (0, 0, 1e-8, 1e-5), strict=True):
            np.testing.assert_allclose(values, expected, 0, error)


def test_a_dataset_gives_gammapys_maps(crab):
    result = oj.analyze_map(
        crab / "dataset.fits.gz", radius="0.1deg", upper_limit=ndtr(2), methods=["profile"]
    )
    for ours, name, error in (
        (result.li_ma, "sqrt_ts", 1e-3),
        (result.profile_upper_limit, "limit_2sigma", 0.01),
    ):
        np.testing.assert_allclose(
            ours[0], fits.getdata(crab / f"gammapy_{name}.fits.gz"), 0, error
        )
    peaks = oj.find_peaks(result)
    assert (peaks.table["n_on"][0], peaks.table["n_off"][0]) == (612, 1828)
    assert np.sum(peaks.table["after_trials"] > 4) == 1
    assert (peaks.mean, peaks.width) == pytest.approx((0.09, 1.12), abs=0.03)


@pytest.mark.parametrize("case", ["summed", "correlate_off", "known"])
def test_objects_and_their_files_against_the_estimator(crab, case, tmp_path):
    datasets = pytest.importorskip("gammapy.datasets")
    from gammapy.estimators import ExcessMapEstimator

    dataset = datasets.MapDatasetOnOff.read(crab / "dataset.fits.gz")
    dataset = dataset.cutout(dataset.counts.geom.center_skydir, 1.6)
    dataset.mask_safe.data[:, :9] = dataset.mask_safe.data[:, 30, 30] = False
    dataset = dataset.to_map_dataset() if case == "known" else dataset
    dataset.write(tmp_path / "dataset.fits")
    correlate_off = case == "correlate_off"
    theirs = ExcessMapEstimator("0.1 deg", correlate_off=correlate_off).run(dataset)
    for source in (dataset, tmp_path / "dataset.fits"):
        ours = oj.analyze_map(source, radius="0.1deg", correlate_off=correlate_off)
        np.testing.assert_allclose(ours.li_ma, theirs.sqrt_ts.data, 0, 1e-3)
        flux = theirs.flux.quantity.to_value(ours.units["excess_flux"])
        np.testing.assert_allclose(ours.excess_flux, flux, 1e-3, 1e-15)
