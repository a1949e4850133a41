"""Published tables and spectra, against sums that were taken from them with astropy."""

import numpy as np
import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.catalog import read_catalog
from onoff_jax.io.ogip import read_spectrum
from onoff_jax.spectra import read_source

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
    block = read_catalog(real / file, drop_dubious=True)
    assert (*block.n_on, *block.n_off) == good
    assert block.alpha == pytest.approx([alpha], rel=1e-8)
    assert len(read_catalog(real / file, per_group=True, drop_dubious=True)) == groups
    spectrum = read_spectrum(real / file)
    assert (spectrum.n_on.sum(), spectrum.n_off.sum(), len(spectrum.channel)) == (*every, channels)


XMM_PN = {"background_file": "PN_PWN_bkg.fits", "rmf": "PN_PWN.rmf", "arf": "PN_PWN.arf"}


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ("xmm_mos1/MOS1*", {}, (823, 398, 0.96152581)),
        ("xmm_pn/PN*", XMM_PN, (2001, 1327, 1.031272)),
        ("chandra_acis/*", {}, (389, 77, 0.04147403)),
        ("chandra_acis/*", {"energy": "0.5:7keV"}, (380, 45, 0.04147403)),
        ("hess_pks_flare/pha_obs*.fits", {"stack": True}, (7906, 2089, 1 / 12)),
    ],
)
def test_missions_as_they_come(real, files, options, expected):
    block = read_catalog(real / files, **options)
    assert (*block.n_on, *block.n_off, *block.alpha) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("files", "options"), [("xmm_pn/PN*", XMM_PN), ("chandra_acis/*", {})])
def test_responses_against_a_plain_reading(real, files, options):
    """A flat spectrum's counts are Σ area × width × the sum of the matrix's row."""
    from astropy.io import fits

    rmf, arf = (fits.getdata(*real.glob(f"{files}{kind}*"), 1) for kind in ("rmf", "arf"))
    width = rmf["ENERG_HI"].astype(float) - rmf["ENERG_LO"]
    expected = arf["SPECRESP"] * width @ [row.sum(dtype=float) for row in rmf["MATRIX"]]
    response = read_source(real / files, **options).observations[0].response
    found = response.matrix @ (response.energy_high - response.energy_low)
    assert found.sum() == pytest.approx(expected, rel=1e-9)


def test_the_object_may_stand_in_the_primary_header(real):
    assert (
        read_catalog(real / "xmm_mos1/MOS1_PWN.grp", group_by="object").name == b"IGR J18490-0000"
    )


def test_the_band_of_the_published_crab_fit(real):
    block = read_catalog(sorted(real.glob("hess_crab/pha_*.fits")), energy="0.66:30TeV")
    assert block.extra["channel_min"].values.tolist() == [39, 37, 37, 39]
    assert block.extra["channel_max"].values.tolist() == [68] * 4
    np.testing.assert_allclose(block.extra["e_max"].values, 28.18e9, rtol=1e-3)
