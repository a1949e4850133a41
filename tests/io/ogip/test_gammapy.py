"""gammapy's files and objects, against what gammapy itself makes of them."""

import numpy as np
import pytest
from astropy import units as u

import onoff_jax as oj
from onoff_jax import spectra

BAND = [0.5, 20] * u.TeV
FLUX = spectra.AssumedModel("power_law(index=2.5, unit='TeV')", BAND)


@pytest.fixture
def flare(real):
    return real / "hess_pks_flare"


@pytest.fixture
def datasets(flare):
    module = pytest.importorskip("gammapy.datasets")
    paths = sorted(flare.glob("pha_obs?????.fits"))[2:5]
    return module.Datasets([module.SpectrumDatasetOnOff.read(path) for path in paths])


def numbers(block):
    return np.array([block.n_on, block.n_off, block.alpha, block.exposure])


def test_a_gadf_file_gives_what_its_ogip_files_do_without_gammapy(flare, python):
    gadf, ogip = flare / "gadf_obs33790.fits", flare / "pha_obs33790.fits"
    options = {"energy": BAND, "flux": FLUX, "per_group": True}
    found, expected = (numbers(oj.read_catalog(path, **options)) for path in (gadf, ogip))
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    use = "import sys, onoff_jax; sys.modules['gammapy'] = None; "
    use += "print(onoff_jax.read_catalog(sys.argv[1]).n_on)"
    assert python("-c", use, gadf) == str(oj.read_catalog(ogip).n_on)


def test_datasets_give_gammapys_counts_and_predicted_counts(datasets):
    from gammapy.modeling.models import PowerLawSpectralModel, SkyModel

    model = PowerLawSpectralModel(index=2.5)
    datasets.models = [SkyModel(model)]
    flux = model.integral(*BAND).to_value("cm-2 s-1")
    block = oj.read_catalog(datasets, flux=FLUX)
    assert block.name.tolist() == [name.encode() for name in datasets.names]
    for found, dataset in zip(numbers(block).T, datasets, strict=True):
        info = dataset.info_dict()
        expected = [info[key] for key in ("counts", "counts_off", "alpha", "npred_signal")]
        np.testing.assert_allclose(found * [1, 1, 1, flux], expected, rtol=1e-4)
    live = oj.read_catalog(datasets[0], exposure="exposure").exposure
    assert live == datasets[0].exposure.meta["livetime"].to_value("s")


def test_a_stacked_dataset_and_its_masks(datasets, tmp_path):
    stacked = datasets.stack_reduce()
    stacked.mask_fit = stacked.counts.geom.energy_mask(1 * u.TeV, 10 * u.TeV)
    stacked.write(tmp_path / "stacked.fits")
    for source in (stacked, tmp_path / "stacked.fits"):
        (observation,) = spectra.read_source(source).observations
        np.testing.assert_array_equal(observation.n_on, stacked.counts.data[stacked.mask.data])
        background = stacked.background.data[stacked.mask.data]
        np.testing.assert_allclose(observation.alpha * observation.n_off, background, rtol=1e-6)


def test_a_run_of_other_datasets_is_another_run(datasets, tmp_path):
    oj.run_catalog(datasets, tmp_path / "0.h5", shard="0/2")
    datasets[2].counts.data += 1
    oj.run_catalog(datasets, tmp_path / "1.h5", shard="1/2")
    with pytest.raises(oj.InputError):
        oj.merge_shards([tmp_path / "0.h5", tmp_path / "1.h5"], tmp_path / "all.h5")


def test_a_dataset_with_a_background_model_is_a_known_background(datasets):
    plain = datasets[0].to_spectrum_dataset()
    with pytest.raises(oj.InputError, match="has no off counts"):
        oj.read_catalog(plain)
    (observation,) = spectra.read_source(plain, known_background=True).observations
    np.testing.assert_allclose(observation.background, plain.background.data[plain.mask.data])
