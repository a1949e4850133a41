"""Random tables reopen from each format as they were, or as the docs and one warning say."""

import codecs
import random
import re
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from pyarrow import csv, parquet

from onoff_jax.io.atomic import atomic_write
from onoff_jax.io.block import Column
from onoff_jax.io.results import file_format
from onoff_jax.io.results.export import export_results
from onoff_jax.io.results_writer import Rows, write_results

SEEDS = range(8)
ROWS = 9
NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
PLAIN = ["a", "Z", "7", "ö", "星", ",", '"', "'", "#", "\\", "a b", "a\nb", "None", "nan", "070521"]
ODD = ["\n", "\n#", "\r", "\r\n", " ", "\t", "\0x", "\x1c", "\x85", "\xa0", "\u2028", "\x7f"]
NOT_UTF8 = [b"\xe9", b"\xff\xfe", b"\xc3"]
PLAIN_NAMES = ["flux", "a/b", "a.b", "E [keV]", 'q"', "it's", "#n", "1", "null", "x,y", "é", "a&"]
ODD_NAMES = ["", " ", " a ", "L" * 70, "'" * 40, "θ" * 20, "a\nb", "a\n#b", "a\rb", "k: 1", ".x"]
UNITS = [None, None, "s", "1 / (cm2 s TeV)", "Crab", "mag(AB)", "%", "µm", "1e-3 h"]


class Case(NamedTuple):
    name: str
    column: Column
    plain: bool
    """Whether every format holds it without a warning."""


def random_text(rng, pieces):
    encoded = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    return np.array([b"".join(rng.choices(encoded, k=rng.randrange(4))) for _ in range(ROWS)], "S")


def random_numbers(rng, dtype):
    if dtype.kind == "b":
        choices = [True, False]
    elif dtype.kind == "f":
        info, third = np.finfo(dtype), dtype.type(1) / 3
        choices = [0, 1.5, third, -third / 1000, np.nan, np.inf, -np.inf, info.max, info.tiny]
    else:
        info = np.iinfo(dtype)
        choices = [0, 1, 99, info.min, info.min + 1, info.max, info.max - 1]
    return np.array(rng.choices(choices, k=ROWS), dtype)


def random_cases(seed):
    rng = random.Random(seed)
    arrays = [
        (random_numbers(rng, np.dtype(code)), code not in ("?", "i8", "g")) for code in NUMBERS
    ]
    arrays += [(random_text(rng, PLAIN), True) for _ in range(2)]
    arrays += [(random_text(rng, [*PLAIN[:3], *rng.sample(ODD, 2)]), False) for _ in range(4)]
    arrays += [(random_text(rng, ["a", "ö", "\\", "x", *ODD, *NOT_UTF8]), False)]
    rng.shuffle(arrays)
    cases = {}
    for values, plain in arrays:
        odd = rng.random() < 0.25
        name = rng.choice(ODD_NAMES if odd else PLAIN_NAMES)
        while name in cases:
            name += "_"
        mask = np.array([rng.random() < 0.3 for _ in values]) if rng.random() < 0.5 else None
        unit = None if values.dtype.kind in "Sb" else rng.choice(UNITS)
        cases[name] = Case(name, Column(values, mask, unit), plain and not odd)
    return list(cases.values())


def export(cases, path):
    """The text of the warning, if there is one."""
    table = {"mode": np.arange(ROWS) / 3, "status": np.zeros(ROWS, np.uint8)}
    with atomic_write(path.with_suffix(".h5")) as stream:
        write_results(stream, Rows(table, {case.name: case.column for case in cases}), {})
    with warnings.catch_warnings(record=True, action="always") as caught:
        export_results(path.with_suffix(".h5"), path)
    assert [warning.category.__name__ for warning in caught] in ([], ["ExportWarning"])
    return str(caught[0].message) if caught else ""


def in_astropy(path):
    table = Table.read(path)
    return {
        name: [None if masked else cell for cell, masked in zip(*parts, strict=True)]
        for name, column in table.columns.items()
        for parts in [(np.asarray(column), np.ma.getmaskarray(column))]
    }


def in_pyarrow(path):
    if path.suffix == ".parquet":
        table = parquet.read_table(path)
        copies = (".data", ".mask")
        return {k: v for k, v in table.to_pydict().items() if not k.endswith(copies)}
    lines = path.read_bytes().splitlines(keepends=True)
    comments = next(i for i, line in enumerate(lines) if line[:1] != b"#")
    options = {"parse_options": csv.ParseOptions(newlines_in_values=True)}
    body = pa.py_buffer(b"".join(lines[comments:]))
    as_text = dict.fromkeys(csv.read_csv(body, **options).column_names, pa.string())
    table = csv.read_csv(body, convert_options=csv.ConvertOptions(column_types=as_text), **options)
    # The apostrophe that keeps a spreadsheet from running a cell is documented.
    guard = r"^'(?=[\t\r])" if path.suffix == ".csv" else "^"
    return {k: [re.sub(guard, "", cell) for cell in v] for k, v in table.to_pydict().items()}


def same_text(cell, found, warned):
    found = found or b""
    found = found if isinstance(found, bytes) else found.encode()
    if not warned:
        return found == cell
    if found.strip() == cell.strip():
        return True
    # An escape from \x80 on is a byte or a character, which the cell's own bytes tell apart.
    decoded = codecs.decode(found.decode().encode("latin-1", "backslashreplace"), "unicode_escape")
    spelled = cell.decode(errors="surrogateescape").translate({0xDC00 + i: i for i in range(256)})
    return decoded.strip() == spelled.strip()


def same_number(cell, found, warned):
    if isinstance(found, bytes | str):
        found = found.decode() if isinstance(found, bytes) else found
        found = {"": None, "true": 1, "false": 0}.get(found.lower(), found)
    if cell is None:
        return found is None or found != found
    if cell.dtype.kind != "f":
        return found is not None and int(found) == int(cell)
    if np.isnan(cell):
        return found is None or np.isnan(float(found))
    # Only a long double may be rounded.
    kind = np.float64 if warned and cell.itemsize > 8 else cell.dtype.type
    return kind(found) == kind(cell)


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning", "ignore:overflow")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("suffix", "readers"),
    [
        (".csv", [in_pyarrow]),
        (".ecsv", [in_astropy, in_pyarrow]),
        (".fits", [in_astropy]),
        (".parquet", [in_astropy, in_pyarrow]),
    ],
    ids=["csv", "ecsv", "fits", "parquet"],
)
def test_a_random_table_reopens_as_it_was(tmp_path, monkeypatch, seed, suffix, readers):
    # Some blocks then need a conversion, and others do not.
    monkeypatch.setattr(file_format, "BLOCK_BYTES", 1000)
    cases, path = random_cases(seed), tmp_path / f"table{suffix}"
    warning = export(cases, path)
    for read in readers:
        columns = read(path)
        assert list(map(float, columns.pop("mode"))) == [row / 3 for row in range(ROWS)]
        del columns["status"]
        for (name, column, plain), (new_name, cells) in zip(cases, columns.items(), strict=True):
            warned = f"'{name}'" in warning or f"'{new_name}'" in warning
            assert not (plain and warned), name
            escaped = name.encode("unicode_escape").decode() if suffix == ".fits" else name
            assert new_name == escaped or warned
            for cell, missing, found in zip(column.values, column.missing, cells, strict=True):
                if column.values.dtype.kind == "S":
                    assert same_text(b"" if missing else bytes(cell), found, warned), name
                else:
                    assert same_number(None if missing else cell, found, warned), name

    table = Table.read(path)
    assert len(table) == ROWS
    if suffix != ".csv":
        for case, column in zip(cases, table.columns[2:].values(), strict=True):
            unit = case.column.unit and units.Unit(case.column.unit, parse_strict="silent")
            assert column.unit == unit or str(column.unit) == str(unit)
    if suffix == ".fits":
        with fits.open(path) as file:
            file.verify("exception")
