"""Small files that each have one trait of a mission's products. See tests/data/README.md."""

from pathlib import Path

import numpy as np
import pytest

import onoff_jax as oj
from onoff_jax import spectra

CASES = Path(__file__).parents[2] / "data" / "cases"
USUAL = (96, 320, 0.1)


def row(path, **options):
    block = oj.read_catalog(CASES / path, **options)
    return pytest.approx((*block.n_on, *block.n_off, *block.alpha))


def exposure(path):
    flux = spectra.AssumedModel("power_law(index=2)", "2:8keV")
    return oj.read_catalog(CASES / path, energy="2:8keV", flux=flux).exposure.item()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("time_sliced_response/on.pha", 137874),
        ("time_sliced_response/bracket.pha", 137874),
        ("time_sliced_response/brace.pha", 137874),
        ("no_tlmin/short.pha", 137302),
        ("rsp_matrix_extension/on.pha", 137874),
        ("unusable_channel_column/on.pha", 137874),
        ("first_edge/on.pha", 137874),
        ("split_matrix_with_arf/on.pha", 126590),
    ],
)
def test_exposure(path, expected):
    assert exposure(path) == pytest.approx(expected, rel=1e-4)
    assert row(path) == USUAL
    # A fit folds the same response in another way. E⁻² has 3/8 photons from 2 to 8 keV.
    source = spectra.read_source(CASES / path, energy="2:8keV")
    counts = spectra.simulate(source, spectra.power_law(1e4, 2), seed=1)[0].observations[0].n_on
    assert counts.sum() == pytest.approx(expected * 1e4 * 3 / 8, rel=2e-4)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("no_area", "the ARF of on.pha is missing"),
        ("other_detector", "48 channels .DETCHANS."),
        ("scaled_background", "background .* modelled"),
    ],
)
def test_refused(case, message):
    with pytest.raises(oj.InputError, match=message):
        exposure(f"{case}/on.pha")


def test_a_gratings_background_columns():
    path = CASES / "grating_background_columns/on.pha"
    assert row(path) == (96, 704, 1 / 9)
    known = spectra.read_source(path, known_background=True).observations[0]
    assert known.background.sum() == pytest.approx(704 / 9)


def test_dubious_channels_are_kept_unless_asked():
    assert row("dubious_channels/on.pha") == (14, 32, 0.1)
    assert row("dubious_channels/part.pha") == (40, 32, 0.1)
    assert oj.read_catalog(CASES / "dubious_channels/part.pha", drop_dubious=True).n_on == 22


def test_a_background_that_the_header_does_not_name(onoff, tmp_path):
    path = CASES / "no_backfile/on.pha"
    assert "with --background-file" in onoff("run", path, "-o", tmp_path / "a.h5").err
    assert onoff("run", path, "--background-file", "off.pha", "-o", tmp_path / "a.h5").status == 0
    results = oj.read_results(tmp_path / "a.h5")
    assert (*results.n_on, *results.n_off, *results.alpha) == USUAL
    with pytest.raises(oj.InputError, match=r"off\.pha may be one"):
        spectra.read_source(path, known_background=True)
    absent = spectra.read_source(path, known_background=True, background_file="none")
    assert not absent.observations[0].background.any()


def test_a_stale_path():
    assert row("stale_paths/out/on.pha") == USUAL


def test_a_run_outside_the_band(onoff, tmp_path):
    files = [CASES / "run_outside_band" / name for name in ("on.pha", "high.pha")]
    said = onoff("run", *files, "--energy", "2000:4000eV", "-o", tmp_path / "a.h5")
    assert said.status == 0
    assert said.err.count("warning:") == 1
    assert (
        "high.pha has no good channel wholly inside 2000:4000eV, only 5000 to 9000 eV" in said.err
    )
    table = oj.read_results(tmp_path / "a.h5").to_table()
    assert table["status"].tolist() == [0, oj.Status.BAD_SPECTRUM]
    assert "no good channel" in table["fault"][1]
    assert np.isnan(table["upper_limit"][1])

    for i, summing in enumerate((["--stack"], ["--group-by", "object"])):
        said = onoff("run", *files, "--energy", "2:4keV", *summing, "-o", tmp_path / f"{i}.h5")
        assert "warning: 1 of 2 spectra cannot be used" in said.err
        (total,) = oj.read_results(tmp_path / f"{i}.h5").to_table()
        assert tuple(total["n_on", "n_off", "alpha", "observations"]) == (24, 80, 0.1, 1)


def test_a_logarithmic_grid_from_zero():
    path = CASES / "table_with_log_zero/t.mod"
    model, table = spectra.table_model(path), spectra.read_table_model(path)
    energy = (table.edges[1:] + table.edges[:-1]) / 2
    none, one, ten = table.spectra
    expected = [none, (none + one) / 2, one, (one + ten) / 2, ten]
    np.testing.assert_allclose(model(energy, nh=[0, 0.5, 1, 10**0.5, 10]), expected, atol=1e-7)
    field, priors = spectra.mock_source(channels=8), {"nh": spectra.LogUniform(1, 10)}
    assert spectra.simulate(field, model * spectra.power_law(1, 2), priors)[0].truth["nh"] >= 1
