"""The check that each row is another patient, and not a visit, an interval or an imputation."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

import polars as pl

from htekit.data._spelling import Header, letters
from htekit.data.columns import Column, Table, first, is_plain
from htekit.errors import InputError

# These patterns are matched against a name's letters alone, in lower case.
_NUMBER = "(id|no|nr|num|number|code|key|identifier|n)"
_PERSON = re.compile(
    "(u|unique|study|trial)?(patient|pat|subject|subj|participant|person|individual|child|infant"
    f"|baby|woman){_NUMBER}?"
)
_IDENTIFIER = re.compile(
    f"{_PERSON.pattern}|(pt|p|sub|record|case|rand|random|randomi[sz]ation|screening|study|trial"
    f"|mi|participantstudy){_NUMBER}|id(no|nr|num|number|code|patient|subject)?|uid|mrn"
)
# A name of this kind, like a place in the first column, only suggests an identifier.
_MAYBE = re.compile("id.*|.*id(no|num|number)?|.*subjid.*|patientname|pt|case|record")
_ROW_NAMES = re.compile("|x|unnamed|rownames?|index")
_SITE = re.compile(f"(site|cent(er|re)|hospital|clinic|country){_NUMBER}?|study|trial")
_GROUP = re.compile(
    "site|[cz]ent(er|r)|hosp|clinic|clust|ward|practice|school|village|countr|region|study|trial"
    "|investigator|therapist|surgeon|provider|physician|family|household|strat|block|group|cohort"
    "|facility|unit|inst|class|team|doctor|home|district|^gp|^icu|^kit|^lot|batch"
)
_IMPUTATION = re.compile(r"(?i)\.imp|_?imputation_?|_mi_m|_mj")
# Under randomisation, so many repeats would not all keep to one arm by chance.
_CONVINCING_REPEATS = 30
_REMEDY = (
    "htekit needs one row for each patient: pick one visit or imputation with where, or save a "
    "file with one row each."
)


@lru_cache(maxsize=1)
def candidates(header: Header) -> list[int]:
    """The positions of the columns that `require_one_row_each` looks at."""
    names = list(map(letters, header.names))
    has_identifier = any(map(_IDENTIFIER.fullmatch, names))
    return [
        place
        for place, name in enumerate(names)
        if place <= bool(_ROW_NAMES.fullmatch(names[0]))
        or _IDENTIFIER.fullmatch(name)
        or _MAYBE.fullmatch(name)
        or _IMPUTATION.fullmatch(header.names[place])
        or (has_identifier and _SITE.fullmatch(name))
    ]


def require_unique(column: Column) -> None:
    """Refuse repeats in the identifier that the user named."""
    values = _values(column)
    if values.drop_nulls().is_duplicated().any():
        raise InputError(f"{_repeat(column, values)} {_REMEDY}")


def require_one_row_each(table: Table, arm: pl.Series, in_use: Collection[int]) -> list[str]:
    """Refuse a column that identifies patients and repeats, and tell of one that might.

    A patient's rows keep to one arm, which those of a site or of a measurement's value do not.
    `arm` is null where it is not known, and `in_use` has the positions of the other options'
    columns.
    """
    stored, notes = table.header.distinct(), []
    columns = [
        table.stored_column(stored[place])
        for place in candidates(table.header)
        if place not in in_use or _SITE.fullmatch(letters(stored[place]))
        if stored[place] in table.cells and is_plain(table.cells[stored[place]])
    ]
    repeating = [each for each in columns if each.cells.n_unique() < len(arm)]
    is_settled = any(_PERSON.fullmatch(letters(each.name)) for each in {*columns} - {*repeating})
    for column in repeating:
        name = letters(column.name)
        if _IMPUTATION.fullmatch(column.name) and column.cells.n_unique() > 1:
            raise InputError(f"{column.name!r} shows that the file stacks imputations. {_REMEDY}")
        is_named = bool(_IDENTIFIER.fullmatch(name))
        if not is_named and (is_settled or _GROUP.search(name)):
            continue
        # Patients may be numbered anew at each site.
        values = _values(column)
        sites = [each for each in columns if is_named and _SITE.fullmatch(letters(each.name))]
        at_sites = [values + "\0" + _values(site) for site in sites]
        if any(each.drop_nulls().n_unique() == values.count() for each in at_sites):
            continue
        for within in [values, *at_sites]:
            if _repeats_a_patient(column, within, arm, is_named=is_named):
                raise InputError(
                    f"{_repeat(column, within)} Its repeats keep to one arm, as a patient's would. "
                    f"{_REMEDY} If it does not identify patients, name the column that does with "
                    "id, or set id to false."
                )
        if is_named and 10 <= values.drop_nulls().n_unique() < values.count():
            notes.append(
                f"{column.name} repeats across the arms, so it is not taken to identify patients. "
                "Each row counts as another patient, which is wrong for a crossover trial."
            )
    return notes


def _repeats_a_patient(
    column: Column, values: pl.Series, arm: pl.Series, *, is_named: bool
) -> bool:
    groups = pl.DataFrame({"value": values, "arm": arm}).drop_nulls("value").group_by("value")
    tally = groups.agg(pl.len(), arms=pl.col("arm").drop_nulls().n_unique()).filter(
        pl.col("arms") > 0
    )
    repeated = tally.filter(pl.col("len") > 1)
    # A few mistyped arms in a long file do not hide its repeats.
    if repeated.is_empty() or (repeated["arms"] > 1).sum() > repeated.height // 20:
        return False
    if is_named and not _GROUP.search(letters(column.name)) and values.count() < 100:
        return tally.height > 2
    # An arm's dose or code keeps to one arm too, but has few values or one that is very common.
    if tally.height < 10 or (tally["len"] > values.count() / 8).any():
        return False
    if is_named or repeated["len"].sum() - repeated.height >= _CONVINCING_REPEATS:
        return True
    # A few repeats count only among serial numbers, since measurements tie by chance.
    serial = values.drop_nulls().unique().str.extract(r"^[^\d.]*([0-9]{1,15})$").cast(pl.Int64)
    is_dense = not serial.has_nulls() and serial.sort().diff().median() == 1
    return is_dense and 10 * repeated.height < tally.height and column.kind != "date"


def _values(column: Column) -> pl.Series:
    return column.text.str.to_lowercase()


def _repeat(column: Column, values: pl.Series) -> str:
    second = first(~values.is_first_distinct() & values.is_not_null())
    return (
        f"{column.name!r} has {values.drop_nulls().n_unique():,} different values in "
        f"{values.count():,} rows: row {column.rows[second]} repeats row "
        f"{column.rows[first(values == values[second])]}."
    )
