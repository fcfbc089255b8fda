"""From a table and the user's word on what is what, to a checked trial."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from htekit._arrays import Floats
from htekit.data import _options, _roles
from htekit.data._column import Mask
from htekit.data._design import Design
from htekit.data._formula import Formula
from htekit.data._intake import ByArm, Filled, Intake
from htekit.data._options import Names, OneOrMore
from htekit.data._spelling import listing, quoted
from htekit.data._table import Table
from htekit.data._terms import Term, learn_risk, learn_term, risk_logits
from htekit.data.files import Source, read_table
from htekit.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """A two-arm trial as numbers, in the order of its source. Its arrays are read-only."""

    x: Floats
    """The design matrix: a row for each patient, in Fortran order."""
    y: Floats
    """1 for the event that treatment should prevent, else 0."""
    z: Floats
    """1 in the treated arm, else 0."""
    score: Floats | None
    """The logit of `risk`."""
    design: Design
    intake: Intake
    adverse_events: dict[str, Floats]
    """1, 0, or NaN where it is not known."""
    baseline: pl.DataFrame
    """Each covariate before filling and coding: Float64 or String."""
    values: dict[str, Floats]
    """The further numbers that were asked for, none of them missing."""

    def __post_init__(self) -> None:
        extras = (*self.adverse_events.values(), *self.values.values())
        for array in (self.x, self.y, self.z, self.score, *extras):
            if array is not None:
                array.flags.writeable = False

    @property
    def n(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return str(self.intake)


def load_trial(
    source: Source,
    *,
    outcome: str,
    treatment: str,
    covariates: Names = (),
    control: OneOrMore | None = None,
    treated: OneOrMore | None = None,
    event: OneOrMore | None = None,
    no_event: OneOrMore | None = None,
    missing: OneOrMore | None = None,
    favourable: bool = False,
    where: str | None = None,
    categorical: Names = (),
    splines: Mapping[str, int] | None = None,
    risk: str | None = None,
    adverse_events: Names = (),
    values: Names = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Trial:
    """Read a two-arm trial with a binary outcome from a file or a frame.

    Wherever a column is named, an expression in Polars SQL will do. Patients without an outcome
    or an arm are left out, missing covariates are filled, and `Trial.intake` tells of both.

    Args:
        source: A CSV, Excel, Parquet, SPSS, Stata, SAS or R file, or a Polars or pandas frame.
        outcome: The column of the outcome.
        treatment: The column of the arm.
        covariates: What was known of each patient before randomisation.
        control: The control arm's value or values; not needed for 0/1.
        treated: The treated arm's, where there are more than two arms.
        event: The outcome's value or values that are the event; not needed for 0/1 or yes/no.
        no_event: Those that are its absence; not needed if only one value is left.
        missing: Those that mean unknown.
        favourable: The event is a good one, so that its absence is what to prevent.
        where: A condition that picks the patients to analyse.
        categorical: Covariates whose values are levels although they look like numbers.
        splines: The knots, 3 to 5, of each covariate that is to be a restricted cubic spline.
        risk: A published score's risk, between 0 and 1, to stand for the risk model.
        adverse_events: Other yes/no outcomes.
        values: Further numbers to read for the same patients, such as a model's predictions.
        sheet: The sheet of a workbook, or the data frame of an R file.
        decimal: "." or ",", for a file in which a number such as 1,234 is ambiguous.
        encoding: A text file's encoding, if not UTF-8, UTF-16 or Windows-1252.
    """
    if not isinstance(favourable, bool | np.bool_):
        raise InputError(f"favourable is {favourable!r}; give True or False.")
    outcome, treatment = _options.text("outcome", outcome), _options.text("treatment", treatment)
    where = None if where is None else _options.text("where", where)
    risk = None if risk is None else _options.text("risk", risk)
    covariates = _options.texts("covariates", covariates)
    adverse_events = _options.texts("adverse_events", adverse_events)
    values = _options.texts("values", values)
    splines = _options.knots(splines, covariates)
    categorical = [
        _options.covariate("categorical", name, covariates)
        for name in _options.texts("categorical", categorical)
    ]
    given = {"control": control, "treated": treated, "event": event, "no_event": no_event}
    named = {option: _options.values(option, value) for option, value in given.items()}
    unknown = _options.values("missing", missing)
    settings = {
        "outcome": outcome,
        "treatment": treatment,
        "covariates": covariates,
        **{
            option: value[0] if len(value) == 1 else value or None
            for option, value in named.items()
        },
        "missing": unknown,
        "favourable": bool(favourable),
        "where": where,
        "categorical": categorical,
        "splines": splines,
        "risk": risk,
        "adverse_events": adverse_events,
        "sheet": sheet,
        "decimal": decimal,
        "encoding": encoding,
    }

    wanted = [
        outcome,
        treatment,
        *covariates,
        *filter(None, [where, risk]),
        *adverse_events,
        *values,
    ]
    table = read_table(source, columns=wanted, sheet=sheet, decimal=decimal, encoding=encoding)
    if table.rows.is_empty():
        raise InputError(f"There are no patients in {table.name}: it has names but no rows.")
    formulas = {text: Formula.parse(text, table.header) for text in wanted}

    condition = None if where is None else formulas[where].holds(table)
    chosen = np.full(len(table.rows), True)
    if condition is not None:
        chosen = condition.fill_null(False).to_numpy()
        if not chosen.any():
            raise InputError(f"No patient meets the condition {where!r}. Check where.")
    arms = _roles.split_arms(
        formulas[treatment].column(table),
        chosen,
        control=named["control"],
        treated=named["treated"],
    )
    arm = arms.coded
    compared = chosen & ~np.isnan(arm)
    outcomes = _roles.split_outcome(
        formulas[outcome].column(table),
        compared,
        event=named["event"],
        no_event=named["no_event"],
        missing=unknown,
    )
    if favourable:
        outcomes = _roles.Split(outcomes.levels, outcomes.zeros, outcomes.ones)
    result = outcomes.coded
    kept = compared & ~np.isnan(result)
    y, z = result[kept], arm[kept]
    _require_contrasts(y, z, arms, outcome)

    def rows_for(name: str, rows: Mask = kept) -> Table:
        return table.only(formulas[name].names).filter(rows)

    unassigned = chosen & (arms.levels.index < 0)
    terms, baseline, notes = [], {}, list(table.notes)
    for name in covariates:
        term, baseline[name], remarks = learn_term(
            rows_for(name), formulas[name], categorical=name in categorical, knots=splines.get(name)
        )
        _refuse_repeat(term, baseline[name], "outcome", formulas[outcome], y, table)
        _refuse_repeat(term, baseline[name], "treatment", formulas[treatment], z, table)
        if unassigned.any() and not term.is_categorical:
            # A row of units or a note has no arm either, and must not pass for a patient.
            term.read(rows_for(name, unassigned))
        terms.append(term)
        notes += remarks
    filled = [_filled(term, baseline[term.name], z) for term in terms]
    risk_term = score = None
    if risk is not None:
        risk_term, risks = learn_risk(rows_for(risk), formulas[risk])
        score = risk_logits(risk_term, risks, rows_for(risk))
        filled.append(_filled(risk_term, risks, z))
    design = Design(terms, risk_term)

    others = zip(arms.levels.names, arms.levels.counts(chosen & ~compared), strict=True)
    intake = Intake(
        source_name=table.name,
        checksum=table.checksum,
        settings=settings,
        outcome=outcome,
        treatment=treatment,
        control=listing(arms.names(arms.zeros), last="or"),
        treated=listing(arms.names(arms.ones), last="or"),
        event=outcomes.names(outcomes.ones),
        no_event=outcomes.names(outcomes.zeros),
        favourable=bool(favourable),
        read=ByArm.of(np.full(len(arm), True), arm),
        excluded=ByArm.of(~chosen, arm),
        undecided=0 if condition is None else condition.null_count(),
        other_arms={name: int(count) for name, count in others if count},
        without_arm=int(unassigned.sum()),
        without_outcome=ByArm.of(compared & ~kept, arm),
        analysed=ByArm.of(kept, arm),
        events=ByArm.of(y == 1, z),
        filled=tuple(each for each in filled if each.patients.total),
        notes=tuple(notes),
    )
    return Trial(
        x=design.matrix(baseline.values(), len(y)),
        y=y,
        z=z,
        score=score,
        design=design,
        intake=intake,
        adverse_events={
            name: _roles.adverse_event(formulas[name].column(rows_for(name)))
            for name in adverse_events
        },
        baseline=pl.DataFrame(baseline),
        values={name: _complete_numbers(formulas[name], rows_for(name)) for name in values},
    )


def _require_contrasts(y: Floats, z: Floats, arms: _roles.Split, outcome: str) -> None:
    for side, places in enumerate([arms.zeros, arms.ones]):
        if not (z == side).any():
            raise InputError(
                f"The arm {listing(map(quoted, arms.names(places)), last='or')} is empty once "
                "patients without an outcome are left out. Check the outcome, and where."
            )
    if y.min() == y.max():
        raise InputError(
            f"{'Every' if y[0] else 'No'} patient analysed has the event in {outcome!r}. Patients "
            "with and without it are both needed; check event, and where."
        )


def _refuse_repeat(
    term: Term, values: pl.Series, role: str, formula: Formula, side: Floats, table: Table
) -> None:
    own, theirs = ({*map(table.header.position, each.names)} for each in (term.formula, formula))
    # An outcome made of several columns may be a change from a baseline that is a covariate.
    if (len(theirs) == 1 and theirs <= own) or _roles.repeats(
        values, side, any_coding=role == "treatment"
    ):
        raise InputError(
            f"The covariate {term.name!r} repeats the {role} {formula.text!r}: one can be told "
            "from the other. Keep to covariates that were known before randomisation."
        )


def _filled(term: Term, values: pl.Series, z: Floats) -> Filled:
    return Filled(term.name, ByArm.of(values.is_null().to_numpy(), z), term.filling)


def _complete_numbers(formula: Formula, table: Table) -> Floats:
    numbers = formula.column(table).numbers()
    if numbers.has_nulls():
        row = table.rows.filter(numbers.is_null())[0]
        raise InputError(
            f"{formula.text!r} is missing for {numbers.null_count():,} of the patients, first in "
            f"row {row}. Fill it in, or leave them out with where and IS NOT NULL."
        )
    return numbers.to_numpy()
