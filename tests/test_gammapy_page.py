"""The docs' page on gammapy runs, and gives gammapy's own statistics."""

import re
from pathlib import Path

import numpy as np
import pytest

import onoff_jax as oj


@pytest.mark.filterwarnings("ignore:8779 of 62500 rows are bad")
def test_the_page(real, monkeypatch):
    stats = pytest.importorskip("gammapy.stats")
    page = (Path(__file__).parents[1] / "docs" / "gammapy.md").read_text()
    monkeypatch.chdir(real / "hess_crab")
    made = {}
    exec("\n".join(re.findall(r"```py\n(.*?)```", page, re.DOTALL)), made)

    assert (made["total"].n_on, made["total"].n_off, len(made["table"])) == (124, 92, 41)
    assert made["total"].li_ma == pytest.approx(made["info"]["sqrt_ts"], rel=1e-6)
    assert made["stack"].extra["observations"].values == 2
    assert np.nanmax(made["significance"].data) == pytest.approx(42.757, abs=1e-3)
    assert made["ax"].get_xlabel() == "[TeV]"
    n_on, n_off, alpha = (column.astype(float) for column in made["rows"])
    theirs = stats.WStatCountsStatistic(n_on, n_off, alpha)
    for ours, expected in [
        (made["bins"].excess, theirs.n_sig),
        (made["bins"].li_ma, theirs.sqrt_ts),
        (made["errn"], theirs.compute_errn()),
        (made["errp"], theirs.compute_errp()),
        (made["upper_limit"], theirs.compute_upper_limit()),
        (oj.sensitivity(n_off, alpha, statistic="li_ma"), theirs.n_sig_matching_significance(5)),
    ]:
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-5)
