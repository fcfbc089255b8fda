"""Times to an event, and the estimates that need no model, by their plain definitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from htekit._arrays import Floats


@dataclass(frozen=True)
class FollowUp:
    """Each patient's time, cut at the horizon, and 1 where it ended in either kind of event."""

    time: Floats
    event: Floats
    competing: Floats
    horizon: float

    def __getitem__(self, rows: Any) -> FollowUp:
        return FollowUp(self.time[rows], self.event[rows], self.competing[rows], self.horizon)

    @property
    def censored(self) -> Floats:
        """1 for each patient who left before the horizon with no event of either kind."""
        return (1 - self.event - self.competing) * (self.time < self.horizon)

    def _by_time(self, *flags: Floats) -> tuple[Any, list[Floats]]:
        """Each patient's place among the distinct times, and the counts at risk and of `flags`."""
        place = np.unique(self.time, return_inverse=True)[1]
        at_risk = np.cumsum(np.bincount(place)[::-1])[::-1].astype(float)
        return place, [at_risk, *(np.bincount(place, each).astype(float) for each in flags)]

    def chance_of_follow_up(self) -> Floats:
        """The chance of being followed up to each patient's own time. Events precede censoring."""
        place, (at_risk, censored, ended) = self._by_time(
            self.censored, self.event + self.competing
        )
        staying = 1 - censored[:-1] / (at_risk - ended)[:-1]
        chance: Floats = np.cumprod(np.r_[1, staying])[place]
        return chance

    def weights(self) -> Floats:
        """The inverse of that chance, and 0 for a patient who was censored."""
        return (1 - self.censored) / self.chance_of_follow_up()

    def pseudo_outcomes(self) -> Floats:
        """Aalen and Johansen's risk by the horizon, plus each patient's influence on it."""
        if not self.censored.any():
            return self.event
        any_event = self.event + self.competing
        place, (at_risk, events, ended) = self._by_time(self.event, any_event)
        surviving = np.cumprod(np.r_[1, 1 - ended / at_risk])[:-1]
        steps = surviving * events / at_risk
        to_come = np.r_[np.cumsum(steps[::-1])[::-1][1:], 0] / np.maximum(at_risk - ended, 1)
        influence = (
            self.event * (surviving / at_risk)[place]
            - any_event * to_come[place]
            - np.cumsum((steps - to_come * ended) / at_risk)[place]
        )
        values: Floats = steps.sum() + len(place) * influence
        return values
