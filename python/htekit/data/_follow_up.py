"""Each patient's time to an event or to the end of follow-up, checked and cut at the horizon."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from htekit._arrays import Floats
from htekit._text import listing, tidy
from htekit.data.columns import LEAST_SHARED, Mask, Table, first
from htekit.data.design import refuse_codes, refuse_partly_labelled
from htekit.data.expressions import Formula
from htekit.errors import InputError

# So many distinct values do not all fall in the order of the times by chance.
_CONVINCING_VALUES = 10
_CENTURY = 36_525


@dataclass(frozen=True)
class FollowUp:
    """How and when each patient's follow-up ended, whether before the horizon or after it."""

    name: str
    horizon: float
    ended: Floats
    in_event: Mask
    in_competing: Mask

    @property
    def time(self) -> Floats:
        return np.minimum(self.ended, self.horizon)

    @property
    def y(self) -> Floats:
        return self._by_horizon(self.in_event)

    @property
    def competing(self) -> Floats:
        return self._by_horizon(self.in_competing)

    def _by_horizon(self, happened: Mask) -> Floats:
        return (happened & (self.ended <= self.horizon)).astype(np.float64)

    def require_usable_horizon(self, z: Floats, arms: Sequence[str]) -> None:
        """Refuse a horizon that an arm does not reach, or by which all patients fare alike."""
        start = f"The horizon is {tidy(self.horizon)}"
        is_censored = ~self.in_event & ~self.in_competing
        short = {}
        for side, arm in enumerate(arms):
            longest = float(self.ended[z == side].max())
            # At equal times events come first, so one censoring at the longest time ends the arm.
            if longest < self.horizon and is_censored[(z == side) & (self.ended == longest)].any():
                short[arm] = longest
        if short:
            longest = min(short.values())
            remedy = f"The longest horizon that would do is {tidy(longest)}, in the unit of"
            raise InputError(
                f"{start}, and no patient in the {'arms' if len(short) > 1 else 'arm'} "
                f"{listing(short)} was followed for so long, so the risk by then is unknown. "
                f"{remedy if longest else 'Check the column'} {self.name!r}."
            )
        y = self.y
        if y.min() == y.max():
            who, which = ("every", "a shorter") if y[0] else ("no", "a longer")
            raise InputError(
                f"{start}, and {who} patient analysed has the event by then. Give {which} one, in "
                f"the unit of {self.name!r}, and check event."
            )

    def is_repeated_by(self, values: pl.Series) -> bool:
        """Whether a covariate is the time in another unit or on another scale, rounded or not."""
        if not values.dtype.is_float():
            return False
        known = values.is_not_null().to_numpy()
        numbers, ended = values.drop_nulls().to_numpy(), self.ended[known]

        def rises(of: Floats, rows: slice) -> bool:
            return bool((np.diff(of[rows][np.lexsort((of[rows], ended[rows]))]) >= 0).all())

        # The first rows are enough to rule out nearly every covariate.
        is_monotone = any(
            rises(each, slice(200)) and rises(each, slice(None)) for each in (numbers, -numbers)
        )
        return is_monotone and min(len(set(numbers)), len(set(ended))) >= _CONVINCING_VALUES


def read_times(table: Table, formula: Formula, rows: Mask, plausible: Collection[str]) -> Floats:
    """The time in each of `rows`, and NaN where it is missing and in the table's other rows."""
    patients = table.filter(rows)
    column = formula.column(patients)
    if column.kind == "date":
        raise InputError(
            f"The time {column.name!r} holds dates. Subtract the date of randomisation, as in "
            f'"{column.name}" - randomised_on, which gives days.'
        )
    if column.kind == "boolean":
        raise InputError(
            f"The time {column.name!r} is true or false. Give how long each patient was followed."
        )
    numbers = column.numbers()
    if not numbers.count():
        raise InputError(f"The time {column.name!r} is missing for every patient. Name another.")
    refuse_partly_labelled(column, numbers, may_be_levels=False)
    if (numbers < 0).any():
        raise column.fault(
            first(numbers < 0),
            "and a time cannot be negative. Correct it, or leave it blank if it is unknown.",
        )
    refuse_codes(patients, formula, numbers, plausible)
    for dates in (each for each in map(patients.column, formula.names) if each.kind == "date"):
        is_code = ~dates.dates().dt.year().is_between(1901, 2199) & (numbers > _CENTURY)
        if is_code.any():
            raise dates.fault(
                first(is_code), "which looks like a code for no date. Leave such cells blank."
            )
    times = np.full(len(rows), np.nan)
    times[rows] = numbers.to_numpy() + 0.0  # Adding 0 turns -0 into 0.
    return times


def refuse_time_of_some_outcomes(name: str, is_missing: Mask, groups: dict[str, Mask]) -> None:
    """Refuse a time, such as the day of death, that only patients with some outcomes have."""
    shares = {who: is_missing[rows].mean() for who, rows in groups.items() if rows.any()}
    for who, share in shares.items():
        count = int(is_missing[groups[who]].sum())
        if count >= LEAST_SHARED and share - min(shares.values()) > 0.5:
            raise InputError(
                f"The time {name!r} is missing for {count:,} of the {groups[who].sum():,} patients "
                f"{who}, and leaving them out would bias every risk. Give the time to the event "
                "or else to the last contact, as in coalesce(event_day, last_seen_day). To leave "
                "them out all the same, use where and IS NOT NULL."
            )
