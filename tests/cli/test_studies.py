"""`onoff simulate`, `calibrate`, `plan` and `population`. An SVG file holds its texts."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import onoff_jax as oj

SURVEY = "simulate --signal 30 --fraction 0.1 --background uniform:1:9 --alpha 1/5 --rows 2e3"


@pytest.fixture
def run(onoff, tmp_path, monkeypatch):
    """What a command printed, if it succeeded."""
    monkeypatch.chdir(tmp_path)
    Path("rates.csv").write_text("name,mu_sig,b,alpha,ra\nA,50,2,0.2,1.5\nB,0,3,.1,2\nC,1,-3,1,3\n")

    def run(command):
        outcome = onoff(*command.split())
        assert outcome.status == 0, outcome.err
        return outcome.out + outcome.err

    return run


def cells(text, label):
    return re.search(rf"^{label}  +(.*)", text, re.MULTILINE)[1].split()


def test_simulate_reports_the_same_with_a_file_without_one_and_from_shards(run):
    report = run(SURVEY)
    assert report in run(f"{SURVEY} -o all.h5 --plot p.svg")
    assert "68% HPD covers" in Path("p.svg").read_text()
    for index in range(2):
        assert "completeness" not in run(f"{SURVEY} -o {index}.h5 --shard {index}/2")
    run("merge 0.h5 1.h5 -o merged.h5")
    assert run("simulate --report merged.h5") == report != run(f"{SURVEY} --seed 1")
    rows = oj.read_results("all.h5")
    completeness = float(re.search(r"completeness (\S+)", report)[1])
    assert completeness == pytest.approx(np.mean(rows.bayes_z[rows.mu_sig == 30] >= 5), abs=1e-3)


def test_simulate_repeats_a_table_and_keeps_its_columns(run):
    command = "simulate rates.csv --background b --rows 7"
    for text in (run(command), run(f"{command} -o r.h5")):
        assert "2 of 7 rows are bad" in text
        assert "completeness 1.00" in text
    table = oj.read_results("r.h5").to_table()
    assert "".join(table["name"]) == "ABCABCA"
    assert table["ra"][:4].tolist() == [1.5, 2, 3, 1.5]
    assert table["mu_bkg"][:2].tolist() == [2, 3]


def test_calibrate(run):
    text = run("calibrate 10 1/5 --signal 20 --trials 1000 --plot p.svg")
    assert cells(text, "bayes_z")[:3] == ["5", "7.288e-08", "7.288e-05"]
    assert float(cells(text, "20")[0]) == pytest.approx(0.68, abs=0.01)
    assert "false alarms 7.3e-08" in Path("p.svg").read_text()
    text = run("calibrate 10 0.2 --false-alarm 5.32e-4 --statistic bayes_z")
    threshold, rate = cells(text, "bayes_z")
    assert (float(threshold), rate) == (pytest.approx(3, abs=0.01), "0.000531")


def test_plan(run):
    text = run("plan 2 10 --time 5,50 --alpha 0.2 --plot p.svg")
    n0, miss, false_alarm = map(float, cells(text, "5")[:3])
    assert n0 == np.floor(10 / np.log(1.2))
    expected = stats.poisson.cdf(n0, 60), stats.poisson.sf(n0, 50)
    assert (miss, false_alarm) == pytest.approx(expected, rel=1e-3)
    # Five sigma of the excess take about 25 (12 + 0.2 × 10) / 2².
    assert float(re.findall(r"time of (\S+)\.", text)[1]) == pytest.approx(87.5, rel=0.05)
    assert "distinguishability" in Path("p.svg").read_text()
    assert run("plan 2 10 --systematic 0.2 --alpha 0.2 --uncertain").count("out of reach") == 2


def test_population(run):
    rows = "".join(f"E{index},2,20,0.1,2,x\n" for index in range(30))
    Path("in.csv").write_text(f"name,n_on,n_off,alpha,t,note\nS,66,20,0.1,2,y\nB,,1,1,2,z\n{rows}")
    text = run("population in.csv --exposure t --signal-prior uniform:0:99 -o p.h5 --plot p.svg")
    assert text.count("1 of 32 rows") == 1
    assert "1 of 32 rows are bad and take no part" in run("population in.csv")
    assert cells(text, "signal prior") == ["uniform:0:99"]
    assert cells(text, "selected")[:2] == ["1", "row,"]
    assert cells(text, "S")[:2] == ["0", "66"]
    assert "times every alpha" in text
    assert float(cells(text, "flux, if all share one")[0]) == pytest.approx(64 / 62, rel=0.2)
    file = oj.read_results("p.h5")
    assert np.flatnonzero(file.selected).tolist() == [0]
    np.testing.assert_allclose(file.probability[:3], [1, np.nan, 0], atol=0.01)
    assert f"{file.attrs['population_log_b01']:.2f}" == cells(text, "ln B01")[0]
    assert file.to_table()["note"][:2].tolist() == ["y", "z"]
    assert "common flux" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("simulate --signal 3", "--background and --alpha"),
        ("simulate --background 1 --alpha 1 --rows 2.5", "whole number"),
        ("simulate --background 1 --alpha 1 --shard 0/2", "add -o"),
        ("simulate --background 1 --alpha 1 --statistic sigma -o x.h5", "choose from"),
        ("simulate --background 1 --alpha 1 --signal 1 --plot x.gif -o x.h5", ".png"),
        ("simulate rates.csv", "give --background one of"),
        ("simulate rates.csv --background b -o rates.csv --overwrite", "never overwritten"),
        ("simulate --report rates.csv", "not a whole HDF5"),
        ("calibrate 1 0", "alpha is zero"),
        ("calibrate 1 1 --signal 1,x", "'x'"),
        ("calibrate 1 1 --threshold 3 --false-alarm 0.1", "one of"),
        ("calibrate 1 1 --statistic log_b01", "add --threshold"),
        ("plan -1 1", "negative"),
        ("plan 1 1 --wanted 95", "probability"),
        ("plan 1 1e9", "above 1e10"),
        ("population rates.csv -o x.h5", "n_on is missing"),
        ("population rates.csv --n-on mu_sig --n-off b --false-discovery-rate 5", "probability"),
    ],
)
@pytest.mark.usefixtures("run")
def test_bad_calls(onoff, command, words):
    outcome = onoff(*command.split())
    assert outcome.status == 1
    assert words in outcome.err
    assert [path.name for path in Path().iterdir()] == ["rates.csv"]
