"""Known backgrounds and sources that leak, from a table to `verify` and the figures."""

import h5py
import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

import onoff_jax as oj

KNOWN = "name,counts,bkg,f,t\na,7,2.5,0.8,1\na,3,0,0.5,3\nb,0,0.1,0.9,2\nc,4,-1,0.9,2\n"
LEAKS = "name,n_on,n_off,alpha,g,t\na,60,40,0.5,0.4,1\na,5,3,0.25,0.2,3\nb,2,9,2,0.4,1\n"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return write


def test_a_run_over_known_backgrounds_verifies_and_plots(onoff, table, tmp_path):
    output = tmp_path / "known.h5"
    options = "--background", "bkg", "--containment", "f", "--exposure", "t"
    assert onoff("run", table(KNOWN), "-o", output, *options).status == 0
    results = oj.read_results(output)
    assert list(results.columns)[:5] == ["name", "n_on", "background", "containment", "log_b01"]
    assert results["status"].tolist() == [0, 0, 0, oj.Status.NEGATIVE_COUNT]
    assert results["log_b01"][1] == -np.inf
    status, out, _ = onoff("verify", output)
    assert (status, "recomputed 3" in out) == (0, True), out

    matplotlib.use("agg")
    assert "background = 2.5\ncontainment = 0.8" in oj.plot_row(output, 0).get_title()
    with h5py.File(output, "r+") as file:
        row = file["results"][0]
        row["upper_limit"] *= 0.8
        file["results"][0] = row
    assert "row 0 (n_on 7, background 2.5, containment 0.8): upper" in onoff("verify", output).out


def test_a_run_with_leakage_verifies(onoff, table, tmp_path):
    output = tmp_path / "leaks.h5"
    with pytest.warns(oj.BadRowsWarning, match="not above alpha times leakage"):
        oj.run_catalog(table(LEAKS), output, containment=0.5, leakage="g")
    assert oj.read_results(output)["containment"].tolist() == [0.5] * 3
    status, out, _ = onoff("verify", output)
    assert (status, "recomputed 2" in out) == (0, True), out


def test_sums_add_backgrounds_and_weight_the_shares(table):
    options = {"group_by": "name", "exposure": "t"}
    known = oj.read_catalog(table(KNOWN), background="bkg", containment="f", **options)
    assert (known.n_off, known.alpha) == (None, None)
    assert_allclose(known.background, [2.5, 0.1, np.nan])
    assert_allclose(known.containment[:2], [(0.8 + 3 * 0.5) / 4, 0.9])
    leaks = oj.read_catalog(table(LEAKS), containment=0.5, leakage="g", **options)
    assert_allclose(leaks.alpha * leaks.leakage, [(0.5 * 0.4 + 3 * 0.25 * 0.2) / 4, np.nan])
    assert oj.read_catalog(table(LEAKS), containment=0.5, stack=True).containment == 0.5


def test_a_column_that_was_not_named_is_no_known_background(table, tmp_path):
    oj.run_catalog(table("n_on,n_off,alpha,background\n4,10,0.2,2\n"), tmp_path / "plain.h5")
    assert "background" not in oj.read_results(tmp_path / "plain.h5").columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--background bkg --alpha 0.2", "--background and --alpha do not go together"),
        ("--background bkg --leakage 0.1", "--background and --leakage do not go together"),
        ("--background counts", "both the on counts and the background"),
        ("--background model", "has no column 'model'; give --background one of"),
        ("--background bkg --containment 80", "--containment 80 is no share"),
        ("--background bkg --containment f --stack", "give --exposure"),
    ],
)
def test_bad_runs(onoff, table, tmp_path, options, message):
    status, _, err = onoff("run", table(KNOWN), "-o", tmp_path / "bad.h5", *options.split())
    assert (status, message in err, (tmp_path / "bad.h5").exists()) == (1, True, False), err


def test_calc(onoff):
    out = onoff("calc", 6, "--background", 0.798).out
    assert out.startswith("n_on = 6, background = 0.798\n")
    assert all(text in out for text in ("-7.242015", "13.05", "Cash"))
    assert "B01                   0\n" in onoff("calc", 6, "--background", 0).out
    out = onoff("calc", 13, 7, 0.469, "--containment", 0.54, "--leakage", 0.166).out
    assert all(text in out for text in ("-6.020336", "39.01", "whole counts"))
    for arguments in ([6], [6, 3], [6, 3, 0.2, "--background", 1]):
        assert "N_ON alone with a known --background" in onoff("calc", *arguments).err


def test_calibrate(onoff):
    out = onoff("calibrate", 3, "known", "--statistic", "z_bi", "--threshold", 3).out
    # Ten counts are the first to reach 3 sigma, and P(n ≥ 10) = 0.0011025.
    assert out.startswith("background = 3, known\n")
    assert "0.001102" in out
