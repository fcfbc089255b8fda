"""What `analyze` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from htekit._files import PathLike
from htekit.analysis import _methods_text, _summary
from htekit.analysis._settings import Settings
from htekit.data import Intake
from htekit.models import Model

if TYPE_CHECKING:
    import altair as alt

# Without strata of risk, these would only repeat the overall effect.
_ABOUT_RISK = ("strata", "coefficients", "calibration", "risk_distribution", "heterogeneity")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Analysis:
    """The tables of an analysis, its primary model, and what they show.

    Benefit and every risk difference are control minus treated; ratios are treated over control.
    """

    intake: Intake
    settings: Settings
    limitation: str | None
    """Why benefit could not be related to risk, if so; the overall effect still stands."""
    model: Model
    """The primary method's, whose `predict` gives intervals."""
    models: Mapping[str, Model]
    """Every method's, by label."""
    overall: pl.DataFrame
    baseline: pl.DataFrame
    risk_model: pl.DataFrame
    """Its performance out of fold, and the spread of its risks."""
    coefficients: pl.DataFrame
    """The risk model's log odds ratios."""
    calibration: pl.DataFrame
    risk_distribution: pl.DataFrame
    strata: pl.DataFrame
    adverse_events: pl.DataFrame
    curves: pl.DataFrame
    fits: pl.DataFrame
    """Each method's AIC, and how it and its resamples were fitted."""
    heterogeneity: pl.DataFrame
    validation: pl.DataFrame
    net_benefit: pl.DataFrame

    @property
    def interaction_p(self) -> float | None:
        """The primary test: of a log odds ratio that is linear in the logit of risk."""
        p: float | None = self.measure("interaction_p")["estimate"]
        return p

    @property
    def adaptive(self) -> str:
        """Of `constant`, `linear` and `rcs3`, the one with the lowest AIC."""
        aic = {each.name: self.models[each.label].aic or 0.0 for each in self.settings.standard}
        return min(aic, key=aic.__getitem__)

    @property
    def is_published(self) -> bool:
        """Whether baseline risk is a published score, with nothing fitted."""
        return self.coefficients.is_empty()

    def measure(self, name: str) -> dict[str, Any]:
        """A row of `heterogeneity` or `risk_model`, by its name."""
        if name in self.heterogeneity["measure"]:
            return self.heterogeneity.row(by_predicate=pl.col("measure") == name, named=True)
        return self.risk_model.row(by_predicate=pl.col("metric") == name, named=True)

    @cached_property
    def cautions(self) -> list[str]:
        """What undermines the findings, the gravest first."""
        return list(_summary.cautions(self))

    @cached_property
    def findings(self) -> list[str]:
        return list(_summary.findings(self))

    @property
    def summary(self) -> list[str]:
        """The results in plain words: the cautions, then the findings."""
        return self.cautions + self.findings

    @property
    def methods_paragraph(self) -> str:
        """What was done, with the settings, the seed, the version and the file's checksum."""
        return " ".join(_methods_text.sentences(self))

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The frames that `write` saves, by name."""
        frames = {"patients": self.intake.counts} | vars(self)
        return {
            name: frame
            for name, frame in frames.items()
            if isinstance(frame, pl.DataFrame) and frame.height
            if not (self.limitation and name in _ABOUT_RISK)
        }

    @property
    def charts(self) -> dict[str, alt.TopLevelMixin]:
        """The figures as Altair charts, by name."""
        from htekit.report.analysis.charts import figures
        from htekit.report.drawing import as_chart

        return {name: as_chart(spec) for name, spec in figures(self).items()}

    def write(self, folder: PathLike) -> Path:
        """Save the report, the model, the tables and the figures, and give the report's path.

        An earlier analysis in `folder` is replaced, whole or not at all. No other file is.
        """
        from htekit.report.analysis.page import write

        return write(self, Path(folder))

    def __repr__(self) -> str:
        return "\n".join([*self.intake.lines(), "", *self.summary])

    def _repr_html_(self) -> str:
        from htekit.report.analysis.page import notebook_view

        return notebook_view(self)
