"""Table models as OGIP/92-009 lays them out."""

import itertools

import numpy as np
import pytest
from astropy.io import fits

from onoff_jax.errors import InputError
from onoff_jax.io.ogip import table_model
from onoff_jax.io.ogip.table_model import read_table_model, write_table_model
from tests.spectra.ogip_files import energies, table, write

EDGES, A, B = np.array([1.0, 2, 4, 8, 16]), [1.0, 2, 4], [10.0, 1000]
POINTS = list(itertools.product(A, B))
SHAPE = np.arange(1.0, 5)


def write_table(path, points=POINTS, names=("a", "nH (22)", "line"), b=B, bins=None, **keywords):
    """Its spectrum is (a + b) × SHAPE, and its additional one a × SHAPE."""
    parameters = {
        "NAME": ("12A", names),
        "METHOD": ("J", [0, 1, 0]),
        "NUMBVALS": ("J", [3, 2, 0]),
        "VALUE": ("3E", [A, [*b, 0], [0, 0, 0]]),
    }
    spectra = {
        "PARAMVAL": ("2E", points),
        "INTPSPEC": ("4E", [(a + b) * SHAPE for a, b in points]),
        "ADDSP001": ("4E", [a * SHAPE for a, _ in points]),
    }
    return write(
        path,
        table("PARAMETERS", parameters, NINTPARM=2, NADDPARM=1),
        table("ENERGIES", bins or energies(EDGES)),
        table("SPECTRA", spectra),
        **{"ADDMODEL": True, "REDSHIFT": False} | keywords,
    )


@pytest.mark.parametrize("points", [POINTS, POINTS[::-1]])
def test_the_grid_and_its_spectra_in_any_order(tmp_path, points):
    found = read_table_model(write_table(tmp_path / "t.fits", points))
    assert {name: list(axis) for name, axis in found.grid.items()} == {"a": A, "nH (22)": B}
    np.testing.assert_array_equal(found.edges, EDGES)
    np.testing.assert_array_equal(found.spectra, np.add.outer(A, B)[..., None] * SHAPE)
    np.testing.assert_array_equal(found.additional["line"][:, 1], np.outer(A, SHAPE))
    assert (found.logarithmic, found.additive, found.redshift) == (("nH (22)",), True, False)


@pytest.mark.parametrize("order", [[2, 0, 1], [0, 2, 1]])
@pytest.mark.parametrize("unset", [{}, {"METHOD": -1, "NUMBVALS": 3}])
def test_an_additional_parameter_in_any_position(tmp_path, order, unset):
    with fits.open(write_table(tmp_path / "t.fits")) as hdus:
        for name, value in unset.items():
            hdus[1].data[name][2] = value
        hdus[1].data = hdus[1].data[order]
        hdus.writeto(tmp_path / "moved.fits")
    found = read_table_model(tmp_path / "moved.fits")
    assert {name: list(axis) for name, axis in found.grid.items()} == {"a": A, "nH (22)": B}
    np.testing.assert_array_equal(found.additional["line"][:, 1], np.outer(A, SHAPE))


def test_the_keywords_of_a_multiplicative_table(tmp_path):
    keywords = {"ADDMODEL": False, "REDSHIFT": True, "ESCALE": True, "LOELIMIT": 0.0}
    found = read_table_model(write_table(tmp_path / "t.fits", **keywords))
    assert (found.additive, found.redshift, found.escale) == (False, True, True)
    assert found.outside == (0, 1)


def test_a_written_table_has_the_standards_layout(tmp_path):
    original, copy = write_table(tmp_path / "t.fits"), tmp_path / "copy.fits"
    write_table_model(copy, read_table_model(original))
    with fits.open(copy) as ours, fits.open(original) as theirs:
        for hdu in ours:
            assert (hdu.header["HDUCLASS"], hdu.header["HDUCLAS1"]) == ("OGIP", "XSPEC TABLE MODEL")
        assert [hdu.header["HDUVERS"] for hdu in ours] == ["1.2.0", *["1.0.0"] * 3]
        classes = [hdu.header["HDUCLAS2"] for hdu in ours[1:]]
        assert classes == ["PARAMETERS", "ENERGIES", "MODEL SPECTRA"]
        assert len(ours[0].header["MODLUNIT"]) <= 12
        assert " ".join(ours[1].columns.names) == (
            "NAME METHOD INITIAL DELTA MINIMUM BOTTOM TOP MAXIMUM NUMBVALS VALUE"
        )
        for one, other in zip(ours[1:], theirs[1:], strict=True):
            assert one.name == other.name
            for name in other.columns.names:
                rows = slice(2) if name == "VALUE" else slice(None)
                np.testing.assert_array_equal(one.data[name][rows], other.data[name][rows])
    with pytest.raises(InputError, match="exists"):
        write_table_model(copy, read_table_model(original))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"points": POINTS[1:]}, "not one spectrum for each point"),
        ({"points": [POINTS[1], *POINTS[1:]]}, "not one spectrum for each point"),
        ({"names": ["a", "a", "line"]}, "have one name"),
        ({"b": [-1, 1000]}, "is negative"),
        ({"HIELIMIT": 1.0}, "no flux density"),
        ({"NXFLTEXP": 3}, "several spectra at a grid point"),
        ({"bins": energies(EDGES) | {"ENERG_HI": ("E", EDGES[1:] - 0.5)}}, "without gaps"),
    ],
)
def test_bad_tables(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_table_model(write_table(tmp_path / "t.fits", **changes))


def test_other_files_and_tables_too_large(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="give an OGIP table model"):
        read_table_model(write(tmp_path / "empty.fits"))
    with pytest.raises(InputError, match="does not exist"):
        read_table_model(tmp_path / "gone.fits")
    monkeypatch.setattr(table_model, "MAX_VALUES", 47)
    with pytest.raises(InputError, match="more than 47 values"):
        read_table_model(write_table(tmp_path / "t.fits"))
