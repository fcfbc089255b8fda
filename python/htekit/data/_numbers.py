"""Numbers written as text, with either decimal mark."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

_OTHER = {".": ",", ",": "."}


@dataclass(frozen=True)
class Notation:
    """What is known of a source's decimal mark, for numbers that could be read in two ways."""

    mark: str | None = None
    """The mark that the user gave, or that the file's other numbers show."""
    given: bool = False
    """The user gave the mark, so no number is read with the other."""
    point_is_usual: bool = True
    """Nothing suggests that `1.234` could be a thousand and more."""


def _pattern(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}'\u2019 \u00a0\u202f][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"^[+\-\u2212]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


def with_mark(text: pl.Series, mark: str) -> pl.Series:
    """The numbers that `text` spells with this decimal mark, and null for any other cell."""
    bare = text.str.replace_many(
        [mark, "\u2212", _OTHER[mark], "'", "\u2019", " ", "\u00a0", "\u202f"],
        [".", "-", *[""] * 6],
    )
    numbers = bare.cast(pl.Float64, strict=False)
    return pl.select(pl.when(text.str.contains(_pattern(mark))).then(numbers)).to_series()


def evident_mark(text: pl.Series) -> str | None:
    """The decimal mark that some of these cells need, unless others need the other."""
    point, comma = (text.str.strip_chars().str.contains(_pattern(mark)) for mark in ".,")
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "." if only_point else ","


def plain(text: pl.Series, notation: Notation) -> pl.Series | None:
    """The numbers in `text`, if every cell is one as a program would write it."""
    if notation.mark == "," or (notation.mark is None and not notation.point_is_usual):
        return None
    numbers = text.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == text.null_count() else None


def parse(text: pl.Series, notation: Notation) -> tuple[pl.Series, int | None]:
    """The numbers in `text`, null where there is none; and the first that is ambiguous, if any."""
    if (numbers := plain(text, notation)) is not None:
        return numbers, None
    if notation.given and notation.mark:
        return with_mark(text, notation.mark), None
    point, comma = with_mark(text, "."), with_mark(text, ",")
    if point.null_count() != comma.null_count():
        return min(point, comma, key=pl.Series.null_count), None
    differs = point != comma
    if notation.mark == "," and notation.point_is_usual:
        # In a file separated by commas, a stray "1,2" elsewhere does not make 1.234 a thousand.
        differs &= text.str.contains(".", literal=True)
    elif notation.mark:
        return (point if notation.mark == "." else comma), None
    elif notation.point_is_usual:
        differs &= text.str.contains(",", literal=True)
    return (comma if notation.mark else point), differs.arg_max() if differs.any() else None
