"""Times to event for the benchmarks of coverage, drawn as `htekit.scenarios` draws them."""

from itertools import product
from typing import NamedTuple

import numpy as np

HORIZON = 1.0


class FollowUp(NamedTuple):
    """How a trial's patients are followed. None of these settings moves a risk by the horizon."""

    censoring: float
    """The chance that follow-up ends before the horizon, at a uniform time."""
    competing: float = 0.0
    """The share of those without the event who have a competing one, at a uniform time."""
    time_shape: float = 1.0
    """The power of time in the treated arm's cumulative hazard. The control arm's is 1."""

    @property
    def name(self):
        shape = f", shape {self.time_shape:g}" * (self.time_shape != 1)
        return f"{self.censoring:.0%}{', competing' * bool(self.competing)}{shape}"

    @property
    def seed(self):
        return [round(100 * each) for each in self]

    def draw(self, rng, risk, z):
        """The fields of a `Trial` that hold the outcome, for patients with this true `risk`."""
        return self.observe(risk, z, *rng.random((4, len(risk))))

    def observe(self, risk, z, uniform, rival, rival_time, leaving):
        """`draw`, from its four uniform numbers. The event happens where `uniform < risk`."""
        has_event = uniform < risk
        has_rival = ~has_event & (rival < self.competing)
        event_time = (np.log1p(-uniform) / np.log1p(-risk)) ** np.where(z, 1 / self.time_shape, 1)
        ended = np.select([has_event, has_rival], [event_time, rival_time], HORIZON)
        is_seen = self.censoring * ended <= leaving
        return {
            "y": 1.0 * (has_event & is_seen),
            "time": np.divide(leaving, self.censoring, out=ended, where=~is_seen),
            "competing": 1.0 * (has_rival & is_seen),
            "horizon": HORIZON,
        }


def add_options(parser):
    each = {"type": float, "nargs": "+", "metavar": "SHARE"}
    parser.add_argument("--censoring", **each, help="draw times to event, censored so much")
    parser.add_argument("--competing", **each, default=[0.0], help="and with competing events")
    parser.add_argument("--time-shape", type=float, default=1.0, help="1 for proportional hazards")


def chosen(options):
    """Each combination that the options ask for. None stands for a binary outcome."""
    if options.censoring is None:
        return [None]
    pairs = product(options.competing, options.censoring)
    return [FollowUp(censoring, competing, options.time_shape) for competing, censoring in pairs]
