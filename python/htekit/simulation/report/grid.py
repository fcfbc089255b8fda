"""Scenarios by their labels: what tells them apart, and where each goes in a figure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from htekit.simulation.report.wording import heading, name_of, phrase, text_of

MAX_COMPARED = 8
# These are the labels of the base case of Rekkas et al., which are also the defaults of a grid.
_BASE_CASE = {
    "family": "main",
    "effect": "moderate",
    "shape": "constant",
    "n": "4250",
    "auc": "0.75",
    "event_rate": "0.2",
    "odds_ratio": "0.8",
    "allocation": "0.5",
    "harm_level": "none",
    "harm": "0",
}
_MAP_COLUMNS = 12
_MAP_ROWS = 150
_WRAPPED_COLUMNS = 50


@dataclass(frozen=True)
class Cells:
    """Each scenario's `row` and `column` in a map, and the labels that those show."""

    frame: pl.DataFrame
    down: Sequence[str]
    across: Sequence[str]
    has_room_for_names: bool = True


class Grid:
    """Scenarios in the order of their ids, with the labels in which they differ, as text."""

    def __init__(self, labels: pl.DataFrame) -> None:
        labels = labels.sort("scenario")
        self.ids: list[int] = labels["scenario"].to_list()
        self.texts = {column.name: [text_of(value) for value in column] for column in labels}
        self.phrases = {each.name: [phrase(each.name, value) for value in each] for each in labels}
        self.numeric = [
            each.name for each in labels if each.dtype.is_numeric() and each.count() == len(each)
        ]
        self.levels = {column.name: _levels(column) for column in labels}
        self.names = [name for name in labels.drop("scenario").columns if self._count([name]) > 1]
        self.common = [name for name in labels.drop("scenario").columns if name not in self.names]
        if self._count(self.names) < len(self.ids):
            self.names.append("scenario")

    @property
    def comparable(self) -> list[str]:
        """The labels with few enough values to stand side by side."""
        return [name for name in self.names if len(self.levels[name]) <= MAX_COMPARED]

    @property
    def usual_comparison(self) -> str | None:
        """The default label to set side by side: harm, as in the papers, or else the last."""
        harms = [name for name in ("harm", "harm_level") if name in self.comparable]
        return (harms or self.comparable or [None])[-1]

    @property
    def usual_axis(self) -> str:
        """The default label to plot a metric against: the trial's size, or else a number."""
        numbers = [name for name in self.names if name in self.numeric and name != "scenario"]
        return "n" if "n" in self.names else (numbers or self.names or ["n"])[0]

    @property
    def base_case(self) -> int:
        """The position of the first scenario among those most like the papers' base cases."""
        known = [name for name in self.names if name in _BASE_CASE]
        base = [_BASE_CASE[name] for name in known]
        matches = [sum(map(str.__eq__, values, base)) for values in self._values(known)]
        return matches.index(max(matches))

    def titles(self, names: Sequence[str]) -> list[str]:
        """Each scenario's values of some labels, in words."""
        return [heading(self.phrases[name][k] for name in names) for k in range(len(self.ids))]

    def places(self, names: Sequence[str]) -> list[int]:
        """Each scenario's rank among the combinations of some labels."""
        ranks = [{level: k for k, level in enumerate(self.levels[name])} for name in names]
        keys = [
            tuple(rank[value] for rank, value in zip(ranks, values, strict=True))
            for values in self._values(names)
        ]
        places = {key: place for place, key in enumerate(sorted(set(keys)))}
        return [places[key] for key in keys]

    def cells(self) -> Cells:
        """Lay out the map: the last labels across, the others down, or by id if too tall."""
        split = len(self.names)
        while split > 1 and self._count(self.names[split - 1 :]) <= _MAP_COLUMNS:
            split -= 1
        down, across = self.names[:split] or ["scenario"], self.names[split:]
        cells = pl.DataFrame({"scenario": self.ids, "labels": self.titles(self.names)})
        if self._count(down) > _MAP_ROWS:
            place = pl.int_range(pl.len())
            wrapped = cells.with_columns(
                down=place // _WRAPPED_COLUMNS, across=place % _WRAPPED_COLUMNS
            )
            first = pl.col("scenario").first().over("down").cast(pl.String)
            column = pl.col("across").add(1).cast(pl.String)
            wrapped = wrapped.with_columns(row=first, column=column)
            return Cells(wrapped, ["From scenario"], ["Place in the row"], has_room_for_names=False)
        cells = cells.with_columns(
            down=pl.Series(self.places(down)),
            across=pl.Series(self.places(across)),
            row=pl.Series([" · ".join(values) for values in self._values(down)]),
            column=pl.Series(["\n".join(values) for values in self._values(across)]),
        )
        return Cells(cells, [*map(name_of, down)], [*map(name_of, across)])

    def _values(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        return [tuple(self.texts[name][k] for name in names) for k in range(len(self.ids))]

    def _count(self, names: Sequence[str]) -> int:
        return len(set(self._values(names)))


def _levels(column: pl.Series) -> list[str]:
    """A label's distinct values: numbers ascending, and words in the study's order."""
    ordered = column.sort(nulls_last=True) if column.dtype.is_numeric() else column
    return list(dict.fromkeys(map(text_of, ordered)))
