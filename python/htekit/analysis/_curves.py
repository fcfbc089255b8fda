"""Benefit against baseline risk, with bootstrap bands."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from htekit import _core
from htekit._arrays import Floats
from htekit.analysis._settings import Settings
from htekit.methods import RiskBased
from htekit.models import Model

# More would swell `model.json` and slow `predict`, for limits that barely move.
SAVED_RESAMPLES = 1000

_CURVES = pl.Schema(
    {"method": pl.String}
    | dict.fromkeys(
        ("baseline_risk", "risk_control", "risk_treated", "benefit", "lower", "upper"), pl.Float64
    )
)


class Bootstrap(NamedTuple):
    curves: pl.DataFrame
    models: dict[str, Model]
    """By label. The primary and the risk-based ones hold resamples for each patient's interval."""
    tallies: dict[str, dict[str, Any]]
    """By method: the resamples that were `ok`, `firth` or `failed`, and the first `reason`."""


def round_step(span: float, most: int, multiples: tuple[float, ...] = (1, 2.5, 5)) -> float:
    """The smallest round number that goes into `span` at most `most` times."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(m * power for m in (*multiples, 10) if span / (m * power) <= most)


def risk_grid(risk: Floats) -> Floats:
    """Round baseline risks over the central 95% of the patients."""
    low, high = np.quantile(risk, [0.025, 0.975])
    if high - low < 1e-6:
        low, high = risk.min(), risk.max() + 1e-6
    step = round_step(high - low, 120)
    grid = (np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step).round(12)
    return grid[(grid > 0) & (grid < 1)]


def bootstrap(
    resampler: _core.analysis.Resampler,
    models: Mapping[str, Model],
    grid: Floats,
    settings: Settings,
) -> Bootstrap:
    """Every risk-based method's curve on `grid`, which is empty where risk does not vary."""
    curved = [m for m in settings.methods if isinstance(m, RiskBased) and grid.size]
    methods = list(dict.fromkeys([settings.interval_method, *curved]))
    results = resampler.bootstrap(
        [method.spec() for method in methods],
        settings.bootstrap,
        (np.log(grid) - np.log1p(-grid)).tolist(),
        settings.level,
        SAVED_RESAMPLES,
    )
    tallies, bands, resamples = (
        {method.label: each for method, each in zip(methods, part, strict=True)}
        for part in zip(*results, strict=True)
    )
    resamples[settings.primary.label] = resamples[settings.interval_method.label]
    curves = [_curve(models[method.label], grid, bands[method.label]) for method in curved]
    return Bootstrap(
        pl.concat([pl.DataFrame(schema=_CURVES), *curves]),
        {
            label: model.with_resamples(resamples.get(label, ()), settings.level)
            for label, model in models.items()
        },
        tallies,
    )


def _curve(model: Model, grid: Floats, band: list[tuple[float, float]]) -> pl.DataFrame:
    curve = model.curve(grid)
    benefit = curve["benefit"].to_numpy()
    lower, upper = np.array(band).T if band else np.full((2, grid.size), np.nan)
    return curve.select(
        pl.lit(model.label).alias("method"),
        pl.all(),
        # Percentiles of a skewed bootstrap can miss the estimate itself.
        lower=pl.Series(np.minimum(lower, benefit), nan_to_null=True),
        upper=pl.Series(np.maximum(upper, benefit), nan_to_null=True),
    )
