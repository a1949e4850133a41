"""The script that makes reference rows."""

import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def test_the_documented_seed_gives_the_committed_rows(tmp_path):
    families = ["survey", "deficit", "mode_edge"]
    command = [sys.executable, ROOT / "scripts/make_reference.py", tmp_path / "new.csv"]
    command += ["--seed", "105", "--rows", "1", "--prior", "flat", "--family", *families]
    subprocess.run(command, check=True)
    new, stored = (
        np.genfromtxt(path, delimiter=",", names=True, dtype=None)
        for path in (tmp_path / "new.csv", ROOT / "tests/data/flat_68_99.csv")
    )
    assert new.dtype.names == stored.dtype.names
    for row, family in zip(new, families, strict=True):
        first = stored[stored["family"] == family][0]
        np.testing.assert_allclose(row.tolist()[1:], first.tolist()[1:], rtol=1e-10, atol=1e-10)

    assert "exists" in subprocess.run(command, capture_output=True, text=True).stderr
