"""`onoff fit`, and the fluxes of `onoff run`, from end to end."""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from onoff_jax import read_results, spectra
from onoff_jax.spectra import job
from tests.spectra.ogip_files import write_sample

MODELS = """
[models]
plain = "power_law()"

[models.steep]
model = "power_law()"
priors.index = { uniform = [2.5, 4] }

[priors]
amplitude = { log_uniform = [1e-7, 1e-4] }
index = { normal = [1.95, 0.15] }
"""
CONFIG = 'spectra = "s*.pha"\n' + MODELS


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    (folder / "fit.toml").write_text(CONFIG)
    return folder, write_sample(folder, spectra.power_law(1e-5, 2), {}, size=3)


@pytest.fixture(autouse=True)
def folder(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample[0], tmp_path / "sample"))


@pytest.fixture(scope="module")
def expected(sample):
    """The same fit through the library, without files."""
    sources = [spectra.Source(one.observations, f"s{i}.pha") for i, one in enumerate(sample[1])]
    models = {
        "plain": spectra.power_law(),
        "steep": (spectra.power_law(), {"index": spectra.Uniform(2.5, 4)}),
    }
    priors = {"amplitude": spectra.LogUniform(1e-7, 1e-4), "index": spectra.Normal(1.95, 0.15)}
    return spectra.fit(sources, models, priors)


def assert_same(path, expected):
    found = spectra.read_fits(path)
    assert list(found.names) == list(expected.names)
    # The files' responses are in single precision.
    np.testing.assert_allclose(found.log_z, expected.log_z, atol=1e-3)
    np.testing.assert_allclose(
        found.samples("plain")["index"], expected.samples("plain")["index"], 0.1
    )


def test_a_fit_is_written_reported_and_exported(onoff, expected):
    done = onoff("fit", "fit.toml", "-o", "fits.h5")
    assert (done.status, done.err) == (0, "")
    assert "Best model for 3 sources: plain" in done.out
    assert_same("fits.h5", expected)
    assert done.out.endswith(onoff("fit", "fits.h5").out)
    assert onoff("export", "fits.h5", "fits.csv").status == 0
    rows = list(csv.DictReader(Path("fits.csv").read_text().splitlines()))
    assert [row["best_model"] for row in rows] == ["plain"] * 3
    assert "exists" in onoff("fit", "fit.toml", "-o", "fits.h5").err


def test_shards_merge_into_the_whole_even_if_one_is_empty(onoff, expected):
    for i in range(4):
        done = onoff("fit", "fit.toml", "-o", f"{i}.h5", "--shard", f"{i}/4")
        assert f"only shard {i}/4" in done.out, done.err
    assert "Shard 1/4 is missing" in onoff("merge", "0.h5", "2.h5", "3.h5", "-o", "all.h5").err
    assert onoff("merge", "3.h5", "1.h5", "0.h5", "2.h5", "-o", "all.h5").status == 0
    assert_same("all.h5", expected)
    assert "Best model for 3 sources: plain" in onoff("fit", "all.h5").out


def test_an_interrupted_run_resumes(onoff, expected, monkeypatch):
    fit_part, fitted = job._fit_part, []

    def interrupted_once(fitter, part):
        fitted.append(part.first)
        if fitted == [0, 1, 2]:
            raise KeyboardInterrupt
        return fit_part(fitter, part)

    monkeypatch.setattr(job, "_fit_part", interrupted_once)
    command = "fit", "fit.toml", "-o", "fits.h5", "--part-rows", 1
    assert onoff(*command).status != 0
    assert not Path("fits.h5").exists()
    assert "Resumed: 2 of the rows" in onoff(*command).out
    assert fitted == [0, 1, 2, 2]
    assert_same("fits.h5", expected)


def test_sources_with_their_own_spectra_bands_and_priors(monkeypatch, tmp_path):
    Path("z.csv").write_text("# from photometry\nz,density\n1,0\n2,1\n3,0\n")
    sources = """
        [[sources]]
        name = "Boötes"
        spectra = ["s0.pha", "s2.pha"]
        energy = "2:8keV"
        background = "known"
        priors.index = { tabulated = "z.csv" }
    """
    Path("fit.toml").write_text(MODELS + sources, "utf-8")
    monkeypatch.chdir(tmp_path)
    source = spectra.read_config("sample/fit.toml").source("Boötes")
    assert [o.path.name for o in source.observations] == ["s0.pha", "s2.pha"]
    assert all(o.n_off is None and 2 < o.e_min[0] < 2.2 for o in source.observations)
    assert source.priors["index"].quantile(0.125) == pytest.approx(1.5, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[models]", "[models", "not valid TOML"),
        pytest.param("[models]", f"seed = {'9' * 5000}\n[models]", "not valid TOML", id="digits"),
        pytest.param("[priors]", f"[priors]\nz = {'9' * 400}", "prior of z", id="huge prior"),
        pytest.param(
            "[models]", f"[models]\nm = 'constant({'9' * 400})'", "Cannot read", id="huge"
        ),
        ("[models]", "livepoints = 9\n[models]", "unknown key livepoints"),
        ("[models]", 'seed = "one"\n[models]', "seed is 'one'"),
        ("[models]", 'energy = "20:30keV"\n[models]', "no good channel"),
        ("[models]", 'background = "none"\n[models]', '"measured" or "known"'),
        ('spectra = "s*.pha"', "", "has no source"),
        ('"s*.pha"', '"t*.pha"', "No file matches"),
        ('"s*.pha"', '["s*.pha", "s1.pha"]', "s1.pha is given twice"),
        ("index = { normal", "indx = { normal", "index has no prior"),
        ("priors.index", "priors.n_h", "steep has no parameter n_h"),
        ("[1.95, 0.15]", "[1.95]", "Cannot read the prior of index"),
        ("normal = [1.95, 0.15]", 'tabulated = "gone.txt"', "gone.txt does not exist"),
        ("normal = [1.95, 0.15]", 'tabulated = "fit.toml"', "two numbers a line"),
        ("[1e-7, 1e-4]", "[-7, -4]", "not logarithms"),
        ("power_law()", "power_law(", "Cannot read the model"),
        ("power_law()", "power_law(slope=2)", "slope"),
        ("power_law()", "power_law(unit=5)", "unit"),
        ("power_law()", "power_law(index=1e999)", "index is inf"),
        ("power_law()", "absorption(1e22)", "no component that emits"),
        ("power_law()", "power_law() * black_body(1, 1)", "multiply a spectrum only by a factor"),
        ("power_law()", "absorption(1e22) + power_law()", "cannot be added"),
        ("power_law()", "table_model('gone.fits')", "gone.fits does not exist"),
        ("power_law()", "open('ran', 'w')", "cannot hold open"),
        ("power_law()", "power_law(index=open('ran', 'w').write('2'))", "cannot hold open"),
    ],
)
def test_a_bad_file_gets_one_sentence_and_is_never_run(onoff, old, new, message):
    Path("fit.toml").write_text(CONFIG.replace(old, new))
    before = set(Path().iterdir())
    done = onoff("fit", "fit.toml", "-o", "fits.h5")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert set(Path().iterdir()) == before


def test_missing_files_and_a_missing_output(onoff):
    assert "-o RESULT.h5" in onoff("fit", "fit.toml").err
    assert "gone.toml does not exist" in onoff("fit", "gone.toml", "-o", "fits.h5").err
    assert "no file gone.h5" in onoff("fit", "gone.h5").err
    Path("r.rmf").unlink()
    assert "r.rmf, which s0.pha names, is missing" in onoff("fit", "fit.toml", "-o", "fits.h5").err


def test_a_bad_spectrum_is_one_bad_row(onoff, expected):
    Path("s1.bkg").unlink()
    done = onoff("fit", "fit.toml", "-o", "fits.h5")
    assert done.status == 0
    assert "s1.bkg, which s1.pha names, is missing" in done.err
    table = read_results("fits.h5").to_table()
    assert table["status"].tolist() == [0, 8, 0]
    assert "is missing" in table["fault"][1]
    np.testing.assert_allclose(
        table["plain.log_z"], expected.log_z[:, 0] + [0, np.nan, 0], atol=1e-3
    )


def test_a_sample_with_no_converged_fit_fails(onoff):
    Path("fit.toml").write_text("max_iterations = 1\n" + CONFIG)
    done = onoff("fit", "fit.toml", "-o", "fits.h5")
    assert (done.status, Path("fits.h5").exists()) == (1, False)
    assert "did not converge" in done.err


def test_without_the_extra_fits_say_what_to_install_and_fluxes_work(onoff, monkeypatch):
    monkeypatch.setitem(sys.modules, "blackjax", None)
    assert "spectra extra" in onoff("fit", "fit.toml", "-o", "fits.h5").err
    flux = "--flux", "power_law(index=2)", "--energy", "1:5keV"
    assert onoff("run", "s0.pha", "-o", "flux.h5", *flux).status == 0


def test_the_small_batch_imports_without_the_optional_packages(python):
    hide = "import sys; sys.modules.update(astropy=None, blackjax=None, ultranest=None)"
    use = "from benchmarks.spectra import simulated; print(len(simulated(2, 0.0, 1)))"
    assert (
        python("-c", f"{hide}; {use}", PYTHONPATH=str(Path(__file__).parents[2] / "scripts")) == "2"
    )


@pytest.mark.parametrize(
    ("options", "flux", "unit"),
    [([], 1 / 2 - 1 / 10, "cm2 s"), (["--energy-flux"], 1.602177e-9 * np.log(5), "cm2 s / erg")],
)
def test_run_gives_fluxes(onoff, sample, options, flux, unit):
    given = "--flux", "power_law(index=2)", "--energy", "1:5keV", "--flux-band", "2:10keV"
    assert onoff("run", "s0.pha", "-o", "flux.h5", *given, *options).status == 0
    table, (o,) = read_results("flux.h5").to_table(), sample[1][0].observations
    counts = 1e5 * o.response.matrix @ (1 / o.response.energy_low - 1 / o.response.energy_high)
    exposure = counts[(o.e_min >= 1) & (o.e_max <= 5)].sum() / flux
    assert (table["exposure"][0], table["exposure"].unit) == (pytest.approx(exposure, 1e-4), unit)
    assert table["upper_limit_flux"][0] / table["upper_limit"][0] * exposure == pytest.approx(
        1, 1e-4
    )
    assert table["mode_flux"][0] / flux / 1e-5 == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--flux", "power_law()", "--energy", "1:5keV"], "give index a value"),
        (["--flux", "absorption(1e22)", "--energy", "1:5keV"], "no component that emits"),
        (["--flux", "power_law(index=2)"], "a band from"),
        (["--flux", "power_law(index=2)", "--energy", "1keV:"], "both ends"),
    ],
)
def test_bad_flux_options(onoff, options, message):
    assert message in onoff("run", "s0.pha", "-o", "flux.h5", *options).err


def test_a_mock_source_needs_channels():
    with pytest.raises(ValueError, match="give channels"):
        spectra.mock_source(channels=-1)
