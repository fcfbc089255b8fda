"""What `evaluate` returns."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from htekit._arguments import choice
from htekit._files import PathLike
from htekit.data import Intake
from htekit.evaluation import _summary
from htekit.report.evaluation import tables

if TYPE_CHECKING:
    import altair as alt


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation:
    """How predictions of benefit fared in a trial. What is undefined or unreliable is null."""

    intake: Intake
    benefit_name: str | None
    """The column or expression of the predictions, if they came by name."""
    has_risks: bool
    threshold: float | None
    level: float
    resamples: int
    seed: int
    metrics: pl.DataFrame
    """metric, estimate, lower, upper, and `if_calibrated` for the ICI, e50 and e90."""
    quarters: pl.DataFrame
    """Predicted and observed benefit in each quarter of the predictions, from the lowest."""
    calibration: pl.DataFrame
    """The smoothed observed benefit of matched pairs, against their predicted benefit."""
    toc: pl.DataFrame
    """Benefit in the top `share` of the predictions, less that in everyone."""
    net_benefit: pl.DataFrame
    """At each threshold: of treating by the `model`, of `treat_all`, and the `gain` between."""

    def metric(self, name: str) -> dict[str, Any]:
        """A row of `metrics`, by its name."""
        rows = {row["metric"]: row for row in self.metrics.to_dicts()}
        return rows[choice("metric", name, rows)]

    @property
    def cautions(self) -> list[str]:
        """What may undermine the findings."""
        return list(_summary.cautions(self))

    @property
    def findings(self) -> list[str]:
        """The results in plain words."""
        return list(_summary.findings(self))

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The frames that `write` saves, by name."""
        frames = {"patients": self.intake.counts} | vars(self)
        return {name: frame for name, frame in frames.items() if isinstance(frame, pl.DataFrame)}

    @property
    def charts(self) -> dict[str, alt.TopLevelMixin]:
        """The figures as Altair charts, by name."""
        from htekit.report.drawing import as_chart
        from htekit.report.evaluation.charts import figures

        return {name: as_chart(spec) for name, spec in figures(self).items()}

    def write(self, folder: PathLike) -> Path:
        """Save the report, the tables and the figures, and give the report's path.

        An earlier evaluation in `folder` is replaced, whole or not at all. No other file is.
        """
        from htekit.report.evaluation.page import write

        return write(self, Path(folder))

    def __repr__(self) -> str:
        parts = self.intake.lines(), tables.plain_lines(self), self.findings, self.cautions
        return "\n\n".join("\n".join(lines) for lines in parts)

    def _repr_html_(self) -> str:
        from htekit.report.evaluation.page import notebook_view

        return notebook_view(self)
