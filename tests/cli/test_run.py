"""`onoff run`, `show`, `export` and `merge`, from end to end."""

import csv
import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.table import Table
from kill_runs import kill_runs

from onoff_jax.batch import run_catalog
from onoff_jax.cli import options
from onoff_jax.errors import BadRowsWarning
from onoff_jax.io.results.reader import read_results

SCRIPTS = Path(__file__).parents[2] / "scripts"
CATALOG = """\
name,n_on,n_off,alpha,ra,mode
GRB080825C,15,19,33/525,233.9,wobble
070521,0,15,0.123,,on
=SUM(A1),,15,0.1,12.5,off
[strong] Boötes,2830,19068,0.0308,-0.25,on
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(CATALOG, encoding="utf-8")
    return tmp_path


def assert_same_table(one, other):
    one, other = (read_results(path).to_table() for path in (one, other))
    assert one.colnames == other.colnames
    for name in one.colnames:
        if one[name].dtype.kind == "f":
            np.testing.assert_allclose(one[name], other[name], rtol=1e-10, atol=1e-10)
        else:
            assert one[name].tolist() == other[name].tolist()


def test_a_run_gives_the_papers_values_and_says_what_it_did(onoff):
    done = onoff("run", "in.csv", "-o", "r.h5", "--grid", 256)
    assert done.status == 0
    assert "n_on = n_on" in done.out
    assert re.search(r"r\.h5: 4 rows, 1 bad, on .+ rows/s", done.out.splitlines()[-1])
    (warning,) = done.err.splitlines()
    assert "row 2" in warning and "missing" in warning

    table = Table.read("r.h5", path="results")
    assert " ".join(table.colnames) == (
        "name n_on n_off alpha log_b01 bayes_z mode hpd_low hpd_high upper_limit excess li_ma "
        "status"
    )
    assert np.exp(table["log_b01"][0]) == pytest.approx(9.66e-10, rel=1e-3)
    assert (table["mode"][0], table["upper_limit"][1]) == pytest.approx((13.28, 4.10), abs=0.005)
    assert table["status"].tolist() == [0, 0, 1, 0]
    assert [table.meta[key] for key in ("hpd", "upper_limit", "prior")] == [0.68, 0.99, "jeffreys"]
    results = read_results("r.h5")
    assert set(results.columns) <= set(results.attrs["columns"])
    mass = np.trapezoid(np.exp(results.grid.logpdf), np.asarray(results.grid.signal))
    np.testing.assert_allclose(mass, [1, 1, np.nan, 1], atol=1e-3)


def test_show_lists_the_best_rows_after_trials(onoff):
    onoff("run", "in.csv", "-o", "r.h5")
    shown = onoff("show", "r.h5", "--top", 2, "--trials", 1e6).out
    assert "4 rows, 3 good, 1 bad" in shown and "before trials): 2" in shown
    best, second = shown.splitlines()[-2:]
    # Far in the tail, N trials take 2 ln N from z²: 64.50 becomes 64.29.
    assert re.search(r"\[strong\] Boötes .* 64\.50 +64\.29 ", best)
    assert "GRB080825C" in second
    assert "Jeffreys" not in shown


def test_show_says_when_two_priors_meet(onoff):
    onoff("run", "in.csv", "-o", "r.h5", "--prior", "flat")
    assert re.search("bayes_z are from the Jeffreys.*flat prior", onoff("show", "r.h5").out)


def test_export_keeps_the_inputs_columns(onoff):
    onoff("run", "in.csv", "-o", "r.h5")
    assert onoff("export", "r.h5", "t.ecsv").status == onoff("export", "r.h5", "t.csv").status == 0
    table = Table.read("t.ecsv")
    assert table["ra"].tolist() == [233.9, None, 12.5, -0.25]
    assert table["input_mode"].tolist() == ["wobble", "on", "off", "on"]
    rows = csv.DictReader(Path("t.csv").read_text("utf-8").splitlines())
    assert [row["name"] for row in rows][1:3] == ["070521", "'=SUM(A1)"]


def test_an_exposure_gives_rates_with_units(onoff):
    columns = {"n_on": [15] * 4, "n_off": [19] * 4, "aeff_t": [2e9, 0, np.nan, np.inf]}
    Table(columns, units={"aeff_t": "cm2 s"}).write("in.fits")
    onoff("run", "in.fits", "-o", "r.h5", "--alpha", "33/525", "--exposure", "aeff_t")
    table = read_results("r.h5").to_table()
    assert table["mode_rate"].quantity[0].to_value("m-2 s-1") == pytest.approx(6.64e-5, rel=1e-3)
    assert table["upper_limit_rate"][0] == table["upper_limit"][0] / 2e9
    assert table["status"].tolist() == [0, 7, 1, 7]
    assert np.isnan([table[name][1:] for name in ("mode", "mode_rate", "bayes_z")]).all()


def test_a_large_alpha_gets_its_remark(onoff):
    remarks = [onoff("run", "in.csv", "-o", f"{a}.h5", "--alpha", a).err for a in (2, 2.5)]
    assert [options.LARGE_ALPHA_REMARK in remark for remark in remarks] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "earlier.h5"], "--overwrite"),
        (["-o", "in.csv", "--overwrite"], "is an input"),
        (["-o", "earlier.h5", "--overwrite", "--hpd", 68], "68"),
        (["-o", "earlier.h5", "--overwrite", "--n-on", "counts"], "counts"),
        (["-o", "earlier.h5", "--overwrite", "--n-on", "mode"], "mode|No row is good"),
        (["-o", "r.h5", "--shard", "2/2"], "I runs from 0"),
        (["-o", "r.h5", "--part-rows", 0], "at least one row"),
        (["-o", "absent/r.h5"], "does not exist"),
    ],
)
def test_a_bad_call_changes_nothing(onoff, folder, arguments, message):
    Path("earlier.h5").write_text("earlier")
    done = onoff("run", "in.csv", *arguments)
    assert done.status == 1
    assert re.fullmatch(f"error: .*({message}).*\n", done.err)
    found = {path.name: path.read_text("utf-8") for path in folder.iterdir()}
    assert found == {"in.csv": CATALOG, "earlier.h5": "earlier"}


def test_standard_input_and_python_give_the_same_table(onoff, monkeypatch):
    with pytest.warns(BadRowsWarning, match="1 of 4 rows"):
        run_catalog("in.csv", "python.h5", hpd=0.9, alpha=0.25)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CATALOG.encode())))
    assert onoff("run", "-", "-o", "piped.h5", "--hpd", 0.9, "--alpha", 0.25).status == 0
    assert_same_table("piped.h5", "python.h5")


@pytest.mark.parametrize("count", [2, 4, 6])
def test_shards_give_the_single_run(onoff, count):
    """With 4, one shard has only a bad row; with 6, some have no row."""
    onoff("run", "in.csv", "-o", "single.h5", "--grid", 256)
    shards = [f"{index}.h5" for index in range(count)]
    for index, shard in enumerate(shards):
        done = onoff("run", "in.csv", "-o", shard, "--grid", 256, "--shard", f"{index}/{count}")
        assert done.status == 0, done.err
    assert max(len(read_results(shard)) for shard in shards) == -(-4 // count)
    assert f"only shard 0/{count}" in onoff("show", shards[0]).out
    assert "missing" in onoff("merge", *shards[1:], "-o", "merged.h5").err
    assert "4 rows, 1 bad" in onoff("merge", *shards[::-1], "-o", "merged.h5").out
    assert_same_table("merged.h5", "single.h5")
    merged, single = (read_results(name).grid.signal for name in ("merged.h5", "single.h5"))
    np.testing.assert_allclose(merged, single, rtol=1e-10, atol=1e-10)


def test_the_slurm_script_runs_its_array_and_merges(onoff, folder):
    """A stand-in for sbatch runs each job at once."""
    sbatch = folder / "sbatch"
    sbatch.write_text(
        "#!/usr/bin/env bash\nlast=0\n"
        "while [[ $1 == --* ]]; do [[ $1 == --array=* ]] && last=${1##*-}; shift; done\n"
        'for i in $(seq 0 $last); do SLURM_ARRAY_TASK_ID=$i bash "$@" >&2 || exit; done\n'
        "echo '7;cluster'\n"
    )
    sbatch.chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", SCRIPTS / "slurm_array.sh", "2", "my results.h5", "in.csv", "--alpha", "1/4"]
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True)
    assert [path.name for path in folder.glob("my*")] == ["my results.h5"]
    onoff("run", "in.csv", "-o", "single.h5", "--alpha", 0.25)
    assert_same_table("my results.h5", "single.h5")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_command_even_if_its_exception_is_dropped(number):
    code = f"""
import signal
from onoff_jax.cli import output

class Finalizer:
    def __del__(self):
        signal.raise_signal({number})

signal.signal(signal.SIGINT, signal.default_int_handler)
with output.stop_cleanly():
    Finalizer()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (-number, b"")


def test_sigterm_ends_a_command_even_if_a_thread_is_stuck():
    code = """
import signal, threading
from onoff_jax.cli import output

output._GRACE_SECONDS = 0.1
with output.stop_cleanly():
    threading.Timer(20, print).start()
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGTERM


def test_a_few_kills_at_random_moments_lose_nothing(folder):
    (folder / "kills").mkdir()
    rounds = [("computing", "writing", "joining", "clearing up"), ("finishing",)]
    assert kill_runs(folder / "kills", kills=5, rounds=rounds).total() == 5


def test_verify_passes_a_run_with_grids_and_catches_a_changed_value(onoff):
    Path("two.csv").write_text("n_on,n_off,alpha\n15,19,33/525\n,1,1\n2830,19068,0.0308\n")
    onoff("run", "two.csv", "-o", "out.h5", "--grid", 256)
    status, out, _ = onoff("verify", "out.h5")
    assert status == 0 and "recomputed 2" in out
    with h5py.File("out.h5", "r+") as file:
        file["grid/logpdf"][0] += 1e-6
    assert onoff("verify", "out.h5").status == 1
