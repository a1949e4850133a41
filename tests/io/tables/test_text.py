"""Text tables as people save them."""

import csv
import gzip
import io
import pickle
import random
import sys

import numpy as np
import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.block import concatenate
from onoff_jax.io.catalog import ReadOptions, open_catalog, read_catalog
from onoff_jax.io.tables.formats import records

CLEAN = "name,n_on,n_off,alpha\n070521,15,1000,0.0625\nBoötes,1206,19,0.5\n"
NAMES = ["070521", "Boötes"]
NUMBERS = [[15, 1206], [1000, 19], [0.0625, 0.5]]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def numbers(block):
    return [block.n_on.tolist(), block.n_off.tolist(), block.alpha.tolist()]


def text(values):
    return [value.decode() for value in values]


SPELLINGS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": CLEAN.replace(",", "   \t ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.0625", '"0,0625"').replace("0.5", '"0,5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "titles": "Table of n_on and n_off, 2024, 2025\n# n_on, n_off, alpha\nsep=,\n,,,\n" + CLEAN,
    "commented header": "# made by numpy\n# " + CLEAN.replace(",", " "),
    "comments among rows": CLEAN.replace("\nBo", "\n# Crab,1,2,0.1\n#note\nBo") + "# end\n",
    "blank rows": CLEAN.replace("\n", "\n\n , ,,\n   \n"),
    "blank rows of delimiters": CLEAN.replace("\n", "\n,,,\n"),
    "padding": CLEAN.replace(",", " ,  "),
    "padded quotes": 'n_on, name, n_off, alpha\n15, "070521", 1000, .0625\n1206, Boötes, 19, .5',
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing delimiters in rows": CLEAN.replace("5\n", "5,\n"),
    "units and a rule": CLEAN.replace("alpha\n", "alpha\n,[ct],[ct],\n----,----,-----,-----\n"),
    "floats": CLEAN.replace("1000", "1e3").replace(",15,", ",15.0,").replace(",19", ",+1.9D1"),
    "ratio": CLEAN.replace("0.0625", "33/528").replace("0.5", "1 / 2"),
    "thousands": CLEAN.replace("1000", '"1,000"').replace("1206", "1\u202f206"),
    "thousands points": "name;n_on;n_off;alpha\n070521;15;1.000;0,0625\nBoötes;1.206,0;19;0,5",
    "full-width digits": CLEAN.replace("0.5", "０．５"),
    "other names": CLEAN.replace("n_on,n_off,alpha", "N (on),Counts-Off,$\\alpha$"),
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_gives_the_clean_table(saved, kind):
    block = read_catalog(saved(SPELLINGS[kind]))
    assert numbers(block) == NUMBERS
    assert text(block.name) == NAMES
    assert not block.extra


@pytest.mark.parametrize("cell", ["", "---", "n/a", "nan", "inf", "<5", "12a", "15/19", "#DIV/0!"])
def test_a_cell_without_a_count_is_missing_not_zero(saved, cell):
    block = read_catalog(saved(f"n_on,n_off,alpha\n{cell},2,0.1\n3,4,0.2\n"))
    np.testing.assert_array_equal(numbers(block), [[np.nan, 3], [2, 4], [0.1, 0.2]])


@pytest.mark.parametrize(
    "units", ["-,[ct],[ct],-,[h]", "-,counts,counts,--,h", "-,-,-,-,h", ",,,,h"]
)
def test_a_line_of_units_may_have_dashes_and_bare_words(saved, units):
    block = read_catalog(saved(f"name,n_on,n_off,alpha,live\n{units}\nb,3,4,0.2,1.5\n"))
    assert numbers(block) == [[3], [4], [0.2]]
    assert (block.extra["live"].unit, list(block.extra)) == ("h", ["live"])


@pytest.mark.parametrize(("header", "name", "rows"), [("name,", "b,", 1), ("", "", 2)])
def test_dashes_alone_are_units_only_where_rows_have_names(saved, header, name, rows):
    text = f"{header}n_on,n_off,alpha\n{name[1:]}-,-,-\n{name}3,4,0.2\n"
    assert len(read_catalog(saved(text)).n_on) == rows


def test_a_word_above_words_is_no_unit(saved):
    block = read_catalog(saved("n_on,n_off,alpha,name\n-,-,-,Crab\n3,4,0.2,Vela\n"))
    assert text(block.name) == ["Crab", "Vela"]


@pytest.mark.parametrize("date", ["2020-01-31", "2020-01-31T23:59:01.5Z", "31.01.2020"])
def test_a_date_is_kept_but_is_not_the_name(saved, date):
    block = read_catalog(saved(f"date,source,n_on,n_off,alpha\n{date},Crab,3,4,0.2\n,Vela,1,1,1\n"))
    assert text(block.name) == ["Crab", "Vela"]
    assert text(block.extra["date"].values) == [date, ""]


@pytest.mark.parametrize(
    "row", ["a,,,", "a,---,---,---", "---,---,---,---", "(a),n/a,n/a,n/a", ",,,n/a", ",,,#DIV/0!"]
)
def test_a_first_row_without_values_stays_a_row(saved, row):
    block = read_catalog(saved(f"name,n_on,n_off,alpha\n{row}\nb,3,4,0.2\n"))
    np.testing.assert_array_equal(block.n_on, [np.nan, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("15,19,0.1\n0,15,0.2\n", "no header line"),
        (CLEAN + "Crab,1,2", "Line 4 .* has 3 cells and the header has 4"),
        (CLEAN + "Crab,1,2,0,5\n", "Line 4 .* has 5 cells"),
        (CLEAN + '"Crab,1,2,0.5\n', "Line 4 .* quote"),
        (CLEAN + '"Crab,1,2,0.5\n"Vela",1,2,0.5\n', "Line 4 .* quote"),
        (CLEAN + "Total,1221,1019,0.5625\n", "adds up alpha"),
        ("n_on;n_off;alpha\n1;2;1/3\n1.206;2;1/3\n", "line 3 .* '1.206' .* 1206 or 1.2060"),
        ("n_on\tn_off\talpha\n1\t2\t1,250\n", "line 2 .* '1,250' in column 'alpha'"),
        ("n_on,n_off,alpha,n_on\n1,2,0.1,3\n", r"'n_on \(1\)', 'n_on \(4\)'"),
        ("n_on,n_off,alpha\n[ct/s],[ct/s],\n1,2,0.1\n", "holds rates"),
        (CLEAN.encode("latin-1"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04", "spreadsheet"),
    ],
)
def test_names_the_fault(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_catalog(saved(content))


def test_late_rows_may_differ_from_the_first(saved):
    rows = 200_000
    path = saved("n_on,n_off,alpha,run\n" + "1,2,1,7\n" * rows + "1.5,2,0.25,007\n")
    block = concatenate(
        [piece.read() for piece in open_catalog([path], ReadOptions()).pieces(9999)]
    )
    assert (len(block), block.n_on[-1], block.alpha[-1]) == (rows + 1, 1.5, 0.25)
    assert text(block.extra["run"].values[-2:]) == ["7", "007"]


def test_a_late_fault_has_its_line(saved):
    path = saved("# title\nn_on,n_off,alpha\n" + "1,2,0.1\r\n\r\n" * 500 + "1,2\n")
    with pytest.raises(InputError, match="Line 1003 "):
        [piece.read() for piece in open_catalog([path], ReadOptions()).pieces(64)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(CLEAN.encode()))))
    catalog = open_catalog(["-"], ReadOptions())
    assert not pickle.loads(pickle.dumps(catalog)).seekable
    assert numbers(concatenate([piece.read() for piece in catalog.pieces(1)])) == NUMBERS
    with pytest.raises(InputError, match="only once"):
        list(catalog.pieces(1))


def test_ecsv_keeps_types_units_and_gaps(saved):
    block = read_catalog(
        saved(
            "# %ECSV 1.0\n# ---\n# datatype:\n"
            "# - {name: id, datatype: int64}\n# - {name: n_on, datatype: int64}\n"
            "# - {name: n_off, datatype: int64}\n# - {name: alpha, datatype: float32}\n"
            "# - {name: flux, unit: 1 / s, datatype: float64}\n# - {name: ok, datatype: bool}\n"
            "id n_on n_off alpha flux ok\n"
            '9007199254740993 15.0 --- 0.1 nan True\n"" 3 4 0.2 "" False\n'
        )
    )
    np.testing.assert_array_equal(numbers(block), [[15, 3], [np.nan, 4], [0.1, 0.2]])
    id_, flux, ok = block.extra.values()
    assert (id_.values[0], id_.mask.tolist()) == (9007199254740993, [False, True])
    assert (flux.unit, flux.mask.tolist()) == ("1 / s", [False, True])
    assert np.isnan(flux.values[0])
    assert ok.values.tolist() == [True, False]


@pytest.mark.parametrize("seed", range(40))
def test_any_division_gives_what_the_csv_module_wrote(saved, monkeypatch, seed):
    """Quotes, delimiters and line breaks inside cells, at every kind of boundary."""
    rng = random.Random(seed)
    monkeypatch.setattr(records, "_READ_BYTES", rng.randint(1, 50))
    delimiter, ending = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
    letters = ["a", "é", '"', '""', delimiter, "\n", " ", "#", "1"]
    names = ["".join(rng.choices(letters, k=rng.randint(0, 5))) for _ in range(30)]
    out = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(out, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerow(["n_on", "name", "n_off", "alpha"])
    writer.writerows([i, name, 2, 0.5] for i, name in enumerate(names))

    max_rows = rng.randint(1, 12)
    catalog = open_catalog([saved(out.getvalue())], ReadOptions())
    blocks = [piece.read() for piece in catalog.pieces(max_rows)]
    assert max(map(len, blocks)) <= max_rows
    assert concatenate(blocks).n_on.tolist() == list(range(30))
    assert text(concatenate(blocks).name) == [name.strip() for name in names]


def damaged(seed):
    rng = random.Random(seed)
    data = bytearray(rng.choice([s for s in SPELLINGS.values() if isinstance(s, str)]).encode())
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 2)] = rng.choices(
            b'",;\t\n\r #./-e0\xff', k=rng.randint(0, 2)
        )
    return bytes(data)


def test_a_damaged_file_is_read_alike_in_any_pieces_or_refused(saved):
    def outcome(path, max_rows):
        try:
            pieces = open_catalog([path], ReadOptions()).pieces(max_rows)
            block = concatenate([piece.read() for piece in pieces])
        except InputError:
            return None
        return repr(numbers(block)), None if block.name is None else block.name.tolist()

    for seed in range(300):
        path = saved(damaged(seed))
        assert outcome(path, 1) == outcome(path, 100), path.read_bytes()
