"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from htekit.data._table import Table
from htekit.data.files import _layout
from htekit.data.files._request import Request

if TYPE_CHECKING:
    from fastexcel import ExcelReader


def read(path: Path, request: Request) -> Table:
    import fastexcel

    book = fastexcel.read_excel(path)
    sheets = book.sheet_names
    if request.sheet is not None:
        sheets = [request.choose("sheet", dict.fromkeys(sheets, ()))]
    grids = {name: _text(book, name) for name in sheets}
    places, headers = {}, {}
    for name, grid in grids.items():
        head = grid.head(_layout.HEAD_ROWS).fill_null("").rows()
        if any(cell.strip() for row in head for cell in row):
            places[name] = _layout.find_header(head, request)
            headers[name] = head[places[name]]
    sheet = request.choose("sheet", headers)
    grid, header = grids[sheet], _layout.header_of(headers[sheet])
    positions = request.positions(header)

    grid = _with_all_digits(book, sheet, grid, positions)
    filled = pl.all().str.strip_chars().fill_null("") != ""
    counts = grid.select(pl.sum_horizontal(filled)).to_series()
    rows = pl.int_range(1, grid.height + 1, eager=True)
    body = (counts > 0) & (rows > places[sheet] + 1)
    grid, rows, counts = grid.filter(body), rows.filter(body), counts.filter(body)
    first_cells = grid.to_series()
    notes = _layout.count_notes(first_cells, (counts == 1) & first_cells.is_not_null(), grid.width)
    height = grid.height - notes
    distinct = header.distinct()
    cells = pl.DataFrame({distinct[at]: grid.to_series(at).head(height) for at in positions})
    _layout.refuse_totals(cells, first_cells.head(height), rows.head(height))
    which = (f"The data are on the sheet {sheet!r}.",) * (len(book.sheet_names) > 1)
    return Table(
        cells, header, rows.head(height), notes=which + _layout.describe_notes(rows.tail(notes))
    )


def _text(book: ExcelReader, sheet: str) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()


def _with_all_digits(
    book: ExcelReader, sheet: str, grid: pl.DataFrame, positions: list[int]
) -> pl.DataFrame:
    """As text, a numeric cell comes rounded to nine decimals."""
    exact = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return grid.with_columns(
        pl.when(grid[name].cast(pl.Float64, strict=False) != exact[name])
        .then(exact[name].cast(pl.String))
        .otherwise(grid[name])
        for name in map(grid.columns.__getitem__, positions)
    )
