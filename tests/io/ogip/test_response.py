"""RMFs and ARFs in each layout of CAL/GEN/92-002."""

import numpy as np
import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.ogip import read_spectrum
from tests.spectra.ogip_files import matrix_extension, write_arf, write_pha, write_rmf

EDGES, BOUNDS = np.array([1.0, 2, 3, 5, 8]), np.arange(1.0, 8)
AREA = np.array([100.0, 200, 50, 25])
# Two runs of channels, none, one that ends at the last channel, and three.
MATRIX = np.array([[2, 2, 0, 4, 0, 0], [0] * 6, [0, 0, 0, 1, 3, 4], [1, 0, 2, 0, 0, 5]]).T / 8


def read_response(path, channels=slice(None)):
    spectrum = read_spectrum(path)
    used = np.zeros(len(spectrum.channel), bool)
    used[channels] = True
    return spectrum.instrument.response(used).product()


@pytest.fixture
def read(tmp_path):
    def make(*matrices, first=1, first_in_pha=None, arf="a.arf", channels=slice(None), **keywords):
        write_rmf(tmp_path / "r.rmf", BOUNDS, *matrices, first=first)
        first = first if first_in_pha is None else first_in_pha
        pha = write_pha(tmp_path / "s.pha", [1] * 6, [2] * 6, first=first, ANCRFILE=arf, **keywords)
        return read_response(pha, channels)

    write_arf(tmp_path / "a.arf", EDGES, AREA)
    return make


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("keywords", [{}, {"TLMIN4": None}])
def test_compressed_rows_of_any_length_and_first_channel(read, fixed, first, keywords):
    response = read(
        matrix_extension(MATRIX, EDGES, first=first, fixed=fixed, **keywords), first=first
    )
    np.testing.assert_array_equal(response.matrix.toarray(), MATRIX * AREA)
    np.testing.assert_array_equal(
        [response.energy_low, response.energy_high], [EDGES[:-1], EDGES[1:]]
    )


@pytest.mark.parametrize("first", [0, 1])
def test_the_first_channel_when_neither_end_of_the_matrix_is_used(read, first):
    inner = MATRIX * np.c_[[0, 1, 1, 1, 1, 0]]
    told = read(matrix_extension(inner, EDGES, first=first), first=1 - first)
    untold = read(matrix_extension(inner, EDGES, first=1, TLMIN4=None), first=first)
    for response in (told, untold):
        np.testing.assert_array_equal(response.matrix.toarray(), inner * AREA)


def test_a_spectrum_that_counts_from_0_and_a_response_from_1(read):
    response = read(matrix_extension(MATRIX, EDGES), first_in_pha=0)
    np.testing.assert_array_equal(response.matrix.toarray(), MATRIX * AREA)


def test_scalar_columns_where_every_row_has_one_run(read):
    diagonal = np.eye(6, 4)
    response = read(matrix_extension(diagonal, EDGES, fixed=True))
    np.testing.assert_array_equal(response.matrix.toarray(), diagonal * AREA)


@pytest.mark.parametrize("marks", [{"name": "SPECRESP MATRIX"}, {"HDUCLAS3": "FULL"}, {}])
def test_an_area_that_is_folded_in_counts_once(read, marks):
    full = matrix_extension(MATRIX * AREA, EDGES, **marks)
    np.testing.assert_array_equal(read(full, arf="NONE").matrix.toarray(), MATRIX * AREA)
    with pytest.raises(InputError, match=r"Both .*r.rmf and .*a.arf hold the effective area"):
        read(full)


def test_several_matrix_extensions_add_up(read):
    parts = matrix_extension(MATRIX[:, :2], EDGES[:3]), matrix_extension(MATRIX[:, 2:], EDGES[2:])
    np.testing.assert_array_equal(read(*parts).matrix.toarray(), MATRIX * AREA)


def timed(scale, start, stop):
    return matrix_extension(scale * MATRIX * AREA, EDGES, TSTART=start, TSTOP=stop)


@pytest.mark.parametrize(("start", "stop", "scale"), [(2, 8, 1), (10, 20, 2), (7.5, 17.5, 1.75)])
def test_matrices_for_different_times_are_averaged_over_the_spectrums(read, start, stop, scale):
    parts = timed(1, 0, 10), timed(2, 10, 20), timed(4, 20, 30)
    response = read(*parts, arf="NONE", TSTART=start, TSTOP=stop)
    flat = np.diff(EDGES).sum() / (response.energy_high - response.energy_low).sum()
    total = response.matrix.toarray().reshape(6, round(1 / flat), 4).sum(axis=1)
    np.testing.assert_allclose(total, scale * MATRIX * AREA)


@pytest.mark.parametrize("times", [{}, {"TSTART": 50, "TSTOP": 60}])
def test_times_that_choose_no_matrix(read, times):
    with pytest.raises(InputError, match="matrices for different times"):
        read(timed(1, 0, 10.01), timed(9, 10, 20), arf="NONE", **times)


@pytest.mark.parametrize("edges", [EDGES, 1.01 * EDGES])
@pytest.mark.parametrize(("matrix", "arf"), [(0.7 * MATRIX, "a.arf"), (MATRIX * AREA, "NONE")])
def test_whole_responses_without_times_do_not_add_up(read, matrix, arf, edges):
    with pytest.raises(InputError, match="each hold a whole response"):
        read(matrix_extension(matrix, EDGES), matrix_extension(0.9 * matrix, edges), arf=arf)


@pytest.mark.parametrize("marks", [{"name": "SPECRESP MATRIX"}, {"HDUCLAS3": "FULL"}])
def test_a_label_is_no_area(read, marks, tmp_path):
    with pytest.raises(InputError, match="holds no effective area"):
        read(matrix_extension(MATRIX, EDGES, **marks), arf="NONE")
    response = read(matrix_extension(MATRIX, EDGES, **marks))
    np.testing.assert_array_equal(response.matrix.toarray(), MATRIX * AREA)
    write_arf(tmp_path / "a.arf", EDGES, np.ones(4))
    with pytest.raises(InputError, match=r"Neither .* holds an effective area"):
        read(matrix_extension(MATRIX, EDGES, **marks))


def test_a_small_detectors_area(read):
    response = read(matrix_extension(MATRIX / 64, EDGES, HDUCLAS3="FULL"), arf="NONE")
    np.testing.assert_array_equal(response.matrix.toarray(), MATRIX / 64)


@pytest.mark.parametrize("flaw", ["matrix", "area", "negative", "edge"])
def test_a_flaw_matters_only_where_it_is_used(read, tmp_path, flaw):
    """The third bin of true energy reaches only the last three channels."""
    spoilt = np.array([1, 1, np.nan, 1])
    part = matrix_extension(np.where(MATRIX > 0, MATRIX * spoilt ** (flaw == "matrix"), 0), EDGES)
    write_arf(
        tmp_path / "a.arf",
        EDGES,
        AREA * spoilt ** (flaw == "area") - [0, 0, 999 * (flaw == "negative"), 0],
    )
    part.data["ENERG_HI"][2] *= 1.2 ** (flaw == "edge")
    response = read(part, channels=slice(3))
    np.testing.assert_array_equal(response.matrix.sum(axis=1), (MATRIX @ AREA)[:3])
    with pytest.raises(InputError, match="channels that are used"):
        read(part)


@pytest.mark.parametrize("seed", range(10))
def test_any_matrix_comes_back_as_it_was_written(read, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(1, 9, MATRIX.shape) / 64 * (rng.random(MATRIX.shape) < 0.6)
    first, in_pha, fixed = rng.integers(2, size=3).tolist()
    part = matrix_extension(matrix, EDGES, first=first, fixed=fixed)
    response = read(part, first=first, first_in_pha=in_pha)
    np.testing.assert_array_equal(response.matrix.toarray(), matrix * AREA)


def test_other_units(read, tmp_path):
    write_arf(tmp_path / "a.arf", EDGES, AREA / 1e4, unit="m2")
    response = read(matrix_extension(MATRIX, EDGES * 1000, unit="eV"))
    np.testing.assert_allclose(response.matrix.toarray(), MATRIX * AREA, rtol=1e-6)
    np.testing.assert_allclose(response.energy_high, EDGES[1:])


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ({}, {"RESPFILE": "gone.rmf"}, r"gone.rmf, which s.pha names, is missing"),
        ({}, {"arf": "gone.arf"}, r"gone.arf, which s.pha names, is missing"),
        ({}, {"RESPFILE": "NONE"}, "names no response"),
        ({}, {"arf": "NONE"}, "holds no effective area"),
        ({}, {"RESPFILE": "a.arf"}, "has no RSP_MATRIX"),
        ({}, {"arf": "r.rmf"}, "has no SPECRESP"),
        ({"edges": EDGES * 1.1}, {}, "different energy bins"),
        ({"edges": -EDGES}, {}, "negative or NaN"),
        ({"DETCHANS": 16}, {}, "16 channels .DETCHANS."),
        ({"TLMIN4": 0}, {}, "counted from 0; check the TLMIN"),
        ({"matrix": MATRIX * [np.nan, 1, 1, 1]}, {}, "holds NaN"),
    ],
)
def test_bad_responses(read, matrix, options, message):
    with pytest.raises(InputError, match=message):
        read(matrix_extension(**{"matrix": MATRIX, "edges": EDGES} | matrix), **options)


def test_a_cut_file(read, tmp_path):
    read(matrix_extension(MATRIX, EDGES))
    rmf = tmp_path / "r.rmf"
    rmf.write_bytes(rmf.read_bytes()[:5800])
    with pytest.raises(InputError, match=r"r.rmf is cut short"):
        read_response(tmp_path / "s.pha")


def test_the_missing_response_of_a_real_spectrum_is_named(real):
    with pytest.raises(InputError, match=r"MOS1_PWN\.rmf.* is missing"):
        read_response(real / "xmm_mos1/MOS1_PWN.grp")
