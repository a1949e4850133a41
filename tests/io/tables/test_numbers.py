import math
import random

import numpy as np
import pyarrow as pa
import pytest

from onoff_jax.io.tables.formats.arrow import parse_numbers
from onoff_jax.io.tables.numbers import AmbiguousNumber, Marks, parse_number

POINT, COMMA, UNKNOWN = Marks(".", ","), Marks(",", "."), Marks("")


@pytest.mark.parametrize(
    ("cell", "marks", "value"),
    [
        ("1.234", POINT, 1.234),
        ("1,234", POINT, 1234),
        ("1.234", COMMA, 1234),
        ("1,234", COMMA, 1.234),
        ("0,125", UNKNOWN, 0.125),
        ("1234,567", UNKNOWN, 1234.567),
        ("1,234,567", UNKNOWN, 1234567),
        ("1.234,5", UNKNOWN, 1234.5),
        ("1'234.5", UNKNOWN, 1234.5),
        ("−2,5e-1", UNKNOWN, -0.25),
        ("1,2,3", POINT, math.nan),
        ("1_000", POINT, math.nan),
        ("10³", POINT, math.nan),
        ("1/0", POINT, math.nan),
    ],
)
def test_spellings(cell, marks, value):
    np.testing.assert_equal(parse_number(cell, marks, ratio=True), value)


@pytest.mark.parametrize("marks", [POINT, COMMA, UNKNOWN, Marks()])
def test_a_cell_reads_the_same_in_any_company(marks):
    """The column parser has a fast path for columns of plain numbers and one for the rest."""
    rng = random.Random(1)
    bits = ["1", "0", "25", "234", ".", ",", "e", "-", "+", "/", " ", "x", "inf", "nan", "e999"]
    for _ in range(600):
        cell = "".join(rng.choices(bits, k=rng.randint(0, 4))).strip()
        for column in ([cell], [cell, "---"], [cell, "0.5"]):
            try:
                expected = parse_number(cell, marks, ratio=True)
            except AmbiguousNumber:
                with pytest.raises(AmbiguousNumber):
                    parse_numbers(pa.array(column), marks, ratio=True)
                continue
            found = parse_numbers(pa.array(column), marks, ratio=True)[0]
            np.testing.assert_equal(found, expected if math.isfinite(expected) else math.nan, cell)
