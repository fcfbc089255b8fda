"""The tables of the repeated cross-validation of every method."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from htekit import _core, _records
from htekit._arrays import Floats
from htekit.analysis._settings import Settings
from htekit.metrics._grids import thresholds
from htekit.metrics._registry import IN_FOLDS, Metric


def expected_column(metric: str) -> str:
    """The column of what perfectly calibrated predictions would get, such as `ici_expected`."""
    return f"{metric.removesuffix('_for_benefit')}_expected"


def _with_limits(name: str) -> list[str]:
    return [name, f"{name}_lower", f"{name}_upper"]


def _columns(metric: Metric) -> list[str]:
    if metric.needs == "calibration":
        return [metric.name, expected_column(metric.name)]
    return _with_limits(metric.name) if metric.needs == "scores" else [metric.name]


def _cells(name: str, value: _records.Value) -> dict[str, float | None]:
    return dict(
        zip(_with_limits(name), (value["estimate"], value["lower"], value["upper"]), strict=True)
    )


_MEANS = [column for metric in IN_FOLDS.values() for column in _columns(metric)]
_COUNTS = ("folds", "firth", "failed", *(f"{name}_undefined" for name in IN_FOLDS))
_METRICS = {"method": str} | dict.fromkeys([*_MEANS, "aic"], float) | dict.fromkeys(_COUNTS, int)
_POLICIES = [
    each for name in ("net_benefit", "treat_everyone", "gain") for each in _with_limits(name)
]
_DECISIONS = {"method": str} | dict.fromkeys(("threshold", "share_treated", *_POLICIES), float)


class Validation(NamedTuple):
    """The two tables, which are empty where there was no cross-validation."""

    metrics: pl.DataFrame = pl.DataFrame(schema=_METRICS)
    net_benefit: pl.DataFrame = pl.DataFrame(schema=_DECISIONS)


def cross_validate(
    resampler: _core.analysis.Resampler,
    settings: Settings,
    u: Floats,
    benefit: Floats,
    average: float,
) -> Validation:
    """The primary method's `benefit` and the trial's `average` set the range of the thresholds.

    `u` is the out-of-fold linear predictor, by which censored outcomes are scored.
    """
    protocol = _records.Protocol(
        folds=settings.folds,
        repeats=settings.repeats,
        stage_two_only=settings.stage_two_only,
        drop_surplus=settings.surplus == "drop",
        reference=settings.standard[0].spec(),
        thresholds=thresholds(benefit, average, settings.threshold),
        critical=settings.critical,
    )
    results = resampler.cross_validate([method.spec() for method in settings.methods], u, protocol)
    rows, decisions = [], []
    for method, result in zip(settings.methods, results, strict=True):
        tally = result["tally"]
        folds = tally["ok"] + tally["firth"] + tally["failed"]
        row = {"method": method.label, "aic": result["aic"], "folds": folds, **tally}
        for mean in result["metrics"]:
            name = mean["metric"]
            row |= _cells(name, mean)
            row[f"{name}_undefined"] = mean["undefined"]
            row[expected_column(name)] = mean["if_calibrated"]
        rows.append(row)
        decisions += [
            {"method": method.label, **decision}
            | _cells("net_benefit", decision["model"])
            | _cells("treat_everyone", decision["treat_all"])
            | _cells("gain", decision["gain"])
            for decision in result["decisions"]
        ]
    return Validation(
        pl.DataFrame(rows, schema=_METRICS), pl.DataFrame(decisions, schema=_DECISIONS)
    )
