"""Naming a spectrum's files, lists, type II files, and bad spectra among good ones."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import onoff_jax as oj
from onoff_jax import spectra
from onoff_jax.io.ogip import read_spectrum
from tests.spectra.ogip_files import (
    energies,
    matrix_extension,
    table,
    write,
    write_arf,
    write_pha,
    write_rmf,
)

EDGES = np.array([1.0, 2, 4])
FLUX = spectra.AssumedModel("power_law(index=2)", "1:4keV")
NUMBERS = (1, 2, 12)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Spectra that name no file. Spectrum i has 2i counts, 20i off counts and 10i cm²."""
    monkeypatch.chdir(tmp_path)
    write_rmf("r.rmf", EDGES, matrix_extension(np.eye(2), EDGES))
    for i in NUMBERS:
        write_pha(Path(f"src{i}.pha"), [i, i], [10 * i] * 2, BACKFILE=None, RESPFILE=None)
        Path(f"src{i}.bkg").rename(f"bkg{i}.pha")
        write_arf(f"src{i}.arf", EDGES, np.full(2, 10 * i))


def check(block, numbers=NUMBERS):
    i = np.array(numbers)
    np.testing.assert_allclose(
        [block.n_on, block.n_off, block.exposure], [2 * i, 20 * i, 1e6 * i], 1e-4
    )


NAMED = {"background_file": "bkg*.pha", "rmf": "r.rmf", "arf": "{stem}.arf", "flux": FLUX}


def test_patterns_pair_files_by_their_names_not_their_order():
    check(oj.read_catalog(["src12.pha", "src1.pha", "src2.pha"], **NAMED), [12, 1, 2])
    check(oj.read_catalog("src2.pha", **NAMED | {"rmf": "*.rmf", "arf": "*.arf"}), [2])


def test_a_file_for_each_spectrum():
    named = NAMED | {"background_file": [Path("bkg2.pha"), "bkg1.pha"]}
    check(oj.read_catalog(["src2.pha", "src1.pha"], **named), [2, 1])
    with pytest.raises(oj.InputError, match="one for each of 3"):
        oj.read_catalog("src*.pha", **named)


def test_an_input_pattern_that_matches_everything_takes_the_spectra():
    block = oj.read_catalog("*", **NAMED)
    assert block.name.tolist() == [b"src1.pha", b"src12.pha", b"src2.pha"]
    check(block, [1, 12, 2])


@pytest.mark.parametrize("name", ["src12.pha", "obs1_src12.pha"])
def test_a_missing_background_is_not_replaced_by_anothers(name):
    Path("bkg12.pha").unlink()
    Path("src12.pha").rename(name)
    with pytest.warns(oj.BadRowsWarning, match="matches no files"):
        block = oj.read_catalog(["src1.pha", name], background_file="bkg*.pha")
    np.testing.assert_array_equal(block.n_off, [20, np.nan])


@pytest.mark.parametrize("background", ["*/off.pha", "off.pha"])
def test_a_folder_for_each_spectrum(background):
    for i in NUMBERS:
        Path(f"obs{i}").mkdir()
        shutil.copy(f"src{i}.pha", f"obs{i}/on.pha")
        shutil.copy(f"bkg{i}.pha", f"obs{i}/off.pha")
    block = oj.read_catalog("obs*/on.pha", background_file=background)
    assert block.n_off.tolist() == [20, 240, 40]


def test_a_pattern_that_the_shell_expanded_is_refused(onoff):
    sources, backgrounds = ["src1.pha", "src2.pha"], ["--background-file", "bkg1.pha", "bkg2.pha"]
    for words in (sources + backgrounds, backgrounds + sources):
        assert "put a pattern in quotes" in onoff("run", *words, "-o", "a.h5").err


@pytest.mark.parametrize("delimiter", ",; \t")
@pytest.mark.parametrize(
    ("header", "options"),
    [("spectrum,background_file,arf", {}), ("PHA,b,a", {"background_file": "b", "arf": "a"})],
)
def test_a_list(delimiter, header, options, tmp_path, monkeypatch):
    rows = [f"src{i}.pha,bkg{i}.pha,src{i}.arf,s{i % 2},0{i}" for i in NUMBERS]
    Path("list.csv").write_text("\n".join([f"{header},name,id", *rows]).replace(",", delimiter))
    monkeypatch.chdir(tmp_path.parent)
    options = options | {"rmf": "r.rmf", "flux": FLUX}
    block = oj.read_catalog(tmp_path / "list.csv", **options)
    check(block)
    assert block.name.tolist() == [b"s1", b"s0", b"s0"]
    assert block.extra["id"].values.tolist() == [b"01", b"02", b"012"]
    check(oj.read_catalog(tmp_path / "list.csv", group_by="name", **options), [1, 14])


@pytest.mark.parametrize("content", [b"", b"SIMPLE  = T", b"<html>Not found</html>", None])
def test_a_spectrum_that_cannot_be_read_is_a_bad_row(content):
    if content is None:
        Path("bkg2.pha").write_bytes(Path("bkg2.pha").read_bytes()[:4000])
    else:
        Path("src2.pha").write_bytes(content)
    with pytest.warns(oj.BadRowsWarning, match=r"1 of 3 rows is bad.*2\.pha"):
        oj.run_catalog("src*.pha", "a.h5", **NAMED)
    assert oj.read_results("a.h5").status.tolist() == [0, 0, 8]
    with pytest.warns(oj.BadRowsWarning, match="the sums are without them"):
        check(oj.read_catalog("src*.pha", stack=True, **NAMED), [13])


def test_a_mistyped_input_is_refused_but_a_lists_missing_file_is_a_bad_row():
    with pytest.raises(oj.InputError, match=r"src3\.pha does not exist"):
        oj.read_catalog(["src1.pha", "src3.pha"], **NAMED)
    Path("list.csv").write_text("spectrum\nsrc1.pha\nsrc3.pha\n")
    with pytest.warns(oj.BadRowsWarning, match=r"src3\.pha does not exist"):
        np.testing.assert_array_equal(oj.read_catalog("list.csv", **NAMED).n_on, [2, np.nan])


def test_a_spectrum_counts_once_however_it_is_named():
    with pytest.raises(oj.InputError, match="given twice"):
        oj.read_catalog(["src1.pha", "src1.pha[SPECTRUM]"], **NAMED)


def test_a_named_file_is_never_overwritten():
    for name in ("bkg1.pha", "r.rmf", "src1.arf"):
        with pytest.raises(oj.InputError, match="is an input"):
            oj.run_catalog("src1.pha", name, overwrite=True, **NAMED)


def test_grouping_by_an_empty_object():
    with pytest.raises(oj.InputError, match=r"OBJECT is empty in src1\.pha.*`stack`"):
        oj.read_catalog("src*.pha", group_by="object", **NAMED)


def test_a_table_is_stacked_too():
    Path("t.csv").write_text("n_on,n_off,alpha\n1,10,0.1\n2,30,0.1\n")
    block = oj.read_catalog("t.csv", stack=True)
    assert (*block.name, *block.n_on, *block.n_off, *block.alpha) == (b"stack", 3, 40, 0.1)


def type_two(counts, form="2J", **more):
    columns = {"SPEC_NUM": ("I", [1, 2, 3]), "COUNTS": (form, np.outer(NUMBERS, counts))}
    keywords = {key: it for key, it in more.items() if not isinstance(it, tuple)}
    columns |= {key: it for key, it in more.items() if key not in keywords}
    return table("SPECTRUM", columns, **{"EXPOSURE": 1e5, "BACKSCAL": 1.0} | keywords)


@pytest.mark.parametrize("form", ["2J", "PJ()"])
@pytest.mark.parametrize(
    "background",
    [
        {"BACKFILE": "b2.pha"},
        {"BACKFILE": ("12A", [f"b2.pha{{{row}}}" for row in (1, 2, 3)])},
        {"BACKFILE": ("12A", [f"bkg{i}.pha" for i in NUMBERS])},
        {
            "BACKGROUND_UP": ("2J", np.outer(NUMBERS, [4, 4])),
            "BACKGROUND_DOWN": ("2J", np.outer(NUMBERS, [6, 6])),
            "BACKSCUP": ("2E", np.full((3, 2), 4)),
            "BACKSCDN": 6,
        },
    ],
)
def test_a_type_two_file_has_a_row_for_each_spectrum(form, background):
    write("b2.pha", type_two([10, 10], BACKSCAL=10.0))
    bins = {key: ("2E", np.tile(it, (3, 1))) for key, (_, it, _) in energies(EDGES).items()}
    write("a2.arf", table("SPECRESP", bins | {"SPECRESP": ("2E", np.outer(NUMBERS, [10, 10]))}))
    write("two.pha", type_two([1, 1], form, RESPFILE="r.rmf", ANCRFILE="a2.arf", **background))
    block = oj.read_catalog("two.pha", flux=FLUX)
    check(block)
    np.testing.assert_allclose(block.alpha, 0.1)
    assert block.name.tolist() == [b"two.pha{1}", b"two.pha{2}", b"two.pha{3}"]
    check(oj.read_catalog("two.pha{3}", flux=FLUX), [12])
    assert read_spectrum("two.pha{2}").n_off.tolist() == [20, 20]
    assert len(spectra.read_source("two.pha").observations) == 3


def test_a_gratings_wavelengths_and_orders():
    waves = {
        "BIN_LO": ("2D", [[8, 2]] * 3, "angstrom"),
        "BIN_HI": ("2D", [[12, 8]] * 3, "angstrom"),
    }
    write("two.pha", type_two([1, 5], BACKFILE="bkg1.pha", TG_M=("I", [-1, 1, 2]), **waves))
    block = oj.read_catalog("two.pha", energy="1.5:7keV")
    assert block.n_on.tolist() == [5, 10, 60]
    assert block.extra["tg_m"].values.tolist() == [-1, 1, 2]
    with pytest.raises(oj.InputError, match="not those of the wavelengths"):
        oj.read_catalog("two.pha", energy="1.5:7keV", rmf=write_rmf("heg.rmf", 2 * EDGES))
    write_rmf("r.rmf", 12.398 / np.array([12, 8, 2]), matrix_extension(np.eye(2), EDGES))
    write("p1.arf", table("SPECRESP", energies(EDGES) | {"SPECRESP": ("E", [9, 9])}, TG_M=1))
    with pytest.warns(oj.BadRowsWarning, match="is for TG_M = 1"):
        block = oj.read_catalog("two.pha", rmf="r.rmf", arf="p1.arf", flux=FLUX)
    assert np.isfinite(block.exposure).tolist() == [False, True, False]


@pytest.mark.parametrize("suffix", ["[2]", "+2", "{2}", "[TWO]", "{two}", "[X,2]"])
def test_a_link_chooses_its_extension(suffix):
    """The extensions are known by their class alone."""

    def both(make, **classes):
        made = [make(1), make(3)]
        for version, (hdu, name) in enumerate(zip(made, ("ONE", "TWO"), strict=True), 1):
            hdu.header.update(classes, EXTNAME="X", HDUNAME=name, EXTVER=version)
        return made

    def off(k):
        return table("X", {"COUNTS": ("J", [k, k])}, EXPOSURE=1e5, BACKSCAL=10.0)

    def area(k):
        return table("X", energies(EDGES) | {"SPECRESP": ("E", [10 * k] * 2)})

    matrices = both(lambda k: matrix_extension(np.eye(2) * 0.3 * k, EDGES), HDUCLAS2="RSP_MATRIX")
    write("many.pha", *both(off, HDUCLAS1="SPECTRUM"))
    write("many.arf", *both(area, HDUCLAS2="SPECRESP"))
    write_rmf("many.rmf", EDGES, *matrices)
    names = {"background_file": "many.pha", "rmf": "many.rmf", "arf": "many.arf"}
    block = oj.read_catalog("src1.pha", flux=FLUX, **{k: it + suffix for k, it in names.items()})
    assert (*block.n_off, *block.exposure) == pytest.approx((6, 1e5 * 30 * 0.9), rel=1e-4)
    for option in ("background_file", "arf"):
        with pytest.raises(oj.InputError, match="holds 2 that could be"):
            oj.read_catalog("src1.pha", **NAMED | {option: names[option]})
        with pytest.raises(oj.InputError, match="the file has 2"):
            oj.read_catalog("src1.pha", **NAMED | {option: names[option] + "{3}"})


def test_a_fits_toml_names_files_in_the_same_ways():
    Path("list.csv").write_text("name,spectrum,bkg\nCrab,src12.pha,bkg12.pha\n")
    Path("fit.toml").write_text("""
        models.plain = "power_law(index=2)"
        priors.amplitude = { log_uniform = [1e-8, 1] }
        spectra = "list.csv"
        rmf = "r.rmf"
        arf = "{stem}.arf"
        [[sources]]
        spectra = ["src[12].*"]
        background_file = "bkg*.pha"
        drop_dubious = true
    """)
    config = spectra.read_config("fit.toml")
    assert [entry.name for entry in config.entries] == ["Crab", "src1.pha"]
    assert Path("list.csv").absolute() in config.files
    observations = [*config.source("src1.pha").observations, *config.source("Crab").observations]
    for i, observation in zip(NUMBERS, observations, strict=True):
        assert observation.n_off.tolist() == [10 * i] * 2
        np.testing.assert_array_equal(observation.response.matrix.toarray(), 10 * i * np.eye(2))


@pytest.mark.parametrize(
    ("source", "pattern", "names"),
    [
        ("P01PNS003SRSPEC000{}.FTZ", "*BGSPEC*", "P01PNS003BGSPEC000{}.FTZ"),
        ("out_020_SourceSpec_0{}.fits", "out_*_BackgrSpec_*.fits", "out_020_BackgrSpec_0{}.fits"),
        ("o{0}/src{0}.pha", "*/b*.pha", "o{0}/b{0}.pha"),
        ("src{2}.pi", "b*.pi", "b{2}.pi"),
        ("{3}src.fits", "*bkg.fits", "{3}bkg.fits"),
        ("J1030{1}05_src.pi", "*_bkg.pi", "J1030{1}05_bkg.pi"),
    ],
)
def test_the_missions_ways_of_naming(source, pattern, names):
    parts = {1: (1, "+", "A", "pn"), 2: (2, "-", "AB", "mos")}
    for i, words in parts.items():
        Path(source.format(*words)).parent.mkdir(exist_ok=True)
        shutil.copy(f"src{i}.pha", source.format(*words))
        shutil.copy(f"bkg{i}.pha", names.format(*words))
    sources = [source.format(*words) for words in parts.values()]
    assert oj.read_catalog(sources, background_file=pattern).n_off.tolist() == [20, 40]
    Path(names.format(*parts[2])).unlink()
    with pytest.warns(oj.BadRowsWarning, match="matches no files"):
        assert np.isnan(oj.read_catalog(sources, background_file=pattern).n_off[1])


def test_a_mistyped_name_takes_no_other_file():
    Path("bkg12.pha").unlink()
    Path("bkg2.pha").unlink()
    with pytest.raises(oj.InputError, match="matches no files"):
        oj.read_catalog("src12.pha", background_file="bkg*.pha")
    Path("list.csv").write_text("spectrum,counts\nsrc1.pha,2\ngone/src2.pha,4\n,5\n,6\n")
    with pytest.warns(oj.BadRowsWarning, match="3 of 4 spectra"):
        assert oj.read_catalog("list.csv", **NAMED).n_on[0] == 2


def test_a_known_background_is_not_fitted_as_a_source():
    write_pha(Path("a.pi"), [1, 1], [5, 5], BACKFILE="b.pi", ANCRFILE="src1.arf")
    write_pha(Path("b.pi"), [9, 9], [0, 0], BACKFILE="none", ANCRFILE="src1.arf")
    for path in [*Path().glob("*.bkg"), *Path().glob("bkg*")]:
        path.unlink()
    (observation,) = spectra.read_source("*.pi", known_background=True).observations
    assert observation.background.tolist() == [9, 9]


def test_spectra_that_share_a_background_measure_it_once():
    block = oj.read_catalog("src*.pha", background_file="bkg1.pha", stack=True)
    assert (*block.n_on, *block.n_off, *block.alpha) == pytest.approx((30, 20, 0.3))
    rows = ["src1.pha,bkg1.pha,a", "src2.pha,bkg1.pha,b", "src12.pha,bkg1.pha,a"]
    Path("list.csv").write_text("\n".join(["spectrum,bkg,name", *rows]))
    for per_group in (False, True):
        block = oj.read_catalog("list.csv", group_by="name", per_group=per_group)
        np.testing.assert_allclose([block.n_off, block.alpha], [[20, 20], [0.2, 0.1]])


def test_a_type_two_background_that_lacks_a_spectrum():
    write("b2.pha", type_two([10, 10], BACKSCAL=10.0, SPEC_NUM=("I", [2, 3, 4])))
    write("two.pha", type_two([1, 1], BACKFILE="b2.pha"))
    with pytest.warns(oj.BadRowsWarning):
        np.testing.assert_array_equal(oj.read_catalog("two.pha").n_off, [np.nan, 20, 40])
    assert oj.read_catalog("tw*.pha{3}", channels=(1, 1)).n_off == 20
