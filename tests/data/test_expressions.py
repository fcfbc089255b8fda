import contextlib

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htekit import InputError
from htekit.data import Table, filter_rows
from htekit.data._formula import Formula

FRAME = pl.DataFrame(
    {
        "a": pl.Series([100, 2, None], dtype=pl.Int8),
        "b": [None, 5.0, 1.0],
        "sex": ["Male", " MALE", "female"],
        "sbp (mmHg)": ["120", "130", "unknown"],
        "from": ["2020-01-31", "2020-03-01", None],
        "to": ["2020-02-01 12:00", "2020-03-01", "2021-01-01"],
        "day": ["31/01/2020", "01/03/2020", "02/03/2020"],
    }
)


def value(text):
    table = Table.of(FRAME)
    return Formula.parse(text, table.header).column(table).cells.to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * a", [10_000, 4, None]),
        ("A / 8", [12.5, 0.25, None]),
        ("least(a, 50)", [50, 2, None]),
        ("greatest(a, least(b, 3))", [None, 3, None]),
        ("coalesce(least(a, 50), 0)", [50, 2, 0]),
        ("coalesce(a, 0) + least(b, 3)", [None, 5, 1]),
        ("CASE WHEN a > 50 THEN 'High' ELSE 'Low' END", ["High", "Low", None]),
        ("CASE WHEN a IS NULL THEN 0 ELSE a END", [100, 2, 0]),
        ("(a + b) IS NULL", [True, False, True]),
        ("a > 1 OR b > 1", [None, True, None]),
        ("a NOT IN (2, 3)", [True, False, None]),
        ("a = '2'", [False, True, None]),
        ("sex = 'male' AND a BETWEEN 1 AND 5", [False, True, None]),
        ("'FEMALE' <> upper(sex)", [True, True, False]),
        ("sex LIKE 'F%'", [False, False, True]),
        ("sex IN ('female', 'select -- from & |')", [False, False, True]),
        ("CAST(nullif(\"sbp (mmHg)\", 'unknown') AS DOUBLE)", [120, 130, None]),
        ('to - "from"', [1.5, 0, None]),
        ("\"from\" >= DATE '2020-03-01'", [False, True, None]),
        ("date_part('year', to)", [2020, 2020, 2021]),
    ],
)
def test_values(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a IN (SELECT a FROM read_csv('other.csv'))", "SELECT and FROM"),
        ("a IN (sElEcT 1)", "SELECT and FROM"),
        ("a -- note", "Comments"),
        ("a /* note */ + 1", "Comments"),
        ("a > 1 & b > 1", "AND and OR"),
        ("a > 1 | b > 1", "AND and OR"),
        ("a - avg(a)", "row by row"),
        ("COLUMNS('a')", "row by row"),
        ("a, b", "Cannot use"),
        ("a + 1 b", "operator is missing"),
        ("a +", "incomplete"),
        ("(a + 1", "bracket"),
        ("1 + 1", "names no column"),
        ("1 / (a - 2)", "inf in row 2, where a is '2'"),
        ("sqrt(a - 3)", "nan in row 2"),
        ("least(sexx, 1)", "Did you mean 'sex'"),
        ("sbp (mmhG", r"Did you mean 'sbp \(mmHg\)'"),
        ('sex = "male"', "single quotes"),
        ("sex = 'mael'", "never 'mael'"),
        ("sex = ''", "IS NULL"),
        ("sex + 1", "Cannot use"),
        ("a > '50'", "alphabet"),
        ("day > '01/02/2020'", "alphabet"),
        ('"sbp (mmHg)" > 1', "'unknown' in row 3"),
        ("(" * 40 + "a" + ")" * 40, "nested"),
        ("least(1, " * 25 + "a" + ")" * 25, "too deeply"),
        ("a" + "+a" * 2000, "operators"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        value(text)


def test_the_longest_chain_is_computed():
    assert value("a" + "+a" * 500) == [50_100, 1002, None]


PIECES = "a b sex to 1 0 'male' ' \" ( ) , + / = < AND NOT IN IS NULL least coalesce CASE END AS"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split()), min_size=1, max_size=7))
def test_any_text_gives_a_column_or_an_input_error(pieces):
    with contextlib.suppress(InputError):
        assert len(value(" ".join(pieces))) == FRAME.height


def test_a_filter_keeps_the_rows_known_to_meet_it():
    assert filter_rows(FRAME, "a > 50 OR b > 2").equals(FRAME.head(2))
    assert filter_rows(FRAME, "least(a, 1) = 1").equals(FRAME.head(2))
    for where in ("a + 1", "sex"):
        with pytest.raises(InputError, match="true or false"):
            filter_rows(FRAME, where)
