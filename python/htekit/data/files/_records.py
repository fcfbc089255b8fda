"""Lines of delimited text as rows of cells. Polars alone would pad a short row without a word."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

import polars as pl

from htekit.errors import InputError

_BLOCK_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class Splitter:
    """Makes a frame of the rows that are not empty.

    It has each row's line as `row`, its number of cells as `width`, whether its first cell is
    `alone`, and the cells at `positions` under those numbers.
    """

    separator: str
    width: int
    positions: list[int]

    def read(self, file: TextIO, line: int) -> pl.DataFrame:
        """The rest of `file`, which starts at `line`."""
        parts = [pl.DataFrame(schema=self._schema)]
        size = _BLOCK_CHARACTERS * (1 + len(self.positions) // 100)
        while block := file.read(size) + file.readline():
            lines = pl.read_lines(block.encode()).to_series()
            part, used = self._regular(lines, line), len(lines)
            if part is None:
                part, used = self._irregular(block, file, line, len(lines))
            parts.append(part)
            line += used
        return pl.concat(parts)

    @property
    def _schema(self) -> dict[str, pl.DataType]:
        cells = {str(position): pl.String() for position in self.positions}
        return {"row": pl.UInt32(), "width": pl.UInt32(), "alone": pl.Boolean()} | cells

    def _regular(self, lines: pl.Series, line: int) -> pl.DataFrame | None:
        """Polars' reading, where each line is one whole row that is quoted by the book."""
        separator = f"\\x{ord(self.separator):02x}"
        filled = lines.str.contains(rf'[^\s"{separator}]')
        lines = bare = lines.filter(filled)
        cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
        if lines.str.contains('"', literal=True).any():
            if not lines.str.contains(f"^{cell}(?:{separator}{cell})*$").all():
                return None
            bare = lines.str.replace_all('"[^"]*"', "")
        separators = (
            bare.str.len_bytes()
            - bare.str.replace_all(self.separator, "", literal=True).str.len_bytes()
        )
        if lines.is_empty() or (separators != self.width - 1).any():
            return None
        cells = pl.read_csv(
            lines.str.join("\n").cast(pl.Binary).item() + b"\n",
            has_header=False,
            separator=self.separator,
            columns=self.positions,
            infer_schema=False,
            null_values=[""],
        )
        about = [
            filled.arg_true().cast(pl.UInt32) + line,
            separators.cast(pl.UInt32) + 1,
            lines.str.contains(f"^{cell}{separator}*$"),
        ]
        return pl.DataFrame(dict(zip(self._schema, [*about, *cells], strict=True)))

    def _irregular(
        self, block: str, file: TextIO, line: int, count: int
    ) -> tuple[pl.DataFrame, int]:
        """The block's rows, and the lines used: a quoted cell may run on past its `count`."""
        rows, end = [], line
        for start, end, row in records(chain(io.StringIO(block), file), self.separator, line):
            if any(map(str.strip, row)):
                padded = row + [""] * (self.width - len(row))
                cells = (padded[position] or None for position in self.positions)
                rows.append((start, len(row), not any(row[1:]), *cells))
            if end - line >= count:
                break
        return pl.DataFrame(rows, schema=self._schema, orient="row"), end - line


def records(
    lines: Iterable[str], separator: str, line: int = 1
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row, after the line on which it starts and that on which the next one does."""
    edge = re.escape(separator)
    padding = re.compile(rf'(?:^|(?<={edge})) +(?=")|(?<=") +(?={edge}|$)')
    trimmed = (padding.sub("", text) if ' "' in text or '" ' in text else text for text in lines)
    reader = csv.reader(trimmed, delimiter=separator, strict=True)
    start = line
    try:
        for row in reader:
            yield start, line + reader.line_num, row
            start = line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Row {start} has a double quote that is not closed at the end of its cell ({error}). "
            "Remove it, or quote the whole cell and write each quote inside it twice."
        ) from None
