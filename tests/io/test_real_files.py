"""Published tables and spectra, against sums that were taken from them with astropy."""

import numpy as np
import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.catalog import read_catalog

pytest.importorskip("astropy")


def triple(n_on, n_off, alpha):
    return {"n_on": n_on, "n_off": n_off, "alpha": alpha}


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("blazars", {}, (82, 95247, 550794)),
        ("dwarfs", {}, (4, 25579, 206924)),
        ("lightcurve", {}, (47, 2600, 7682)),
        ("cygnus", triple("p_non", "p_noff", "p_alpha"), (71, 1965, 38957)),
        ("cygnus", triple("e_n_on", "e_n_off", "e_alpha"), (71, 9660, 67336)),
        ("grb", triple("non_1", "noff_1", "0.1"), (11, 27, 296)),
        ("grb", triple("non_2", "noff_2", "0.1"), (11, 94, 910)),
    ],
)
def test_tables(real, table, options, expected):
    block = read_catalog(real / f"veritas_{table}.ecsv", **options)
    assert (len(block), block.n_on.sum(), block.n_off.sum()) == expected
    assert ((block.alpha > 0) & (block.alpha < 0.5)).all()


def test_names_and_the_right_alpha(real):
    dwarfs = read_catalog(real / "veritas_dwarfs.ecsv")
    assert (dwarfs.name[2], dwarfs.alpha[2]) == (b'Bo"otes', 0.116)
    assert read_catalog(real / "veritas_lightcurve.ecsv").name is None
    bursts = read_catalog(real / "veritas_grb.ecsv", **triple("non_2", "noff_2", "0.1"))
    assert bursts.name[1] == b"070521"


def test_the_burst_table_needs_options(real):
    with pytest.raises(InputError, match=r"'non_1', 'non_2'.*'noff_1', 'noff_2'.*alpha is missing"):
        read_catalog(real / "veritas_grb.ecsv")


@pytest.mark.parametrize(
    ("file", "alpha", "good", "every", "channels", "groups"),
    [
        ("hess_crab/pha_obs23523.fits", 1 / 12, (124, 92), (189, 229), 80, 41),
        ("hess_crab/pha_obs23526.fits", 1 / 12, (126, 103), (199, 217), 80, 43),
        ("hess_crab/pha_obs23559.fits", 1 / 40, (119, 216), (168, 507), 80, 43),
        ("hess_crab/pha_obs23592.fits", 1 / 40, (90, 234), (142, 545), 80, 41),
        ("fact_crab/pha_stacked.fits", 1 / 9, (691, 2455), (691, 2455), 80, 47),
        ("xmm_mos1/MOS1_PWN.grp", 0.96152581, (821, 394), (823, 398), 1501, 40),
    ],
)
def test_spectra(real, file, alpha, good, every, channels, groups):
    from onoff_jax.io.ogip.spectrum import read_spectrum

    block = read_catalog(real / file)
    assert (*block.n_on, *block.n_off) == good
    assert block.alpha == pytest.approx([alpha], rel=1e-8)
    assert len(read_catalog(real / file, per_group=True)) == groups
    spectrum = read_spectrum(real / file)
    assert (spectrum.n_on.sum(), spectrum.n_off.sum(), len(spectrum.channel)) == (*every, channels)
    assert spectrum.arf.is_file()


def test_the_band_of_the_published_crab_fit(real):
    block = read_catalog(sorted(real.glob("hess_crab/pha_*.fits")), energy="0.66:30TeV")
    assert block.extra["channel_min"].values.tolist() == [39, 37, 37, 39]
    assert block.extra["channel_max"].values.tolist() == [68] * 4
    np.testing.assert_allclose(block.extra["e_max"].values, 28.18e9, rtol=1e-3)
