"""A table whose columns have a meaning."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from htekit._arguments import choice
from htekit._fork import require_polars
from htekit.data.columns._column import Column, Notation
from htekit.data.columns._levels import Mask
from htekit.data.columns._times import ORDERS
from htekit.data.files import Request, Source, StoredTable, read_stored
from htekit.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Table(StoredTable):
    """The rows of a file or frame, as `read_table` returns them."""

    decimal: str | None = None
    dates: str | None = None
    asked_for: frozenset[str] = frozenset()
    kept: pl.Series | None = None
    """The rows that `column` gives, if not all."""
    _columns: dict[str, Column] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Table of {self.name}: {self.cells.height:,} rows, {self.cells.width:,} columns>"

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The values as they are meant: Float64, Boolean, dates, or text for labels and words.

        A column that cannot be read so is an error if it was asked for, and else stays as stored.
        """
        columns = {}
        for name in self.cells.columns:
            try:
                columns[name] = _meant(self.stored_column(name))
            except InputError:
                if name in self.asked_for:
                    raise
                columns[name] = self.cells[name]
        return pl.DataFrame(columns)

    @property
    def height(self) -> int:
        """The number of rows that `column` gives."""
        return len(self.rows) if self.kept is None else int(self.kept.sum())

    @property
    def has_decimal_commas(self) -> bool:
        """Whether numbers that are written beside these cells should have decimal commas."""
        texts = [each.head(100) for each in self.cells if each.dtype == pl.String]
        comma, point = (
            sum(each.str.contains(rf"^\s*-?\d+{mark}\d+\s*$").sum() for each in texts)
            for mark in (",", r"\.")
        )
        return self.decimal == "," if self.decimal else comma > point

    def column(self, name: str) -> Column:
        """The column of this name, in any case."""
        return self.stored_column(self.header.distinct()[self.header.position(name)])

    def stored_column(self, name: str) -> Column:
        """The column that has exactly this name in `cells`."""
        if name not in self._columns:
            cells = self.cells.get_column(name, default=None)
            if cells is None:
                raise InputError(f"The column {name!r} was not read. Add it to columns.")
            notation = Notation(self.decimal, self.dates, self.usual_decimal)
            # The cells lose their name, since Polars takes a name such as "*" for a pattern.
            labels = self.labels.get(name, {})
            self._columns[name] = Column(name, cells.alias(""), self.rows, labels, notation)
        return self._columns[name] if self.kept is None else self._columns[name].filter(self.kept)

    def filter(self, keep: Mask) -> Table:
        """Some of the rows, under their old numbers. A column is filtered when it is asked for."""
        return self if keep.all() else replace(self, kept=pl.Series(keep))


def open_table(source: Source, request: Request, decimal: str | None, dates: str | None) -> Table:
    """Read a source. A `Table` keeps its cells, and its notation unless another is given."""
    require_polars()
    given = {}
    if decimal is not None:
        given["decimal"] = choice("decimal mark", decimal, [".", ","])
    if dates is not None:
        given["dates"] = choice("order of dates", dates, ORDERS)
    if not isinstance(source, Table):
        source = Table(**vars(read_stored(source, request)))
    table: Table = replace(source, **given, _columns={}) if given else source
    return table


def _meant(column: Column) -> pl.Series:
    if column.labels or column.kind == "text":
        return column.levels().text()
    if column.kind == "date":
        return column.dates()
    return column.truths() if column.kind == "boolean" else column.numbers()
