"""CSV and TSV."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import polars as pl

from htekit._arguments import require_memory
from htekit.data._numbers import Notation, evident_mark
from htekit.data._table import Table
from htekit.data.files import _layout
from htekit.data.files._request import Request
from htekit.errors import InputError

_BATCH_CELLS = 100_000
_SAMPLE_CHARACTERS = 4000

Record = tuple[int, list[str]]


def read(path: Path, request: Request) -> Table:
    require_memory(f"Reading {path.name}", 3 * path.stat().st_size, remedy="Save it as Parquet.")
    encoding = request.encoding or _encoding(path)
    with path.open(encoding=encoding, newline="") as file:
        lines = chain([file.readline().removeprefix("\ufeff")], file)
        top = list(islice(lines, _layout.HEAD_ROWS))
        separator = _separator(top)
        records = _records(chain(top, lines), separator)
        head = list(islice(records, _layout.HEAD_ROWS))
        place = _layout.find_header([row for _, row in head], request)
        body = head[place + 1 :]
        names = _names(head[place][1], [row for _, row in body])
        header = _layout.header_of(names)
        positions = request.positions(header)
        grid = _grid(chain(body, records), len(names), positions)

    notes = _layout.count_notes(grid["first"], grid["alone"], len(names))
    grid, below = grid.head(grid.height - notes), grid.tail(notes)
    ragged = grid.filter(pl.col("width") != len(names))
    if ragged.height:
        raise InputError(
            f"Row {ragged['row'][0]} of {path.name} has {ragged['width'][0]} cells where the "
            f"header has {len(names)}, so its values may be in the wrong columns. Complete it, "
            f"and put any value that contains {separator!r} in double quotes."
        )
    distinct = header.distinct()
    cells = pl.DataFrame({distinct[position]: grid[str(position)] for position in positions})
    _layout.refuse_totals(cells, grid["first"], grid["row"])
    sample = pl.Series([cell for _, row in body for cell in row], dtype=pl.String)
    return Table(
        cells,
        header,
        grid["row"],
        notation=Notation(evident_mark(sample), point_is_usual=separator == ","),
        separator=separator,
        notes=_layout.describe_notes(below["row"]),
    )


def _encoding(path: Path) -> str:
    import charset_normalizer

    match = charset_normalizer.from_path(path).best()
    if match is None:
        raise InputError(
            f"{path.name} is not text in an encoding that can be recognised. Name it with "
            "encoding, or give the file the extension of its format."
        )
    return match.encoding


def _separator(top: list[str]) -> str:
    import clevercsv

    sample = "".join(top)[:_SAMPLE_CHARACTERS]
    dialect = (
        clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
        if sample.strip()
        else None
    )
    return (dialect and dialect.delimiter) or ","


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        if any(map(str.strip, row)):
            yield line, row
        line = reader.line_num + 1


def _names(names: list[str], body: list[list[str]]) -> list[str]:
    """The header, as wide as the rows where only one of them ends in bare separators."""
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    spare = chain(names[usual:], *(row[len(names) :] for row in body))
    return names if any(map(str.strip, spare)) else (names + [""] * usual)[:usual]


def _grid(records: Iterator[Record], width: int, positions: list[int]) -> pl.DataFrame:
    """The wanted cells by position, after each row's line, width and first cell."""
    schema = {"row": pl.Int64, "width": pl.Int64, "alone": pl.Boolean, "first": pl.String}
    schema |= {str(position): pl.String for position in positions}
    pick = itemgetter(0, *positions)
    parts = [pl.DataFrame(schema=schema)]
    while batch := [
        (line, len(row), not any(row[1:]), *pick(row if len(row) >= width else row + [""] * width))
        for line, row in islice(records, max(_BATCH_CELLS // len(schema), 1000))
    ]:
        parts.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    return pl.concat(parts, rechunk=True)
