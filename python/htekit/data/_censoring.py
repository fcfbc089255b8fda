"""The check that an outcome which is given as yes or no is not a censored one."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import numpy as np

from htekit._arrays import Floats
from htekit.data._options import Options
from htekit.data._roles import CENSORING_NAME
from htekit.data._selection import Selection
from htekit.data._spelling import Header, letters
from htekit.data.columns import Mask
from htekit.errors import InputError

# These patterns are matched against a name's letters alone, in lower case.
_UNIT = "(days?|weeks?|wks|months?|mos|years?|yrs?)"
_FOLLOW_UP = "(follow(ed)?up|lenfol|fup?|surv(ival)?|tte)"
_PLAIN_TIME = re.compile(
    f"{_UNIT}?({_FOLLOW_UP}(times?)?|[dfs]?times?|(event|obs|failure)time|time(to)?event"
    f"|time{_FOLLOW_UP})(in)?{_UNIT}?"
)
# A name of this kind may as well be an age or a delay.
_MAYBE_TIME = re.compile("days|weeks|months|years|t|duration")
# Overall survival, and survival free of disease, events, progression or relapse.
_ENDPOINT_TIME = re.compile(f"(os|[depr]fs)(time|{_UNIT})")
_STATUS = re.compile(
    "(fu|vital|surv(ival)?|event|d)?(stat(us)?|event|evt|delta|fail(ed|ure)?|cens(or(ed|ing)?)?|cnsr)"
)
_DEATH = re.compile("(death|dead|died|alive)(event|status)?")
# What is left of `os_months` and `os_event`, or of `time_to_death` and `death`, is their subject.
_AROUND_TIME = re.compile(f"^(time|{_UNIT}|t)(to|until)?|(time|{_FOLLOW_UP})?(in)?{_UNIT}$|time$")
_AROUND_STATUS = re.compile(f"^(event|status|cens(or)?)|({_STATUS.pattern}|ind|flag)$")
# Early leavers matter where, on average, those without the event miss this share of the events.
_MISSED_SHARE = 0.01
_CONVINCING_Z = 4


@lru_cache(maxsize=1)
def time_candidates(header: Header) -> list[int]:
    """The positions of the columns that `refuse_censored` may look at."""
    names = list(map(letters, header.names))
    subjects = {_AROUND_STATUS.sub("", name) for name in names} | {*names}
    return [
        place
        for place, name in enumerate(names)
        if name == "aval"
        or _PLAIN_TIME.fullmatch(name)
        or _MAYBE_TIME.fullmatch(name)
        or _ENDPOINT_TIME.fullmatch(name)
        or _subject_of_time(name) in subjects
    ]


def refuse_censored(patients: Selection, options: Options) -> None:
    """Refuse a binary outcome that has times in the file, if those without it leave early."""
    table, header = patients.table, patients.table.header
    stored = header.distinct()

    def columns_of(*texts: str | None) -> set[str]:
        names = (name for text in texts if text for name in patients.formulas[text].names)
        return {stored[header.position(name)] for name in names}

    of_outcome, of_covariates = columns_of(options.outcome), columns_of(*options.covariates)
    outcomes, in_an_arm = patients.outcomes.coded, ~np.isnan(patients.arms.coded)
    for name in (stored[place] for place in time_candidates(header)):
        statuses = of_outcome - {name}
        if name not in table.cells or not statuses:
            continue
        is_plain = _goes_with(name, statuses, header.names)
        if not is_plain and (name in of_covariates or not _may_go_with(name, statuses, stored)):
            continue
        # To leave out the censored patients by their time is as biased as to count them as well.
        rows = in_an_arm if name in columns_of(options.where) else patients.kept
        if name in of_outcome:
            rows = rows | (in_an_arm & patients.chosen)
        times = np.full(len(rows), np.nan)
        with suppress(InputError):
            column = table.stored_column(name)
            if column.kind in ("number", "duration"):
                times = column.numbers().to_numpy()
        # To list a column among the covariates is to say that it was known at baseline.
        is_plain, has_event = is_plain and name not in of_covariates, outcomes == 1
        early = _early_leavers(times, rows & has_event, rows & ~has_event, is_plain=is_plain)
        # A favourable outcome may be a recovery that has a time, or survival to the end.
        if early and options.favourable:
            early = min(early, _early_leavers(times, rows & ~has_event, rows & has_event))
        if early:
            raise InputError(
                f"The outcome {options.outcome!r} looks censored: by the column {name!r}, "
                f"{early:,} patients without the event left before others had it, and to take it "
                f"as yes or no would bias every risk. Give time={name!r} with a horizon in the "
                "same unit (--time, --horizon). If that column is not the follow-up for this "
                'outcome, or everyone\'s outcome is known, give follow_up="complete" '
                "(--follow-up complete)."
            )


def _goes_with(time: str, statuses: Collection[str], header: Collection[str]) -> bool:
    """Whether the names alone say that `time` is the follow-up of one of `statuses`."""
    time, names = letters(time), list(map(letters, statuses))
    if time == "aval":
        return "cnsr" in map(letters, header)
    if _PLAIN_TIME.fullmatch(time) and any(map(_DEATH.fullmatch, names)):
        return True
    if _PLAIN_TIME.fullmatch(time) or _MAYBE_TIME.fullmatch(time):
        return any(_STATUS.fullmatch(name) or CENSORING_NAME.search(name) for name in names)
    if endpoint := _ENDPOINT_TIME.fullmatch(time):
        kinds = (_STATUS, _DEATH) if endpoint[1] == "os" else (_STATUS,)
        if any(kind.fullmatch(name) for kind in kinds for name in names):
            return True
    return _subject_of_time(time) in {*names, *(_AROUND_STATUS.sub("", name) for name in names)}


def _may_go_with(time: str, statuses: Collection[str], header: Collection[str]) -> bool:
    """Whether `time` is named like a follow-up, and no other column is plainly its status."""
    others = [name for name in header if name not in statuses and name != time]
    is_named = _PLAIN_TIME.fullmatch(letters(time)) or _MAYBE_TIME.fullmatch(letters(time))
    return bool(is_named) and not _goes_with(time, others, header)


def _early_leavers(times: Floats, events: Mask, others: Mask, *, is_plain: bool = True) -> int:
    """How many of `others` left before the last event, or 0 if too few events came later.

    Unless the names are plain, events must also come sooner than chance would have them, which
    a time that was measured at baseline seldom does.
    """
    happened = np.sort(times[events & (times >= 0)])
    # A column of the event's day is blank or 0 for those who never had it.
    left = times[others & (times > 0)]
    if not len(happened) or 2 * len(left) <= others.sum():
        return 0
    later, not_earlier = (
        1 - np.searchsorted(happened, left, side=side).mean() / len(happened)
        for side in ("right", "left")
    )
    # This is the standard error of Mann and Whitney's statistic under the null.
    error = np.sqrt((1 / len(happened) + 1 / len(left)) / 12)
    is_sooner = 0.5 - (later + not_earlier) / 2 > _CONVINCING_Z * error
    is_censored = later > _MISSED_SHARE and (is_plain or is_sooner)
    return int((left < happened[-1]).sum()) if is_censored else 0


def _subject_of_time(name: str) -> str | None:
    subject = _AROUND_TIME.sub("", name)
    return subject if subject != name and len(subject) > 1 else None
