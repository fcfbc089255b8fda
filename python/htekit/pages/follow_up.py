"""What an analysis and an evaluation both say about censoring and competing events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from htekit._text import tidy
from htekit.data import Intake
from htekit.outcome import ARMS, Censoring
from htekit.pages import numbers as show

# With a chance of 0.1 of being followed to the horizon, 95% intervals covered as little as 92%.
_FEW_FOLLOWED = 0.2
# Censoring goes with the ranking if its hazard ratio for one SD is beyond this, at this level.
_STRONG_RATIO, _LEVEL = 1.5, 0.01
_SHARES = ((1, "all"), (0.8, "nearly all"), (0.5, "most"), (0, "part"))


def by_horizon(intake: Intake) -> str:
    """Words such as "by days = 365"."""
    return f"by {tidy(intake.time)} = {tidy(intake.horizon)}"


def censoring_cautions(censoring: Censoring, ranked_by: str) -> Iterator[str]:
    """`ranked_by` names what censoring was regressed on, such as "baseline risk"."""
    arm = min(censoring.followed, key=censoring.followed.__getitem__)
    if censoring.followed[arm] < _FEW_FOLLOWED:
        yield (
            f"A patient in the {arm} arm had only a {show.percent(censoring.followed[arm])} chance "
            "of being followed to the horizon. Risks by then rest on few patients, and their "
            "intervals may be too narrow. An earlier horizon would be safer."
        )
    empty = [arm for arm, count in censoring.at_risk.items() if not count]
    if any(censoring.followed[arm] < 1 for arm in empty):
        yield (
            f"No patient in {f'the {empty[0]} arm' if len(empty) == 1 else 'either arm'} was still "
            "at risk at the horizon. The last ones followed had an event, so the estimates take "
            "every censored patient there to have had one too. Check the horizon's unit, or give "
            "an earlier one."
        )
    ratio, p = censoring.hazard_ratio, censoring.p
    if ratio and p is not None and p < _LEVEL and max(ratio, 1 / ratio) > _STRONG_RATIO:
        yield (
            f"Patients with a {'higher' if ratio > 1 else 'lower'} {ranked_by} were censored "
            f"sooner (hazard ratio {show.ratio(ratio)} for each SD, {show.p_clause(p)}). Observed "
            "risks take censoring to be unrelated to risk within their group, so they may be "
            "biased, the overall ones most."
        )


def competing_finding(row: Mapping[str, Any], ci: str) -> str:
    """The competing event beside the event, from a row of `TimeToEvent.contrast`."""
    own, other = row["risk_difference"], row["competing_risk_difference"]
    verdict = {1: "was rarer with treatment", -1: "was commoner with treatment"}.get(
        show.side(row, "competing_risk_difference"), "did not clearly differ between the arms"
    )
    control, treated = (show.percent(row[f"competing_risk_{arm}"]) for arm in ARMS)
    offset = ""
    if own > 0 > other:
        part = next(word for least, word in _SHARES if -other / own >= least)
        offset = f" On these estimates, competing events offset {part} of the benefit."
    return (
        f"The competing event {verdict}: its risk was {treated} in treated patients and {control} "
        f"in controls, a benefit of {show.points(other)} percentage points ({ci} "
        f"{show.limits(row, 'competing_risk_difference', show.points)}). Counting either event, "
        f"the benefit was {show.with_limits(row, 'either_risk_difference', show.points)}.{offset}"
    )


def competing_cautions(row: Mapping[str, Any]) -> Iterator[str]:
    """A caution where a benefit may only be the other side of more competing events."""
    other, either = (show.side(row, f"{kind}_risk_difference") for kind in ("competing", "either"))
    is_offset = row["competing_risk_difference"] < -row["risk_difference"] / 2 < 0
    if other < 0 or (is_offset and either <= 0):
        doubt = "" if other < 0 else ", though not beyond chance"
        benefit = show.with_limits(row, "either_risk_difference", show.points)
        yield (
            f"Competing events were more frequent with treatment{doubt}, and the benefit for "
            f"either event was {benefit} percentage points. A patient who has the competing event "
            "cannot have the event, so a benefit for the event alone is no reason to treat."
        )
