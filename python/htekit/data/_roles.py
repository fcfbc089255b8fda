"""Which values of a column are the event, and which are the arms."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from htekit._arrays import Floats
from htekit._text import quoted, tidy
from htekit.data._spelling import ANSWERS, BLANKS, MISSING_WORDS, TRUTHS, key
from htekit.data.columns import Column, Levels, Mask
from htekit.errors import InputError

# A covariate with more distinct values than this is not taken for a recoding of another column.
_MOST_CODES = 20
# An outcome with more distinct numbers than this is a measurement, not a set of codes.
_MOST_GRADES = 12
_CONTROL_LABEL = re.compile(r"(?i)(placebo|control|sham|usual care|standard( of)? care|no)\b")
# In some files such a column is 1 for the event, and in others, as in CDISC's, for its absence.
CENSORING_NAME = re.compile(r"(?i)(?<!li)cens(?!us)|cnsr")


@dataclass(frozen=True)
class Split:
    """A column's levels coded as 1 and 0: `ones` and `zeros` are positions in `levels.names`."""

    levels: Levels
    ones: list[int]
    zeros: list[int]
    competing: list[int] = field(default_factory=list)
    """An outcome's levels that are competing events. They too are coded as 0."""

    @property
    def coded(self) -> Floats:
        """Each row's 1 or 0, or NaN where its level is in none of the lists."""
        sides = np.full(len(self.levels.names) + 1, np.nan)
        sides[self.ones], sides[self.zeros + self.competing] = 1.0, 0.0
        return sides[self.levels.index]

    def names(self, places: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.levels.names[place] for place in places)


def split_arms(
    column: Column, rows: Mask, *, control: Sequence[object], treated: Sequence[object]
) -> Split:
    """Code the treated arm as 1 and the control arm as 0, from the values found in `rows`."""
    levels = column.levels([*control, *treated])
    present = _present(levels, rows)
    found = f"The treatment {column.name!r} has {levels.listed(rows)}."
    zeros, ones = _assign(column, levels, control=control, treated=treated)
    if len(present) < 2:
        raise InputError(f"{found} Two arms are needed; check the column, and where.")
    if not zeros and not ones:
        zeros = _obvious_control(levels, present)
        if not zeros:
            also = "" if len(present) == 2 else ", and with treated which to compare with it"
            raise InputError(f"{found} Say with control which is the control arm{also}.")
    if not zeros or not ones:
        rest = [place for place in present if place not in zeros + ones]
        if len(rest) != 1:
            raise InputError(f"{found} Name the two arms to compare, with control and treated.")
        zeros, ones = zeros or rest, ones or rest
    return Split(levels, ones, zeros)


def split_outcome(
    column: Column,
    rows: Mask,
    *,
    event: Sequence[object],
    no_event: Sequence[object],
    missing: Sequence[object],
    competing: Sequence[object],
    has_time: bool,
    is_expression: bool,
) -> Split:
    """Code the event as 1 and its absence as 0, from the values found in `rows`."""
    levels = column.levels([*event, *no_event, *competing])
    unassigned = len(_present(levels, rows)) - len([*event, *no_event, *missing, *competing])
    if column.kind in ("number", "duration") and not column.labels and unassigned > _MOST_GRADES:
        if has_time:
            raise InputError(
                f"The outcome {column.name!r} is continuous. Beside time, outcome is the column "
                "that says whether follow-up ended in the event."
            )
        raise InputError(
            f"The outcome {column.name!r} is continuous, and htekit needs yes or no. Give it a "
            f'threshold, by writing the outcome as an expression such as: "{column.name}" >= '
            f"{tidy(column.numbers().median())}"
        )
    found = f"The outcome {column.name!r} has {levels.listed(rows)}"
    ones, zeros, unknown, rivals = _assign(
        column, levels, event=event, no_event=no_event, missing=missing, competing=competing
    )
    present = [place for place in _present(levels, rows) if place not in unknown + rivals]
    blanks = int((levels.index[rows] < 0).sum())
    # With times, every patient may have an event in the end, as long as some have it late.
    if len(present) < (1 if has_time and not blanks else 2):
        if blanks and present:
            raise InputError(
                f"{found}, and is blank for {blanks:,}. If a blank means no, write the outcome as "
                f"the expression: {_blank_means_no(column, levels.names[present[0]])}"
            )
        raise InputError(f"{found}. Patients with and without the event are both needed.")
    rest = [place for place in present if place not in ones + zeros]
    if not ones:
        answers = _answers(levels, present)
        if zeros and len(rest) == 1:
            return Split(levels, rest, zeros, rivals)
        if answers is None or zeros:
            raise InputError(f"{found}. Say with event which of them are the event.")
        if has_time and not is_expression and CENSORING_NAME.search(column.name):
            raise InputError(
                f"{found}. In a column of that name, 1 means the event in some files and censored "
                "in others, as in CDISC's CNSR. Say with event which value is the event."
            )
        return Split(levels, *answers, rivals)
    if rest and (zeros or len(rest) > 1):
        timed = " if it means censored, to competing if it rules the event out" * has_time
        raise InputError(
            f"{found}. Assign {levels.listed(np.isin(levels.index, rest) & rows)} too: to event, "
            f"to no_event{timed}, or to missing if the outcome is unknown."
        )
    return Split(levels, ones, zeros or rest, rivals)


def adverse_event(column: Column) -> Floats:
    """1 for each patient with the adverse event, 0 without it, and NaN where it is not known."""
    levels = column.levels()
    answers = _answers(levels, range(len(levels.names)))
    found = f"The adverse event {column.name!r} has {levels.listed()}"
    if not levels.names:
        raise InputError(f"The adverse event {column.name!r} is blank for everyone. Leave it out.")
    if answers is None:
        raise InputError(
            f"{found}. Write an expression that is true for the event, such as: "
            f"\"{column.name}\" = '{(levels.nameable or ['yes'])[-1]}'"
        )
    if not answers[1] and levels.index.min() < 0:
        raise InputError(
            f"{found}, and is otherwise blank. If a blank means no, write it as the expression: "
            f"{_blank_means_no(column, levels.names[0])}"
        )
    return Split(levels, *answers).coded


def repeats(values: pl.Series, side: Floats, *, any_coding: bool) -> bool:
    """Whether a covariate is a copy or a recoding of `side`, which is the arm or the outcome.

    That is so if its values, or where they are missing, determine `side` exactly. A measurement
    that happens to separate the events is left to the fit. With `any_coding`, a measurement counts
    too if it has few values, as a dose has.
    """
    blanks = values.null_count()
    if min(blanks, len(side) - blanks) >= 5:
        agrees = values.is_null().to_numpy() == side
        if agrees.all() or not agrees.any():
            return True
    # The first rows are enough to rule out nearly every covariate.
    head = {pair for pair in zip(values[:200].to_list(), side, strict=False) if pair[0] is not None}
    if len(head) > _MOST_CODES or len(dict(head)) < len(head):
        return False
    pairs = pl.DataFrame({"value": values, "side": side}).drop_nulls().unique()
    if pairs["value"].n_unique() < pairs.height:
        return False
    known = len(side) - blanks
    if pairs["side"].n_unique() < 2 or 2 * known < len(side):
        return False
    return pairs.height == 2 or (
        (any_coding or values.dtype == pl.String) and pairs.height <= min(_MOST_CODES, known / 10)
    )


def _present(levels: Levels, rows: Mask) -> list[int]:
    return [int(place) for place in np.flatnonzero(levels.counts(rows))]


def _places(column: Column, levels: Levels, option: str, values: Sequence[object]) -> list[int]:
    """The positions in `levels.names` of an option's values. An absent one is refused as a typo."""
    # A list of outcomes may hold a label that no one has, and `missing` a word for a blank.
    excused = set(BLANKS | MISSING_WORDS if option == "missing" else ())
    if option in ("no_event", "missing", "competing") or (option == "event" and len(values) > 1):
        excused |= {*levels.codes, *map(key, levels.codes.values())}
    places = list(map(levels.find, values))
    for value, place in zip(values, places, strict=True):
        if place is None and key(value) not in excused:
            remedy = f"Choose from its values: {levels.listed()}."
            raise InputError(
                f"{option} is {quoted(value)}, which {column.name!r} never is. "
                + (remedy if levels.names else "That column is empty; name another.")
            )
    return sorted({place for place in places if place is not None})


def _assign(column: Column, levels: Levels, **options: Sequence[object]) -> list[list[int]]:
    """The positions in `levels.names` of each option's values. No two options may share a level."""
    found = {option: _places(column, levels, option, values) for option, values in options.items()}
    seen: dict[int, str] = {}
    for option, places in found.items():
        for place in places:
            if seen.setdefault(place, option) != option:
                raise InputError(
                    f"{quoted(levels.names[place])} is given as both {seen[place]} and {option}. "
                    "Keep it in one."
                )
    return list(found.values())


def _answers(levels: Levels, places: Sequence[int]) -> tuple[list[int], list[int]] | None:
    """The levels that say yes and those that say no, if there are no others."""
    sides = {place: ANSWERS.get(key(levels.names[place])) for place in places}
    if None in sides.values():
        return None
    return [at for at in places if sides[at]], [at for at in places if not sides[at]]


def _obvious_control(levels: Levels, present: list[int]) -> list[int]:
    keys = {key(levels.names[place]) for place in present}
    zero = levels.find(0)
    if len(present) != 2 or zero not in present:
        return []
    # In a labelled column, code 0 may be the active arm. So it is taken for the control only if
    # its label is a word such as "placebo".
    labelled = levels.find(1) in present and _CONTROL_LABEL.match(levels.codes.get("0", ""))
    return [zero] if labelled or keys in ({"0", "1"}, set(TRUTHS)) else []


def _blank_means_no(column: Column, value: str) -> str:
    name = column.name if column.name.isidentifier() else f'"{column.name}"'
    if column.kind == "number" and not column.labels:
        return f"coalesce({name}, 0) = {value}"
    return f"coalesce({name}, '') = '{value}'"
