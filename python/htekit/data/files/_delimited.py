"""Text files with separated cells, gzipped or not.

Polars parses the cells. It would pad a short row without a word and cannot say on which line a row
stood, so the rows are numbered and their widths are checked first.
"""

from __future__ import annotations

import csv
import gzip
import re
from collections import Counter
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl

from htekit._arguments import require_memory
from htekit._text import tidy
from htekit.data._spelling import Header
from htekit.data.files import _layout
from htekit.data.files._request import Request
from htekit.data.files._stored import StoredTable
from htekit.errors import InputError

_MARKS = ",;\t|"
_QUOTED = '"(?:[^"]|"")*"'
_USUAL_DECIMAL = {",": ".", ";": ","}


def read(path: Path, request: Request) -> StoredTable:
    rows, separator = _from_header_down(_decoded(path, request), request, path.name)
    text, mark = pl.col("text"), re.escape(separator)
    rows = _strictly_quoted(rows.filter(text.str.contains(rf'[^\s"{mark}]')), separator)
    names, notes = _names(rows, separator)
    header, body, width = Header(names), rows.slice(1), len(names)
    request.require_room(header, body.height, text=True)
    if width == 1 and body.height:
        # In a file of one column, an empty line is the only way to write a missing value.
        lines = pl.int_range(rows["row"][0] + 1, rows["row"][-1] + 1, eager=True).to_frame("row")
        body = lines.join(body, on="row", how="left", maintain_order="left")

    positions, distinct = request.positions(header), header.distinct()
    grid = _parse(body["text"], separator, width, sorted({0, *positions}))
    alone = text.str.contains(f'^(?:{_QUOTED}|[^"{mark}]*){mark}*$')
    table = _layout.table_of(
        pl.DataFrame({distinct[at]: grid[str(at)] for at in positions}),
        header,
        body.select("row", first=grid["0"], alone=alone),
    )
    ragged = body.head(len(table.rows)).filter(pl.col("width") != width)
    if ragged.height:
        row, found = ragged.select("row", "width").row(0)
        raise InputError(
            f"Row {row} of {path.name} has {found} cell{'s' * (found > 1)} where the header has "
            f"{width}, so the file may be cut short, or its values in the wrong columns. Complete "
            f"the row or delete it, and put any value that contains {separator!r} in double quotes."
        )
    usual = _USUAL_DECIMAL.get(separator)
    return replace(table, separator=separator, usual_decimal=usual, notes=notes + table.notes)


def _decoded(path: Path, request: Request) -> str:
    import charset_normalizer

    blocks: list[bytes] = []
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        # A compressed file does not tell its size, so memory is checked as it unfolds.
        while block := file.read(1 << 26):
            blocks.append(block)
            require_memory(
                f"Reading {path.name}", 4 * sum(map(len, blocks)), remedy="Save it as Parquet."
            )
    # A table has too few words to weigh every encoding: "≥65" in UTF-8 would pass for Japanese.
    match = charset_normalizer.from_bytes(
        b"".join(blocks),
        steps=1,
        chunk_size=1,
        cp_isolation=[request.encoding] if request.encoding else ["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        threshold=float("inf"),
    ).best()
    if match is None:
        raise InputError(
            f"{path.name} is not text in {request.encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Name its own with encoding, or give the file the extension of its format."
        )
    text = str(match).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _rows(text: str, marks: str) -> pl.DataFrame:
    """Each row's `text`, and as `row` the line on which it starts: a quoted cell may span lines."""
    if '"' not in text:
        lines = pl.read_lines(text.encode(), name="text")
        return lines.with_columns(row=pl.int_range(1, pl.len() + 1))
    cell = rf"(?: *{_QUOTED} *|[^{marks}\n]*)"
    rows = pl.Series([text + "\n"]).str.extract_all(rf"{cell}(?:[{marks}]{cell})*\n").explode()
    heights = rows.str.count_matches("\n", literal=True).cast(pl.Int64)
    return pl.DataFrame(
        {"text": rows.str.strip_suffix("\n"), "row": heights.cum_sum() - heights + 1}
    )


def _from_header_down(text: str, request: Request, name: str) -> tuple[pl.DataFrame, str]:
    """The rows from the header down, and their separator."""
    top = re.match(rf"(?:.*\n?){{0,{2 * _layout.HEAD_ROWS}}}", text)
    head = _rows(top[0] if top else "", _MARKS).filter(pl.col("text").str.contains(r'[^\s",;|]'))
    lines = head["text"].head(_layout.HEAD_ROWS).to_list()
    if not lines:
        raise InputError(f"{name} is empty. Give column names, and a row a patient.")

    def cells(marks: str) -> list[list[str]]:
        cell = re.compile(f'(?:^|[{marks}])(?: *"([^"]*)"|([^{marks}]*))')
        plain = str.maketrans(marks, marks[0] * len(marks))
        return [
            list(map("".join, cell.findall(line)))
            if '"' in line
            else line.translate(plain).split(marks[0])
            for line in map(str.strip, lines, repeat(" "))
        ]

    def evidence(grid: list[list[str]]) -> tuple[int, bool]:
        return max(map(request.matches, grid)), 2 * sum(len(row) > 1 for row in grid) > len(grid)

    def regularity(grid: list[list[str]]) -> tuple[int, bool, int]:
        return *evidence(grid), max(Counter(map(len, grid)).values())

    # Split at its decimal commas, a row would be so much wider than the header as to hide it.
    marked = max(cells(_MARKS), cells(_MARKS.replace(",", "")), key=regularity)
    grid = max(marked, cells(" "), key=evidence)
    place = _layout.find_header(grid, request)
    _layout.refuse_split_header(grid, place, request)
    unquoted = re.sub(_QUOTED, "", lines[place])
    header = lines[place].replace('"', "")
    found = {mark: request.matches(header.split(mark)) for mark in _MARKS if mark in unquoted}
    marks = "".join(mark for mark in found if found[mark] == max(found.values()))
    separator = marks or (" " if len(grid[place]) > 1 else ",")
    if len(marks) > 1:
        # Titles would mislead the sniffer, so it sees only the header and the rows below it.
        separator = csv.Sniffer().sniff("\n".join(lines[place : place + 20]), marks).delimiter
    return _rows(text, separator).filter(pl.col("row") >= head["row"][place]), separator


def _strictly_quoted(rows: pl.DataFrame, separator: str) -> pl.DataFrame:
    """The rows with their `width`, and with no padding around quotes or quote in a bare cell."""
    text, mark = rows["text"], re.escape(separator)
    if separator == " ":
        text = text.str.extract_all(rf"{_QUOTED}\S*|\S+").list.join(" ")
    unquoted = text
    if text.str.contains('"', literal=True).any():
        cell = f'(?:{_QUOTED}|[^"{mark}]*)'
        loose = (~text.str.contains(f"^{cell}(?:{mark}{cell})*$")).arg_true()
        cells = re.compile(f"(?:^|{mark})(?: *({_QUOTED}) *(?={mark}|$)|([^{mark}]*))")
        mended = []
        for row, found in zip(rows["row"][loose], map(cells.findall, text[loose]), strict=True):
            if any(bare.lstrip().startswith('"') for _, bare in found):
                raise InputError(
                    f"Row {row} has a double quote that is not closed at the end of its cell. "
                    "Remove it, or quote the whole cell and write each quote inside it twice."
                )
            quoted = (whole or '"' + bare.replace('"', '""') + '"' for whole, bare in found)
            mended.append(separator.join(quoted))
        text = text.scatter(loose, mended) if mended else text
        unquoted = text.str.replace_all('"[^"]*"', "")
    # Polars removes a character faster than it counts one.
    rest = unquoted.str.replace_all(separator, "", literal=True)
    return rows.with_columns(text=text, width=unquoted.str.len_bytes() - rest.str.len_bytes() + 1)


def _names(rows: pl.DataFrame, separator: str) -> tuple[list[str], tuple[str, ...]]:
    """A name for each cell of the usual row, and a sentence if rows begin with R's names."""
    head = rows.head(_layout.HEAD_ROWS)
    usual = min(head["width"].slice(head.height > 1).mode())
    # Read as one column, with a name in each row, a wide header takes far less time.
    as_column: dict[str, Any] = {"separator": "\0", "eol_char": separator, "has_header": False}
    header = pl.read_csv(f"{head['text'][0]}{separator}".encode(), infer_schema=False, **as_column)
    names = [tidy(name or "") for name in header.to_series()]
    if usual == len(names):
        return names, ()
    width = max(head["width"].head(20))
    body = _parse(head["text"].slice(1, 19), separator, width, list(range(width)))
    # Either the header or the rows may end in bare separators.
    spare = [*names[usual:], *(cell for row in body.rows() for cell in row[len(names) :])]
    if not any(cell and cell.strip() for cell in spare):
        return (names + [""] * usual)[:usual], ()
    # Among commas, an unquoted decimal comma would also make every row one cell longer.
    could_be_r = separator != "," or head["text"].str.starts_with('"').all()
    if usual == len(names) + 1 and could_be_r and body["0"].is_unique().all():
        return ["", *names], ("Each row has one cell more than the header: R's row name.",)
    return names, ()


def _parse(text: pl.Series, separator: str, width: int, positions: list[int]) -> pl.DataFrame:
    """The cells at these positions, as text in columns that are named by position."""
    lines = pl.Series([separator.join(map(str, range(width)))]).append(text.fill_null(""))
    return pl.read_csv(
        lines.append(pl.Series([""])).str.join("\n").cast(pl.Binary).item(),
        separator=separator,
        columns=positions,
        infer_schema=False,
        null_values=[""],
        truncate_ragged_lines=True,
    )
