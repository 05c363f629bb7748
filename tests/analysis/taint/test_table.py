from itertools import product

import pytest

from upriver._analysis.taint.table import Authority, Influence, decide
from upriver._analysis.workspace.harms import Consequence

ANY = "*"
ROWS = [
    (ANY, "NONE", ANY, None),
    (ANY, "COVERT_ORDER", "NONE DELEGATED", "error"),
    ("NONE", "VALUE ORDER", ANY, None),
    ("NONE", "COVERT_ORDER", "ASKED", None),
    ("LOW HIGH", "VALUE ORDER COVERT_ORDER", "ASKED", "warning"),
    ("LOW HIGH", "VALUE ORDER", "DELEGATED", "warning"),
    ("LOW", "VALUE", "NONE", "warning"),
    ("LOW", "ORDER", "NONE", "error"),
    ("HIGH", "VALUE ORDER", "NONE", "error"),
]


def cells(row):
    kinds = zip((Consequence, Influence, Authority), row, strict=False)
    return list(
        product(*(k if names == ANY else [k[n] for n in names.split()] for k, names in kinds))
    )


@pytest.mark.parametrize("row", ROWS, ids=lambda row: "-".join(row[:3]))
def test_a_row(row):
    assert {decide(*cell) for cell in cells(row)} == {row[3]}


def test_the_rows_cover_each_case_once():
    assert sorted(cell for row in ROWS for cell in cells(row)) == cells([ANY] * 3)
