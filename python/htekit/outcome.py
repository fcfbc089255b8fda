"""What happened to each patient. No module above this one assumes a kind of outcome.

This is the counterpart of the core's `Outcome` and `Link`. It checks the arrays that hold an
outcome, hands them to the core, tabulates observed risks, and supplies words such as "odds ratio".
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from htekit import _core
from htekit._arguments import real_number
from htekit._arrays import Floats, Values, binary, follow_up, require_same_length
from htekit._records import Description
from htekit.errors import InputError
from htekit.glm import cox, logistic

if TYPE_CHECKING:
    from htekit.data import Trial

ARMS = ("control", "treated")
Row: TypeAlias = dict[str, float | None]
_EFFECTS = ("risk_difference", "risk_ratio", "odds_ratio", "nnt")


class Link(NamedTuple):
    """The scale on which a model is linear, and the words that go with it."""

    name: str
    """As a saved model has it."""
    scale: str
    """As a sentence has it."""
    ratio: str
    """What the exponential of a coefficient is called."""
    regression: str
    risk: Callable[[Floats], Floats]
    """Turns linear predictors into risks."""
    linear_predictor: Callable[[Floats], Floats]
    """Turns risks into linear predictors."""
    from_logit: Callable[[Floats], Floats]
    """Turns logits, as which a trial holds a published risk, into linear predictors."""

    @property
    def ratio_column(self) -> str:
        """The name of the ratio's column in tables."""
        return self.ratio.replace(" ", "_")


def _expit(u: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -u))


def _logit(risk: Floats) -> Floats:
    return np.log(risk) - np.log1p(-risk)


LOGIT = Link("logit", "logit", "odds ratio", "logistic regression", _expit, _logit, lambda u: u)
CLOGLOG = Link(
    "cloglog",
    "complementary log-log",
    "hazard ratio",
    "Cox regression",
    # Beyond this bound the risk is 1, and a larger exponential could overflow.
    lambda u: -np.expm1(-np.exp(np.minimum(u, 10.0))),
    lambda risk: np.log(-np.log1p(-risk)),
    lambda logit: np.log(np.logaddexp(0.0, logit)),
)
LINKS = {link.name: link for link in (LOGIT, CLOGLOG)}


class Censoring(NamedTuple):
    """How much follow-up was lost before the horizon, and whether that goes with a ranking."""

    followed: dict[str, float]
    """Each arm's chance of being followed to the horizon."""
    at_risk: dict[str, int]
    """Each arm's patients who were still followed, and free of any event, up to the horizon."""
    hazard_ratio: float | None = None
    """That of censoring, for one standard deviation of the ranking."""
    p: float | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """A binary outcome. Another kind overrides these methods, and `read` and `of` choose it."""

    events: Floats
    """1 for each patient who was seen to have the event, else 0."""
    link: ClassVar[Link] = LOGIT

    @staticmethod
    def read(
        outcome: Values,
        z: Floats,
        time: Values | None = None,
        horizon: float | None = None,
        competing: Values | None = None,
    ) -> Outcome:
        """Check the columns that a user gave for the outcomes of patients in the arms `z`."""
        if time is None and horizon is None and competing is None:
            events = binary("outcome", outcome)
            require_same_length(outcome=events, treatment=z)
            return Outcome(events)
        return TimeToEvent.from_columns(outcome, z, time, horizon, competing)

    @staticmethod
    def of(trial: Trial) -> Outcome:
        """The outcome of a loaded trial."""
        if trial.time is None or trial.competing is None or trial.horizon is None:
            return Outcome(trial.y)
        competing = trial.competing if trial.competing.any() else None
        return TimeToEvent(trial.y, trial.time, competing, trial.horizon, trial.z)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, rows: Any) -> Outcome:
        return Outcome(self.events[rows])

    def native(self) -> _core.models.Outcome:
        """The core's copy."""
        return _core.models.Outcome.binary(self.events)

    def require_observable(self, time_name: str) -> None:
        """Refuse follow-up that does not show each arm's risk. A binary outcome always does."""

    def scored_by(self, ranking: Floats) -> Floats:
        """The `values` with which a ranking of the patients is evaluated."""
        return self.events

    @property
    def values(self) -> Floats:
        """Each patient's value for metrics, whose expectation is that patient's risk."""
        return self.events

    @property
    def rarer_count(self) -> int:
        """The number of patients with the event, or without it if those are fewer."""
        return int(min(self.events.sum(), len(self) - self.events.sum()))

    @property
    def events_for_fitting(self) -> int:
        """The number of events that limits how many terms a regression can have."""
        return self.rarer_count

    def observed_risk(self) -> float:
        """The risk of the event among these patients, of whom there must be one or more."""
        return float(self.events.mean())

    def pooled_linear_predictor(self) -> float:
        """The observed risk on the scale of the link. Half an event is added to keep it finite."""
        return float(np.log(self.events.sum() + 0.5) - np.log((1 - self.events).sum() + 0.5))

    def calibration_slope(self, u: Floats, z: Floats) -> tuple[float, float]:
        """The coefficient of the linear predictor `u`, adjusted for arm, and its standard error."""
        fit = logistic(np.column_stack([z, u]), self.events, threads=1)
        return fit.coef[2], fit.se[2]

    def censoring(self, ranking: Floats) -> Censoring | None:
        """How censoring relates to a ranking of the patients; None for a binary outcome."""
        return None

    def adjusted_effect(self, covariates: Floats, critical: float) -> Row:
        """The columns of any adjusted effect that the risk model's own coefficients do not give."""
        return {}

    def contrast_schema(self) -> dict[str, type]:
        """The columns of `contrast`, with their types."""
        counts = ("patients_control", "events_control", "patients_treated", "events_treated")
        measures = ("risk_control", "risk_treated", *_with_limits(*_EFFECTS))
        return dict.fromkeys(("patients", *counts), int) | dict.fromkeys(measures, float)

    def contrast(self, z: Floats, critical: float) -> Row:
        """A table's row of each arm's counts and risk and, if both have patients, of the effects.

        `critical` is the normal quantile of the intervals.
        """
        return self.risk_contrast(z, critical)

    def risk_contrast(self, z: Floats, critical: float) -> Row:
        """The columns of `contrast` that every kind of outcome has."""
        row: Row = {"patients": len(self)}
        row |= _by_arm("patients", np.ones(len(z)), z) | _by_arm("events", self.events, z)
        arms = self._binomial_counts(z)
        for arm, (events, patients) in zip(ARMS, arms, strict=True):
            row[f"risk_{arm}"] = events / patients if patients else None
        if not all(patients for _, patients in arms):
            return row
        intervals = _core.analysis.compare_arms(arms, critical)
        difference, lower, upper = intervals[0]
        # The reciprocal swaps the limits, and passes through infinity where they differ in sign.
        nnt = tuple(1 / value if value else math.inf for value in (difference, upper, lower))
        for name, interval in zip(_EFFECTS, (*intervals, nnt), strict=True):
            row |= _cells(name, interval)
        return row

    def _binomial_counts(self, z: Floats) -> list[tuple[float, float]]:
        """For each arm, the events and patients that have its observed risk and that variance."""
        return [(int(self.events[z == side].sum()), int((z == side).sum())) for side in (0, 1)]


@dataclass(frozen=True, eq=False)
class TimeToEvent(Outcome):
    """Follow-up cut at a horizon. It knows the arms, since each has its own curve of censoring."""

    time: Floats
    competing: Floats | None
    """1 for a competing event by the horizon; None where the whole trial has none."""
    horizon: float
    z: Floats
    link: ClassVar[Link] = CLOGLOG

    @classmethod
    def from_columns(
        cls,
        outcome: Values,
        z: Floats,
        time: Values | None,
        horizon: float | None,
        competing: Values | None,
    ) -> TimeToEvent:
        """Check follow-up as `load_trial` would, and cut it at the horizon."""
        if time is None:
            raise InputError(
                f"{'competing' if horizon is None else 'horizon'} needs time: each patient's time "
                "to the event or to the end of follow-up."
            )
        if horizon is None:
            raise InputError(
                "time needs horizon: the time by which the risks were predicted, in the same unit, "
                "such as 1826 for five years in days."
            )
        if np.isscalar(competing):
            raise InputError(
                f"competing is {competing!r}; give a column with 1 for each patient whose "
                f"follow-up ended in a competing event, such as status == {competing!r}."
            )
        horizon = real_number("horizon", horizon, low=0, high=math.inf, ends=False)
        time, events, competing = follow_up(time, outcome, competing, event_name="outcome")
        require_same_length(outcome=events, treatment=z)
        in_time = time <= horizon
        if competing is not None:
            competing = competing * in_time if competing[in_time].any() else None
        cut = cls(events * in_time, np.minimum(time, horizon), competing, horizon, z)
        cut.require_observable("time")
        return cut

    def require_observable(self, time_name: str) -> None:
        # The readers are slow to import, and metrics of a binary outcome need none of them.
        from htekit.data import FollowUp

        ends = FollowUp(
            time_name, self.horizon, self.time, self.events == 1, self.has_ended > self.events
        )
        if self.z.min() < self.z.max():
            ends.require_usable_horizon(self.z, [repr(arm) for arm in ARMS])
        else:
            ends.require_usable_horizon(np.zeros(len(self)), ["given"])

    def scored_by(self, ranking: Floats) -> Floats:
        return self.native().scored_by(ranking).values()

    def __getitem__(self, rows: Any) -> TimeToEvent:
        competing = None if self.competing is None else self.competing[rows]
        return TimeToEvent(
            self.events[rows], self.time[rows], competing, self.horizon, self.z[rows]
        )

    def native(self) -> _core.models.Outcome:
        time, events, z = map(np.ascontiguousarray, (self.time, self.events, self.z))
        competing = None if self.competing is None else np.ascontiguousarray(self.competing)
        return _core.models.Outcome.time_to_event(time, events, competing, self.horizon, z)

    @property
    def values(self) -> Floats:
        return self.native().values()

    @property
    def has_ended(self) -> Floats:
        """1 for each patient who had an event of either kind."""
        return self.events if self.competing is None else self.events + self.competing

    @property
    def censored(self) -> Floats:
        """1 for each patient who was censored before the horizon."""
        return (1 - self.has_ended) * (self.time < self.horizon)

    def of_competing(self) -> TimeToEvent | None:
        """The time to the competing event, with which the event in turn competes."""
        if self.competing is None:
            return None
        return replace(self, events=self.competing, competing=self.events)

    def endings(self) -> dict[str, TimeToEvent]:
        """The time to the `event` and, where events compete, to the `competing` one or `either`."""
        if (competing := self.of_competing()) is None:
            return {"event": self}
        either = replace(self, events=self.has_ended, competing=None)
        return {"event": self, "competing": competing, "either": either}

    def describe(self, grid: Sequence[float] = ()) -> dict[str, Description]:
        """The figures of each arm that has patients, with its risk curve on a grid of times."""
        arms = zip(ARMS, self.native().describe(grid), strict=True)
        return {arm: each for arm, each in arms if each is not None}

    @property
    def events_for_fitting(self) -> int:
        # Every event's time informs a Cox regression, even if nearly all patients have one.
        return int(self.events.sum())

    def observed_risk(self) -> float:
        """The cumulative incidence by the horizon, among patients of one arm."""
        (arm,) = self.describe().values()
        return arm["risk"]

    def pooled_linear_predictor(self) -> float:
        risk = (len(self) * self.observed_risk() + 0.5) / (len(self) + 1)
        return float(self.link.linear_predictor(np.array(risk)))

    def calibration_slope(self, u: Floats, z: Floats) -> tuple[float, float]:
        fit = cox(u, self.time, self.events, strata=z, competing=self.competing, threads=1)
        return fit.coef[0], fit.se[0]

    def censoring(self, ranking: Floats) -> Censoring:
        arms = self.describe([self.horizon])
        lost = Censoring(
            followed={arm: each["followed"] for arm, each in arms.items()},
            at_risk={arm: int(each["at_risk"][0]) for arm, each in arms.items()},
        )
        if not self.censored.any() or np.ptp(ranking) < 1e-9:
            return lost
        fit = cox(ranking / ranking.std(), self.time, self.censored, strata=self.z, threads=1)
        if fit.dropped:
            return lost
        p = _core.analysis.chi_square_p((fit.coef[0] / fit.se[0]) ** 2, 1)
        return lost._replace(hazard_ratio=math.exp(np.clip(fit.coef[0], -700, 700)), p=p)

    def adjusted_effect(self, covariates: Floats, critical: float) -> Row:
        if not covariates.shape[1]:
            return {}
        x = np.column_stack([self.z, covariates])
        return _cells("adjusted_hazard_ratio", self._hazard_ratio(x, critical))

    def _hazard_ratio(self, x: Floats, critical: float) -> Sequence[float]:
        """The hazard ratio of the first column, from one baseline, with Wald's limits."""
        if not self.events.any():
            return [math.nan] * 3
        fit = cox(
            x, self.time, self.events, competing=self.competing, censoring_groups=self.z, threads=1
        )
        # The column is dropped if the arms were never both at risk when an event happened.
        if math.isnan(fit.se[0]):
            return [math.nan] * 3
        with np.errstate(over="ignore"):
            return list(np.exp(fit.coef[0] + critical * fit.se[0] * np.array([0, -1, 1])))

    def contrast_schema(self) -> dict[str, type]:
        counts = [f"{name}_{arm}" for name in ("censored", "followed") for arm in ARMS]
        measures = _with_limits(self.link.ratio_column, "time_gained")
        if self.competing is not None:
            counts += [f"competing_events_{arm}" for arm in ARMS]
            for kind in ("competing", "either"):
                measures += [f"{kind}_risk_{arm}" for arm in ARMS]
                measures += _with_limits(f"{kind}_risk_difference")
        columns = dict.fromkeys(counts, int) | dict.fromkeys(measures, float)
        return super().contrast_schema() | columns | {"reaches_horizon": bool}

    def contrast(self, z: Floats, critical: float) -> Row:
        row, arms = super().contrast(z, critical), self.describe()
        row |= _by_arm("censored", self.censored, z)
        row |= _by_arm("followed", 1 - self.has_ended - self.censored, z)
        row["reaches_horizon"] = all(arm["reaches_horizon"] for arm in arms.values())
        if (competing := self.of_competing()) is not None:
            row |= _by_arm("competing_events", competing.events, z)
            for kind in ("competing", "either"):
                risks = self.endings()[kind].risk_contrast(z, critical)
                wanted = (*(f"risk_{arm}" for arm in ARMS), *_with_limits("risk_difference"))
                row |= {f"{kind}_{name}": risks.get(name) for name in wanted}
        if len(arms) < 2:
            return row
        gained = arms["control"]["time_lost"] - arms["treated"]["time_lost"]
        half = critical * math.sqrt(sum(arm["time_lost_variance"] for arm in arms.values()))
        has_limits = self.events.sum() >= _core.evaluation.FEWEST_EVENTS
        limits = (gained - half, gained + half) if has_limits else (math.nan, math.nan)
        # The time gained by a single event would give away when that patient had it.
        row |= _cells("time_gained", (math.nan if self.events.sum() == 1 else gained, *limits))
        return row | _cells(self.link.ratio_column, self._hazard_ratio(self.z, critical))

    def _binomial_counts(self, z: Floats) -> list[tuple[float, float]]:
        arms = self.describe()
        return [
            (each["risk"] * each["effective_patients"], each["effective_patients"])
            if each
            else (0, 0)
            for each in map(arms.get, ARMS)
        ]


def _with_limits(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_lower", "_upper")]


def _cells(name: str, interval: Sequence[float]) -> Row:
    """An estimate and its limits as three columns, with nulls for NaN."""
    values = (None if math.isnan(value) else value for value in interval)
    return dict(zip(_with_limits(name), values, strict=True))


def _by_arm(name: str, flags: Floats, z: Floats) -> Row:
    return {f"{name}_{arm}": int(flags[z == side].sum()) for side, arm in enumerate(ARMS)}
