"""OGIP spectra, on small files made here."""

import gzip

import numpy as np
import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog

fits = pytest.importorskip("astropy.io.fits")
Table = pytest.importorskip("astropy.table").Table

ON, OFF = [1, 2, 4, 8, 16, 32], [10, 20, 40, 80, 160, 320]


def spectrum(defaults, changes):
    """Lists become columns, None removes an entry, and the rest become keywords."""
    entries = {"CHANNEL": [1, 2, 3, 4, 5, 6], "EXPOSURE": 100.0, "POISSERR": True}
    entries = {k: v for k, v in (entries | defaults | changes).items() if v is not None}
    columns = {name: value for name, value in entries.items() if isinstance(value, list)}
    hdu = fits.BinTableHDU(Table(columns), name="SPECTRUM")
    hdu.header.update({name: value for name, value in entries.items() if name not in columns})
    return hdu


@pytest.fixture
def pha(tmp_path):
    def write(on=None, off=None, *, one_file=False, first_in_rmf=1):
        links = {"BACKFILE": "off.pha", "RESPFILE": "r.rmf", "ANCRFILE": "none"}
        source = spectrum({"COUNTS": ON, "BACKSCAL": 1, "HDUCLAS2": "TOTAL"} | links, on or {})
        back = spectrum({"COUNTS": OFF, "BACKSCAL": 4, "HDUCLAS2": "BKG"}, off or {})
        edges = np.float32([100, 300, 700, 1100, 2000, 4000, 8000])
        bounds = {"CHANNEL": np.arange(6) + first_in_rmf, "E_MIN": edges[:-1], "E_MAX": edges[1:]}
        rmf = fits.BinTableHDU(Table(bounds, units={"E_MIN": "eV", "E_MAX": "eV"}), name="EBOUNDS")
        rmf.writeto(tmp_path / "r.rmf")
        if not one_file:
            back.writeto(tmp_path / "off.pha")
        fits.HDUList([fits.PrimaryHDU(), source] + [back] * one_file).writeto(tmp_path / "on.pha")
        return tmp_path / "on.pha"

    return write


def row(path, **options):
    block = read_catalog(path, **options)
    return (*block.n_on, *block.n_off, *block.alpha)


def test_alpha_is_the_ratio_of_all_three_factors(pha):
    path = pha({"AREASCAL": [0.5] * 6}, {"EXPOSURE": 300, "AREASCAL": 2})
    assert row(path) == pytest.approx((63, 630, 50 / 2400))
    catalog = open_catalog([path], ReadOptions(exposure="exposure"))
    assert (catalog.exposure_unit, *next(catalog.blocks()).exposure) == ("s", 100)
    assert catalog.files == (str(path), str(path.with_name("off.pha")))


def test_alpha_that_varies_by_channel(pha):
    path = pha(off={"BACKSCAL": [2, 2, 2, 10, 10, 10]})
    background, variance = 70 / 2 + 560 / 10, 70 / 4 + 560 / 100
    assert row(path) == pytest.approx((63, background**2 / variance, variance / background))


def test_channels_flagged_in_either_file_are_left_out(pha):
    path = pha(
        {"QUALITY": [1, 0, 2, 0, 0, -1], "BACKSCAL": [0] + [1] * 5}, {"QUALITY": [0] * 4 + [5, 0]}
    )
    assert row(path) == (14, 140, 0.25)
    assert row(path, drop_dubious=True) == (10, 100, 0.25)


@pytest.mark.parametrize(
    ("on", "off"),
    [
        ({"COUNTS": [np.nan, *ON[1:]]}, {}),
        ({}, {"COUNTS": [-1, *OFF[1:]]}),
        ({}, {"COUNTS": [0.5, *OFF[1:]]}),
        ({"AREASCAL": [0, 1, 1, 1, 1, 1]}, {}),
        ({}, {"BACKSCAL": [np.nan, 4, 4, 4, 4, 4]}),
        ({}, {"CHANNEL": [2, 3, 4, 5, 6], "COUNTS": OFF[1:], "DETCHANS": 6, "TLMIN1": 1}),
    ],
)
def test_a_flaw_matters_only_in_a_channel_that_is_used(pha, on, off):
    path = pha(on, off)
    assert row(path, energy="0.3keV:") == (62, 620, 0.25)
    with pytest.raises(InputError, match="In channel 1 of"):
        row(path)


def test_a_channel_without_exposure_or_counts_is_left_out(pha):
    on = {"COUNTS": [0, *ON[1:]], "BACKSCAL": [0, 1, 1, 1, 1, 1]}
    assert row(pha(on, {"COUNTS": [0, *OFF[1:]]})) == (62, 620, 0.25)


@pytest.mark.parametrize(("first", "channels"), [(0, [1, 2, 3]), (1, [2, 3, 4])])
def test_some_of_the_detectors_channels(pha, first, channels):
    path = pha({"CHANNEL": channels, "COUNTS": ON[1:4], "DETCHANS": 6, "TLMIN1": first})
    assert row(path) == row(path, energy="0.3:2keV") == (14, 140, 0.25)


def test_a_systematic_error_does_not_change_the_counts(pha):
    assert row(pha({"SYS_ERR": [0.05] * 6}, {"SYS_ERR": 0.1})) == (63, 630, 0.25)


def test_cells_of_one_value_are_no_type_two_file(pha):
    assert row(pha({"COUNTS": [[n] for n in ON]})) == (63, 630, 0.25)


def test_groups(pha):
    path = pha({"GROUPING": [1, -1, -1, 1, 1, -1], "QUALITY": [0, 5, 0, 1, 0, 0]})
    block = read_catalog(path, per_group=True)
    assert (block.n_on.tolist(), block.n_off.tolist()) == ([5, 48], [50, 480])
    assert block.extra["channel_min"].values.tolist() == [1, 5]
    assert block.extra["channel_max"].values.tolist() == [3, 6]


def test_ungrouped_channels_are_a_group_each(pha):
    assert read_catalog(pha({"GROUPING": 0}), per_group=True).n_on.tolist() == ON


@pytest.mark.parametrize(
    ("band", "n_on"),
    [
        ({"channels": "2:4"}, 14),
        ({"channels": "5:"}, 48),
        ({"energy": "0.3:2keV"}, 14),
        ({"energy": "0.31:2.1 keV"}, 12),
        ({"energy": "700eV:4e-6GeV"}, 28),
        ({"energy": "2keV:"}, 48),
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_bands_whichever_channel_the_other_files_start_at(pha, band, n_on, first):
    path = pha(off={"CHANNEL": list(range(first, first + 6))}, first_in_rmf=first)
    assert row(path, **band) == (n_on, 10 * n_on, 0.25)


@pytest.mark.parametrize("backfile", ["on.pha", "on.pha[2]", "on.pha+2", "NONE", None])
def test_background_in_the_same_file(pha, backfile):
    assert row(pha({"BACKFILE": backfile}, one_file=True)) == (63, 630, 0.25)


def test_gzip_without_renamed_links(pha, tmp_path):
    pha()
    for path in list(tmp_path.iterdir()):
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert row(tmp_path / "on.pha.gz", energy="0.3:2keV") == (14, 140, 0.25)


def test_poisson_errors_written_out(pha):
    errors = [1 + np.sqrt(n + 0.75) for n in OFF]
    assert row(pha(off={"POISSERR": False, "STAT_ERR": errors})) == (63, 630, 0.25)


@pytest.mark.parametrize(
    ("on", "off", "options", "message"),
    [
        ({"COUNTS": None, "RATE": ON}, {}, {}, "spectrum .* holds rates"),
        ({}, {"COUNTS": None, "RATE": OFF}, {}, "background .* holds rates"),
        ({"COUNTS": ["a"] * 6}, {}, {}, "no number for COUNTS"),
        ({"HDUCLAS2": "NET"}, {}, {}, "net counts"),
        ({}, {"COUNTS": [0.5] * 6}, {}, "modelled"),
        ({}, {"POISSERR": False, "STAT_ERR": [0.1] * 6}, {}, "not Poisson.*modelled"),
        ({"CORRFILE": "c.pha", "CORRSCAL": 1}, {}, {}, "CORRFILE"),
        ({"BACKFILE": "none"}, {}, {}, "has no background"),
        ({"BACKFILE": "on.pha"}, {}, {}, "has no background"),
        ({"BACKFILE": "gone.pha"}, {}, {}, "gone.pha.* is missing"),
        ({}, {"BACKSCAL": None}, {}, "no number for BACKSCAL"),
        ({}, {"EXPOSURE": 0}, {}, "not positive"),
        ({}, {"CHANNEL": [1, 2], "COUNTS": [1, 1]}, {}, "DETCHANS"),
        ({"CHANNEL": [1, 2, 3], "COUNTS": [1, 1, 1]}, {}, {}, "same binning"),
        ({"RESPFILE": "gone.rmf"}, {}, {"energy": "1:2keV"}, "gone.rmf is missing"),
        ({}, {}, {"energy": "1:2"}, "with a unit"),
        ({}, {}, {"energy": "1:2m"}, "Cannot convert"),
        ({}, {}, {"energy": "1:2TeV"}, "no good channel"),
        ({}, {}, {"channels": "4:2"}, "FIRST:LAST"),
    ],
)
def test_refused_with_the_reason(pha, on, off, options, message):
    with pytest.raises(InputError, match=message):
        read_catalog(pha(on, off), **options)
