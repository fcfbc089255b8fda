"""CSV as people save it gives the clean file's values, or an error that names the cause."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from htekit import InputError
from htekit.data import read_table, write_csv
from htekit.data.files import _records

CLEAN = "id,age,city\n1,61.5,Zürich\n2,70,Orléans\n3,,Zürich\n4,48.25,Málaga\n"
VALUES = [(61.5, "Zürich"), (70.0, "Orléans"), (None, "Zürich"), (48.25, "Málaga")]


@pytest.fixture
def read(tmp_path):
    def read(text, columns=("age", "city"), saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "t.csv", columns=columns, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("61.5", '"61,5"').replace("48.25", '"48,25"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",Zürich", ', "Zürich" '),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1),
        'Trial "A", by age\nExported, 2024\n\n' + CLEAN,
        ",Baseline,\n" + CLEAN,
        CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
        CLEAN + "* Age is at entry.\nSource: registry,,\n",
        CLEAN.replace("age", "AGE "),
        CLEAN.replace("3,,Z", "3,NA,z"),
        CLEAN.replace("3,,Zü", "3, . ,Zu\u0308"),
        CLEAN.replace("70", "7.0E+01"),
    ],
)
def test_the_clean_result(read, text):
    assert read(text).frame.rows() == VALUES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings(read, encoding):
    assert read(CLEAN, saved_as=encoding).frame.rows() == VALUES


def test_a_named_encoding(read):
    assert read(CLEAN, saved_as="cp850", encoding="cp850").frame.rows() == VALUES
    for encoding in ("utf-8", "no such"):
        with pytest.raises(InputError, match="encoding"):
            read(CLEAN, saved_as="cp850", encoding=encoding)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN.replace("70", "seventy"), "'age' is 'seventy' in row 3"),
        ("Title\n\n" + CLEAN.replace("70", "<5"), "'age' is '<5' in row 5"),
        (CLEAN.replace("70", "None"), "'None' in row 3"),
        (CLEAN.replace("70", "#DIV/0!"), "row 3"),
        (CLEAN.replace("70", "inf"), "row 3, which is not a finite"),
        (CLEAN.replace("70", '"70,5"'), "'70,5' in row 3"),
        (CLEAN.replace("70", "70,5"), "Row 3 of t.csv has 4 cells"),
        (CLEAN.replace("70,", ""), "Row 3 of t.csv has 2 cells"),
        (CLEAN.replace("Orl", '"Orl'), "Row 3 has a double quote"),
        (CLEAN + "Total,179.75,\n", "Row 6 begins with 'Total'"),
        (CLEAN.replace("id", "age"), "Columns 1 and 2 are each named 'age'"),
        (CLEAN.replace("age", "agee"), "Did you mean 'agee'"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        _ = read(text).frame


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,234",x\n5,y\n', None),
        ("a;b\n1.234;x\n5;y\n", None),
        ("a;b\n1,234;x\n5;y\n", None),
        ('a,b\n1.234,"1,2"\n5,y\n', None),
        ('a,b\n"1,234","1,2"\n5,y\n', [1.234, 5]),
        ("a,b\n1.234,x\n5,y\n", [1.234, 5]),
        ("a;b\n1.234;0,5\n5;1\n", [1234, 5]),
        ("a;b\n1,234;0,5\n5;1\n", [1.234, 5]),
        ('a,b\n"1,234",0.5\n5,1\n', [1234, 5]),
        ("a;b\n1.234,5;x\n\u22125;y\n", [1234.5, -5]),
        ("a;b\n1 234;x\n0,125;y\n", [1234, 0.125]),
    ],
)
def test_a_mark_is_read_only_on_evidence(read, text, expected):
    if expected:
        assert read(text, ["a"]).frame["a"].to_list() == expected
        return
    with pytest.raises(InputError, match="row 2, where the mark could"):
        _ = read(text, ["a"]).frame
    assert {read(text, ["a"], decimal=mark).frame["a"][0] for mark in ".,"} == {1.234, 1234}


def test_narrow_files(read):
    assert read("age\n\n1\n\n2\n\n", ["age"]).frame["age"].to_list() == [None, 1, None, 2]
    assert read('"","age"\n"1",70\n', None).frame["age"].to_list() == [70]
    assert read("age,group\n70,\u226565\n", ["group"]).frame.item() == "\u226565"


cell = st.text('ab1,"\n', max_size=5).map(lambda text: f"x{text}")


@given(rows=st.lists(st.tuples(cell, cell, cell), max_size=12), block=st.integers(1, 60))
def test_blocks_agree_with_the_csv_module(rows, block):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    text.seek(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_records, "_BLOCK_CHARACTERS", block)
        grid = _records.Splitter(",", 3, [0, 2]).read(text, 1)
    assert grid.select("0", "2").rows() == [(row[0], row[2]) for row in rows]
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert grid["row"].to_list() == [1 + sum(heights[:at]) for at in range(len(rows))]


def test_written_text_is_never_a_formula(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-A1", "+cmd|x", "-5.5", "++", "a=b"]
    write_csv(pl.DataFrame({"=name": texts, "n": -1.5}), tmp_path / "t.csv")
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        ["'=name", "n"],
        *(["'" + text, "-1.5"] for text in texts[:4]),
        *([text, "-1.5"] for text in texts[4:]),
    ]
