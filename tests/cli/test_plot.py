"""`onoff plot`. An SVG file names its texts in comments."""

from pathlib import Path

import pytest

import onoff_jax as oj


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(
        "name,n_on,n_off,alpha,mjd,t\n,,,,[d],[h]\nA,15,19,33/525,5,2\nB,0,15,.123,6,1\nB,,1,1,7,1\n"
    )
    with pytest.warns(oj.BadRowsWarning):
        oj.run_catalog("in.csv", "r.h5", exposure="t", hpd=0.9)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_formats(onoff, suffix, start):
    assert onoff("plot", 15, 19, "33/525", "-o", f"p.{suffix}").status == 0
    assert Path(f"p.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "texts"),
    [
        ("15 19 33/525 --name burst", ["burst", "68% HPD 9.79 to 17.44"]),
        ("r.h5 --name A", ["mode 13.28", "90% HPD"]),
        ("r.h5 --row 1 --hpd 0.68", ["68% HPD", "99% upper limit 4.10"]),
        ("r.h5 --x mjd", ["mjd [d]", "counts per h", "90% HPD", "99% upper limit"]),
        ("r.h5", ["2 rows", "background alone", "bayes_z"]),
    ],
)
def test_each_figure(onoff, arguments, texts):
    assert onoff("plot", *arguments.split(), "-o", "p.svg").status == 0
    picture = Path("p.svg").read_text()
    assert [text for text in texts if text not in picture] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("15 19 -o p.png", "n_on, n_off and alpha"),
        ("r.h5 -o p.jpg", ".png, .pdf or .svg"),
        ("r.h5 -o old.png", "--overwrite"),
        ("in.csv -o p.png", "made by `onoff run`"),
        ("r.h5 --row 3 -o p.png", "from 0 to 2"),
        ("r.h5 --row 2 -o p.png", "a value is missing"),
        ("r.h5 --name B -o p.png", "2 rows are named 'B'"),
        ("r.h5 --name C -o p.png", "no row is named 'C'"),
        ("r.h5 --hpd 0.5 -o p.png", "--hpd is for one posterior"),
        ("r.h5 --log -o p.png", "add --x"),
        ("r.h5 --row 0 --x mjd -o p.png", "--x is not for one posterior"),
    ],
)
def test_a_bad_call_changes_nothing(onoff, arguments, message):
    Path("old.png").write_text("kept")
    status, _, err = onoff("plot", *arguments.split())
    assert status == 1 and message in err
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "old.png", "r.h5"]
    assert Path("old.png").read_text() == "kept"
