"""Printing: results to standard output, notes to standard error, and no text read as markup."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from htekit.pages.numbers import MINUS, UNDEFINED, with_error

if TYPE_CHECKING:
    import polars as pl

# This is wider than any table, so that a narrow terminal wraps lines and no number is cut short.
_TABLE_WIDTH = 1000


def print_lines(lines: Iterable[str]) -> None:
    """Print paragraphs of a result."""
    for line in lines:
        print(line)


def print_note(note: str) -> None:
    """Print what is not a result, such as where a file went."""
    print(note, file=sys.stderr)


def print_table(frame: pl.DataFrame, *, title: str | None = None, decimals: int = 4) -> None:
    """Print every row, with numbers to the right and nulls blank.

    A struct of a simulated `value` and its `se` is printed with the digits that the error supports.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.schema.items():
        table.add_column(
            Text(name), justify="right" if dtype.is_numeric() or dtype.is_nested() else "left"
        )
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value, decimals)) for value in row))
    print(f"\n{title}" if title else "")
    Console(width=_TABLE_WIDTH).print(table)


def _cell(value: object, decimals: int) -> str:
    if value is None:
        return ""
    if isinstance(value, dict):
        # Plain hyphens survive any terminal, and a paste into a program.
        return with_error(**value).replace(MINUS, "-").replace(UNDEFINED, "-")
    return f"{value:z.{decimals}f}" if isinstance(value, float) else str(value)
