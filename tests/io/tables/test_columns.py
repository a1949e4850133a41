"""Which column is taken for what."""

import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog


@pytest.fixture
def table(tmp_path):
    """A file with this header, whose columns hold 2, 4, 8, 16..."""

    def write(header):
        row = ",".join(str(2 ** (i + 1)) for i in range(header.count(",") + 1))
        (path := tmp_path / "table.csv").write_text(f"{header}\n{row}\n")
        return path

    return write


@pytest.mark.parametrize(
    ("header", "options", "values"),
    [
        ("non,noff,alpha", {}, (2, 4, 8)),
        ("BACKRATIO,BACK_COUNTS,COUNTS", {}, (8, 4, 2)),
        ("counts,bg counts,Alpha", {}, (2, 4, 8)),
        ("CntON---,CntOFF---,$\\alpha$,alpha", {}, (2, 4, 16)),
        ("counts,background,counts_off,acceptance,acceptance_off", {}, (2, 8, 0.5)),
        ("counts,counts_off,alpha,acceptance,acceptance_off", {}, (2, 4, 8)),
        ("a,b,alpha", {"n_on": "B", "n_off": "a", "alpha": 0.1}, (4, 2, 0.1)),
        ("n_on,n_off", {"alpha": "33/528"}, (2, 4, 0.0625)),
        ("n_on,n_off,tau", {"alpha": "1/tau"}, (2, 4, 0.125)),
        ("n_on,n_off,t_on,t_off", {"alpha": "t_on / t_off"}, (2, 4, 0.5)),
        ("n_on,n_off,on/off", {"alpha": "on/off"}, (2, 4, 8)),
        ("n_on,n_off,t/s,T_off/s", {"alpha": "t/s/T_off/s"}, (2, 4, 0.5)),
    ],
)
def test_found(table, header, options, values):
    block = read_catalog(table(header), **options)
    assert (*block.n_on, *block.n_off, *block.alpha) == values


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("N_ON,counts,n_off,alpha", {}, "n_on could be any of 'N_ON', 'counts'"),
        ("n_on,n_off,Alpha,$\\alpha$", {}, "alpha could be any of 'Alpha'"),
        ("n_on,n_off,alpha,BACKRATIO", {}, "alpha could be any of"),
        ("counts,background,alpha", {}, "'background' is already scaled"),
        ("n_on,n_off,t_on,t_off,tau", {}, "alpha is missing .*'t_on', 't_off', 'tau'.*`alpha`"),
        ("n_on,n_off,alpha", {"name": "id"}, "no column 'id'; give `name` one of 'n_on'"),
        ("n_on,n_off,alpha", {"n_off": "n_on"}, "both the on and the off"),
        ("n_on,n_off", {"alpha": "1/0"}, "not positive"),
        ("n_on,n_off", {"alpha": "1/tau"}, "no column 'tau'"),
        ("n_on,n_off,alpha", {"energy": "1:2keV"}, "not a spectrum"),
    ],
)
def test_never_guessed(table, header, options, message):
    with pytest.raises(InputError, match=message):
        read_catalog(table(header), **options)


def test_says_what_it_took_and_keeps_the_rest(tmp_path):
    (path := tmp_path / "t.csv").write_text("ra,id,type,NON,NOFF,tau,t\n1.50,007,AGN,1,2,4,9\n")
    options = ReadOptions(alpha="1/tau", exposure="T")
    catalog = open_catalog([path], options)
    assert catalog.chosen == dict(n_on="NON", n_off="NOFF", alpha="1/tau", name="id", exposure="t")  # noqa: C408
    (block,) = catalog.blocks()
    extra = {name: column.values[0] for name, column in block.extra.items()}
    assert extra == {"ra": b"1.50", "type": b"AGN", "tau": b"4"}
