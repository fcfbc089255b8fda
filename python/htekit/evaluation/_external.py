"""A fitted model's predictions for the patients of another trial."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from htekit._text import listing, quoted, tidy
from htekit.data import Reopened, Trial, is_code, key
from htekit.errors import InputError
from htekit.evaluation._horizon import require_same_horizon, unlike_competing
from htekit.evaluation._inputs import Inputs
from htekit.models import Model
from htekit.models._origin import Origin, digest
from htekit.outcome import outcome_of

_MEANINGS = {
    "outcome": ("the event to prevent", "event and favourable"),
    "treatment": ("the treated arm", "control and treated"),
}


def from_model(model: Model, trial: Trial) -> Inputs:
    """Predict from the trial's source, so that the model's own coding and filling apply."""
    require_same_horizon(model, trial)
    origin = model.origin
    selecting = origin.selection if origin else {}
    texts = (selecting.get(name) for name in ("outcome", "treatment", "where", "time"))
    source = Reopened(trial, [*model.design.sources, *filter(None, texts)])
    patients = source.table.filter(source.kept)
    if origin:
        _refuse_own_patients(model, origin, trial, source)
        _refuse_reversed_coding(origin, Origin.of(trial))

    # Intervals would be most of the cost, and the report shows the cautions itself.
    predicted = model.with_resamples([], level=0).with_cautions([]).predict(patients)
    has_one = predicted["benefit"].is_not_null().to_numpy()
    reasons = {}
    if "not_predicted" in predicted:
        counted = predicted["not_predicted"].drop_nulls().value_counts()
        reasons = dict(sorted(counted.iter_rows()))
    outcome, z = outcome_of(trial)[has_one], trial.z[has_one]
    if len(np.unique(z)) < 2:
        raise InputError(
            f"The model predicts for no patient in {'one' if len(z) else 'either'} arm: "
            f"{listing(reasons)}. Check that this trial has the model's units."
        )
    if not has_one.all():
        outcome.require_observable(trial.intake.time or "")
    intake = replace(
        source.intake_of(has_one),
        notes=(
            *source.intake.notes,
            *(f"No prediction for {count:,}: {reason}." for reason, count in reasons.items()),
            *_filling(model, source, has_one),
        ),
    )
    columns = ("benefit", "risk_control", "risk_treated")
    kept = {name: predicted[name].drop_nulls().to_numpy() for name in columns}
    mismatches = tuple(unlike_competing(model, trial))
    return Inputs(intake=intake, outcome=outcome, z=z, mismatches=mismatches, **kept)


def _filling(model: Model, source: Reopened, has_prediction: np.ndarray) -> list[str]:
    """Sentences on the values that the model filled or pooled, among the patients evaluated."""
    rows = source.kept.copy()
    rows[rows] = has_prediction
    lines = model.design.describe_missing(source.table.filter(rows))
    return [line.replace("the trial's", "the model's") for line in lines]


def _refuse_own_patients(model: Model, origin: Origin, trial: Trial, source: Reopened) -> None:
    """Refuse a trial that is the model's own, or shares a source and some patients with it."""
    # The model's patients may be here under other names of columns or values.
    x, score, _ = model.design.encode(source.table.filter(source.kept))
    shared = trial.n * (digest(x, score, trial.y, trial.z) == origin.patients)
    is_same_file = origin.checksum is not None and origin.checksum == trial.intake.checksum
    # Another trial's source need not have the columns or values that picked the model's patients.
    with suppress(InputError):
        own = source.select(origin.selection)
        is_own = is_same_file and origin.sheet == trial.intake.settings["sheet"]
        if not is_own:
            x, score, _ = model.design.encode(source.table.filter(own.kept))
            is_own = digest(x, score, own.y, own.z) == origin.patients
        if is_own:
            shared = max(shared, int((own.kept & source.kept).sum()))
    if shared:
        name = trial.intake.source_name
        who = "these same patients" if shared == trial.n else f"{shared:,} of these patients"
        raise InputError(
            f"The model was fitted on {who}{f', from this very file, {name}' * is_same_file}, so "
            "evaluating it here would flatter it. Give another trial, or use where to pick "
            "patients whom it never saw. Within one trial, analyze cross-validates the model."
        )


def _refuse_reversed_coding(model: Origin, trial: Origin) -> None:
    for role, (meaning, options) in _MEANINGS.items():
        (zeros, ones), (new_zeros, new_ones) = (map(_keys, o.coding[role]) for o in (model, trial))
        is_reversed = ones & new_zeros and zeros & new_ones and not ones & new_ones
        # Codes such as 1 or "yes" mean opposite things in columns named `dead` and `alive`.
        name = trial.selection[role]
        is_same_column = key(model.selection[role]) == key(name)
        if is_reversed and (is_same_column or not any(map(is_code, zeros | ones))):
            was, now = (listing(map(quoted, o.coding[role][1]), last="or") for o in (model, trial))
            raise InputError(
                f"The {role} is coded the other way round: {meaning} is {now} here, and was {was} "
                f"in the model's trial. Check {options}. If the two files do differ so, give the "
                f"{role} as a condition, such as {tidy(name)} = {quoted(trial.coding[role][1][0])}."
            )


def _keys(values: Iterable[str]) -> set[str]:
    return set(map(key, values))
