"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from htekit.data._numbers import Notation, evident_mark
from htekit.data._table import Table
from htekit.data.files import _layout
from htekit.data.files._excel_errors import error_cells
from htekit.data.files._request import Request

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader


def read(path: Path, request: Request) -> Table:
    import fastexcel

    book = fastexcel.read_excel(path)
    sheets = book.sheet_names
    if request.sheet is not None:
        sheets = [request.choose("sheet", dict.fromkeys(sheets, ()))]
    grids = {name: _load(book, name, "string") for name in sheets}
    places, headers = {}, {}
    for name, grid in grids.items():
        head = grid.head(_layout.HEAD_ROWS).fill_null("").rows()
        if any(cell.strip() for row in head for cell in row):
            places[name] = _layout.find_header(head, request)
            headers[name] = head[places[name]]
    sheet = request.choose("sheet", headers)
    grid, header = grids[sheet], _layout.header_of(headers[sheet])
    positions = request.positions(header)

    numbers = _numbers(book, sheet, grid)
    grid = _with_errors(grid, book, sheet, error_cells(path, sheet))
    filled = pl.all().str.strip_chars().fill_null("") != ""
    counts = grid.select(pl.sum_horizontal(filled)).to_series()
    rows = pl.int_range(1, grid.height + 1, eager=True)
    body = (counts > 0) & (rows > places[sheet] + 1)
    grid, rows, counts = grid.filter(body), rows.filter(body), counts.filter(body)
    first_cells = grid.to_series()
    notes = _layout.count_notes(first_cells, (counts == 1) & first_cells.is_not_null(), grid.width)
    height = grid.height - notes
    grid, numbers = grid.head(height), numbers.filter(body).head(height)
    _layout.refuse_totals(grid[:, positions], first_cells.head(height), rows.head(height))
    distinct = header.distinct()
    cells = {distinct[at]: _cells(grid[:, at], numbers[:, at]) for at in positions}
    typed_as_text = [text.filter(each.is_null()) for text, each in zip(grid, numbers, strict=True)]
    mark = evident_mark(pl.concat([text.head(_layout.HEAD_ROWS) for text in typed_as_text]))
    which = (f"The data are on the sheet {sheet!r}.",) * (len(book.sheet_names) > 1)
    return Table(
        pl.DataFrame(cells),
        header,
        rows.head(height),
        notation=Notation(mark, point_is_usual=False),
        stores_floats=True,
        notes=which + _layout.describe_notes(rows.tail(notes)),
    )


def _load(book: ExcelReader, sheet: str, dtype: DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _with_errors(
    grid: pl.DataFrame, book: ExcelReader, sheet: str, errors: dict[int, dict[int, str]]
) -> pl.DataFrame:
    """The grid with the text of its error cells, as the sheet would have them if saved as CSV."""
    if not errors:
        return grid
    # The grid starts at the first column that is in use.
    columns = book.load_sheet(sheet, header_row=None, dtypes="string").selected_columns
    return grid.with_columns(
        grid[:, column.index].scatter(list(found), list(found.values()))
        for column in columns
        if (found := errors.get(column.absolute_index))
    )


def _numbers(book: ExcelReader, sheet: str, grid: pl.DataFrame) -> pl.DataFrame:
    """The cells that are stored as numbers, which as text come rounded to nine decimals."""
    # Text that spells a number converts to a float too, but not to a boolean.
    floats, booleans = _load(book, sheet, "float"), _load(book, sheet, "boolean")
    return pl.select(
        pl.when(boolean.is_not_null() & ~text.is_in(["true", "false"])).then(number)
        for text, number, boolean in zip(grid, floats, booleans, strict=True)
    )


def _cells(text: pl.Series, numbers: pl.Series) -> pl.Series:
    if numbers.null_count() == text.null_count():
        return numbers
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    # Among text, a stored 1.234 is written 1.2340, which no one could take for a thousand.
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    return exact.str.replace(r"^-?[1-9]\d{0,2}\.\d{3}$", "${0}0").fill_null(text)
