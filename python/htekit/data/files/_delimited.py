"""CSV and TSV."""

from __future__ import annotations

import re
from collections import Counter
from itertools import chain, islice
from pathlib import Path

import polars as pl

from htekit._arguments import require_memory
from htekit.data._numbers import Notation, evident_mark
from htekit.data._table import Table
from htekit.data.files import _layout
from htekit.data.files._records import Splitter, records
from htekit.data.files._request import Request
from htekit.errors import InputError

_SEPARATORS = ",;\t|"
_QUOTED = re.compile('"[^"]*"')
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read(path: Path, request: Request) -> Table:
    require_memory(f"Reading {path.name}", 3 * path.stat().st_size, remedy="Save it as Parquet.")
    with path.open(encoding=request.encoding or _encoding(path)) as file:
        top = [file.readline().removeprefix("\ufeff"), *islice(file, _layout.HEAD_ROWS)]
        separator = max(_SEPARATORS, key=lambda mark: _fit(top, mark, request))
        head = [
            (end, row)
            for _, end, row in islice(records(chain(top, file), separator), _layout.HEAD_ROWS)
            if any(map(str.strip, row))
        ]
        if not head:
            raise InputError(f"{path.name} is empty. Give column names, and a row a patient.")
        place = _layout.find_header([row for _, row in head], request)
        line, names = head[place]
        body = [row for _, row in head[place + 1 :]]
        header = _layout.header_of(_as_wide_as_rows(names, body))
        positions, width = request.positions(header), len(header.names)
        request.require_room(header, _count_lines(path) - (line - 1), text=True)
        file.seek(0)
        for _ in range(line - 1):
            file.readline()
        grid = Splitter(separator, width, sorted({0, *positions})).read(file, line)

    if width == 1 and grid.height:
        # Here an empty line is the only way to write a patient whose value is missing.
        lines = pl.int_range(line, grid["row"][-1] + 1, dtype=pl.UInt32, eager=True).to_frame("row")
        grid = lines.join(grid, on="row", how="left", maintain_order="left")
    notes = _layout.count_notes(grid["0"], grid["alone"], width)
    grid, below = grid.head(grid.height - notes), grid.tail(notes)
    distinct = header.distinct()
    cells = pl.DataFrame({distinct[position]: grid[str(position)] for position in positions})
    _layout.refuse_totals(cells, grid["0"], grid["row"])
    ragged = grid.select("row", "width").filter(pl.col("width") != width)
    if ragged.height:
        row, found = ragged.row(0)
        raise InputError(
            f"Row {row} of {path.name} has {found} cell{'s' * (found > 1)} where the header has "
            f"{width}, so its values may be in the wrong columns. Complete it or delete it, and "
            f"put any value that contains {separator!r} in double quotes."
        )
    sample = pl.Series([cell for row in body for cell in row], dtype=pl.String)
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

    # A table has too few words to weigh encodings by: "≥65" in UTF-8 would pass for Japanese.
    match = charset_normalizer.from_path(
        path, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Name its own with "
            "encoding, or give the file the extension of its format."
        )
    return match.encoding


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _fit(top: list[str], separator: str, request: Request) -> tuple[int, int]:
    """The right separator brings out the wanted names, and rows of one width."""
    widths = Counter(_QUOTED.sub("", line).count(separator) for line in top)
    del widths[0]
    rows = (line.replace('"', "").split(separator) for line in top)
    return max(map(request.matches, rows)), max(widths.values(), default=0)


def _as_wide_as_rows(names: list[str], body: list[list[str]]) -> list[str]:
    """Either the header or the rows may end in bare separators."""
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    spare = chain(names[usual:], *(row[len(names) :] for row in body))
    return names if any(map(str.strip, spare)) else (names + [""] * usual)[:usual]
