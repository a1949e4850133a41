"""`onoff calc`, and the command as a whole."""

import jax
import pytest


def values(text):
    return {line[:24].strip(): line[24:] for line in text.splitlines() if line.startswith("  ")}


def test_a_detection(onoff):
    status, out, err = onoff("calc", 15, 19, "33/525")
    assert (status, err) == (0, "")
    shown = values(out)
    assert (shown["B01"], shown["bayes_z"]) == ("9.66e-10", "6.11")
    assert shown["signal (mode)"] == "13.28 -3.49 +4.16"
    assert "Detected" in out
    assert "Not detected" in onoff("calc", 15, 19, "33/525", "--threshold", 7).out


def test_a_limit(onoff):
    out = onoff("calc", 0, 15, 0.123).out
    assert (values(out)["B01"], values(out)["99% upper limit"]) == ("2.2995", "4.10")
    assert "Not detected" in out


def test_odds_too_small_for_a_float(onoff):
    # ln B01 = −2084.607462
    assert values(onoff("calc", 2830, 19068, 0.0308).out)["B01"] == "4.64e-906"


def test_a_large_alpha_gets_a_remark(onoff):
    status, _, err = onoff("calc", 0, 1, 5)
    assert status == 0 and "swapped" in err and err.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((-1, 19, 0.1), "a count is negative"),
        ((15, 19, "1/0"), "alpha"),
        ((15, "many", 0.1), "give n_off as a number"),
        ((15, 19, 0.1, "--hpd", 68), "give hpd as a probability"),
        ((15, 19, 0.1, "--threshold", -1), "give --threshold"),
        ((15, 19, 0.1, "--device", "gpu"), "no GPU"),
    ],
)
def test_a_bad_call_is_one_line(onoff, arguments, words):
    if "gpu" in arguments and jax.default_backend() == "gpu":
        pytest.skip("there is a GPU")
    status, out, err = onoff("calc", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert words in err


def test_help_needs_no_heavy_library(python):
    script = """
import sys
sys.modules.update(dict.fromkeys(["jax", "astropy", "h5py", "pyarrow", "matplotlib", "scipy"]))
from onoff_jax.cli.app import COMMANDS, app
for command in ([], *([name] for name in COMMANDS)):
    assert app([*command, "--help"], standalone_mode=False) == 0
"""
    assert "Analyse one measurement" in python("-c", script)
