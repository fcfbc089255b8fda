"""A table as its source holds it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from htekit.data._column import Column, Mask
from htekit.data._numbers import Notation
from htekit.data._spelling import Header
from htekit.errors import InputError, unknown_name


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The rows of a file or frame, with what is needed to read them and to point at one."""

    cells: pl.DataFrame
    """The values as they are stored: all text for CSV, and codes where there are labels."""
    header: Header
    """Every column of the source, read or not."""
    rows: pl.Series
    """The line of a text file, the row of a sheet, or else the count from 1."""
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each column that has value labels, the label of each code."""
    notation: Notation = field(default_factory=Notation)
    separator: str = ","
    stores_floats: bool = False
    """The format keeps whole numbers, such as ids, as floats."""
    asked_for: frozenset[str] = frozenset()
    name: str = "the data frame"
    checksum: str | None = None
    """The SHA-256 of the file, and None for a frame."""
    notes: tuple[str, ...] = ()
    """Sentences on what was passed over."""

    @classmethod
    def of(cls, cells: pl.DataFrame, header: Header | None = None) -> Table:
        """A frame whose rows count from 1."""
        rows = pl.int_range(1, cells.height + 1, eager=True)
        return cls(cells, header or Header(cells.columns), rows)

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
                columns[name] = _meant(self._column(name))
            except InputError:
                if name in self.asked_for:
                    raise
                columns[name] = self.cells[name]
        return pl.DataFrame(columns)

    def column(self, name: str) -> Column:
        """The column of this name, in any case."""
        if name not in self.header:
            raise unknown_name("column", name, self.header.names)
        stored = self.header.names[self.header.position(name)]
        if self.cells.get_column(stored, default=None) is None:
            raise InputError(f"The column {name!r} was not read. Add it to read_table's columns.")
        return self._column(stored)

    def filter(self, keep: Mask) -> Table:
        """Some of the rows, under their old numbers."""
        if keep.all():
            return self
        mask = pl.Series(keep)
        return replace(self, cells=self.cells.filter(mask), rows=self.rows.filter(mask))

    def only(self, names: Iterable[str]) -> Table:
        """Some of the columns."""
        stored = {self.column(name).name for name in names}
        return replace(self, cells=pl.DataFrame([self.cells[name] for name in stored]))

    def _column(self, name: str) -> Column:
        # Unnamed, since Polars takes a name such as "*" for a pattern.
        cells = self.cells[name].alias("")
        if cells.dtype == pl.Duration:
            cells = cells.dt.total_days(fractional=True)
        return Column(name, cells, self.rows, self.labels.get(name, {}), self.notation)


def _meant(column: Column) -> pl.Series:
    if column.labels or column.kind == "text":
        return column.levels().text()
    if column.kind == "date":
        return column.dates()
    return column.numbers().cast(pl.Boolean if column.kind == "boolean" else pl.Float64)
