"""The trial that a user's method is given in a sweep."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from htekit._arrays import Floats
from htekit._fork import require_polars
from htekit.data._trial import Trial, load_trial
from htekit.data.columns import Reading
from htekit.data.design import Design, Term
from htekit.data.expressions import Formula


@dataclass(frozen=True, eq=False)
class SimulatedTrial:
    """What a trialist would see of one simulated trial. A `Custom` method's function receives one.

    Attributes:
        x: A row for each patient and a column for each covariate.
        z: 1 in the treated arm and 0 in the control arm.
        y: 1 for the event that treatment should prevent. With a `time`, 1 only if it was seen.
        names: The names of the columns of `x`.
        time: Each patient's follow-up, cut at the horizon; None for a binary outcome.
        competing: 1 for a competing event by the horizon, else 0; None for a binary outcome.
        horizon: The time by which risks are compared; None for a binary outcome.

    The arrays are the method's own copies, which it may change. `htekit.fit` takes the trial too,
    and its model then predicts from a matrix like `x`.

    Example:
        >>> import htekit
        >>> scenarios = htekit.scenarios.grid(n=500)
        >>> def no_benefit(trial):
        ...     print(trial.x.shape, trial.frame().columns[-2:])
        ...     return lambda x: [0.0] * len(x)
        >>> _ = htekit.simulate(scenarios, methods=[no_benefit], replications=1)
        (500, 8) ['z', 'y']
    """

    x: Floats
    z: Floats
    y: Floats
    names: tuple[str, ...]
    time: Floats | None = None
    competing: Floats | None = None
    horizon: float | None = None

    def frame(self) -> pl.DataFrame:
        """The covariates, `z` and `y`, and for a time to event also `time` and `competing`."""
        require_polars()
        columns = {"z": self.z, "y": self.y, "time": self.time, "competing": self.competing}
        known = {name: values for name, values in columns.items() if values is not None}
        return pl.DataFrame(dict(zip(self.names, self.x.T, strict=True)) | known)

    def loaded(self) -> Trial:
        """The trial as `load_trial` would return it, with each covariate taken as it is.

        The built-in methods see the same columns: none is dropped, and none has limits.
        """
        baseline = self.frame()[:, : len(self.names)]
        columns: dict[str, Any] = {"z": self.z, "y": self.y}
        roles: dict[str, Any] = {}
        if self.time is not None:
            columns["time"], roles = self.time, {"time": "time", "horizon": self.horizon}
        if self.competing is not None and self.competing.any():
            columns["y"] = self.y + 2 * self.competing
            roles |= {"event": 1, "competing": 2}
        trial = load_trial(pl.DataFrame(columns), outcome="y", treatment="z", id=False, **roles)
        terms = [
            Term(Formula(name, None), (), Reading("number"), 0.0, False) for name in self.names
        ]
        x = np.array(self.x, order="F")
        return replace(trial, x=x, design=Design(terms), baseline=baseline, source=self)
