"""Which method to trust in a trial like yours, and how large it must be to show heterogeneity."""

from htekit.planning._planner import plan
from htekit.planning._record import Plan

__all__ = ["Plan", "plan"]
