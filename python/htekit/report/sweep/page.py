"""A run's page: summaries, the figures' specifications and the code that draws them."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any

import polars as pl
import vl_convert

from htekit.report.pages import render
from htekit.report.sweep import specs, summaries
from htekit.report.sweep.grid import Grid
from htekit.report.sweep.summaries import GROUP, METRICS, RANKED
from htekit.report.theme import CONFIG

_COUNTS = ("replications", "firth", "failed")
_QUARTERS = {"by-benefit": specs.BY_BENEFIT, "by-risk": specs.BY_RISK}


def sweep_page(
    results: pl.DataFrame | pl.LazyFrame,
    labels: pl.DataFrame,
    truth: pl.DataFrame,
    settings: Mapping[str, Any],
) -> str:
    """One self-contained page, on which the reader picks a scenario by its labels.

    `labels` and `truth` are as `htekit.scenarios` gives them. `settings` has the run's `methods`,
    `seed` and `population`.
    """
    methods = list(settings["methods"])
    by_quarter = [name for kind in _QUARTERS.values() for name in kind.columns]
    summary = summaries.percentiles(results.lazy(), [*RANKED, "true_eqd", *by_quarter])
    summary = summary.sort("scenario", pl.col("method").cast(pl.Enum(methods)))
    context = {
        "settings": settings,
        "planned": labels.height,
        "done": summary["scenario"].n_unique(),
    }
    if summary.is_empty():
        return render("sweep/page.html", **context)

    grid = Grid(labels.filter(pl.col("scenario").is_in(summary["scenario"].unique().to_list())))
    cells = grid.cells()
    shares = summaries.selections(results.lazy())
    metrics = {name: METRICS[name] for name in RANKED}
    frames = {
        "summary": summary.select(
            *GROUP,
            *_COUNTS,
            *RANKED,
            "true_eqd",
            pl.col(by_quarter).list.eval(pl.element().round(4)),
        ),
        "curves": summaries.curves(truth),
        "shares": shares,
        "cells": cells.frame,
        **{f"best-{name}": summaries.winners(summary, name) for name in RANKED},
    }
    figures = {
        "curves": specs.curves(),
        "shares": specs.shares(summaries.candidates(shares, methods), methods),
        **{name: specs.quarters(kind, methods) for name, kind in _QUARTERS.items()},
        **{f"boxes-{name}": specs.boxes(name, methods) for name in RANKED},
        **{f"best-{name}": specs.best(name, methods, cells) for name in RANKED},
    }
    return render(
        "sweep/page.html",
        **context,
        grid=grid,
        metrics=metrics,
        replications=sorted(set(summary["replications"])),
        totals=_totals(summary),
        frames={name: _columns_as_json(frame) for name, frame in frames.items()},
        setup={
            "ids": grid.ids,
            "labels": [{"name": name, "values": grid.texts[name]} for name in grid.names],
            "metrics": {name: metric.best for name, metric in metrics.items()},
            "specs": figures,
            "config": CONFIG,
        },
        library=_library(),
    )


def _totals(summary: pl.DataFrame) -> pl.DataFrame:
    affected = (pl.col("firth", "failed") > 0).sum().name.suffix("_in")
    totals = summary.group_by("method", maintain_order=True).agg(pl.sum(*_COUNTS), affected)
    return pl.DataFrame(
        [[method, *(f"{count:,}" for count in counts)] for method, *counts in totals.iter_rows()],
        [
            "Method",
            "Fits",
            "Firth",
            "Failed",
            "Scenarios with Firth fits",
            "Scenarios with failures",
        ],
        orient="row",
    )


def _columns_as_json(frame: pl.DataFrame) -> str:
    """Safe inside a script element."""
    return frame.select(pl.all().implode()).write_ndjson().replace("<", "\\u003c")


@functools.cache
def _library() -> str:
    """Vega, Vega-Lite and Vega-Embed, safe inside a script element."""
    return re.sub(r"<(?=/script|!--)", r"\\x3c", vl_convert.javascript_bundle(), flags=re.I)
