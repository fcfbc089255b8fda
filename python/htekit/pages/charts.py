"""The Vega-Lite parts from which the figures of an analysis and of an evaluation are built."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from htekit.pages.theme import INK, MUTED, PALETTE, Spec, method_colour

BAND: Spec = {"type": "area", "opacity": 0.2, "color": PALETTE[0]}
LINE: Spec = {"type": "line"}
_DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3]]
_GUIDE = {"color": MUTED, "strokeDash": [3, 3], "strokeWidth": 1}


def layer(frame: pl.DataFrame, mark: Spec, *, unit: float = 100, **columns: str) -> Spec:
    """A mark with a column for each channel. Floats are multiplied by `unit`, so into percent."""
    values = frame.select(*dict.fromkeys(columns.values()))
    data = {"values": values.with_columns((cs.float() * unit).round(5)).to_dicts()}
    encoding = {channel: {"field": name} for channel, name in columns.items()}
    return {"data": data, "mark": mark, "encoding": encoding}


def estimates(frame: pl.DataFrame, x: str, y: str, *, unit: float = 100) -> list[Spec]:
    """The two layers that draw the column `y` as points with their intervals."""
    bar = {"type": "rule", "color": INK, "clip": True}
    point = {"type": "point", "filled": True, "color": INK, "size": 40, "opacity": 1}
    limits = layer(frame, bar, unit=unit, x=x, y=f"{y}_lower", y2=f"{y}_upper")
    return [limits, layer(frame, point, unit=unit, x=x, y=y)]


def level(y: float) -> Spec:
    """A dashed horizontal line."""
    return layer(pl.DataFrame({"level": [y]}), _GUIDE | {"type": "rule"}, unit=1, y="level")


def diagonal(low: float, high: float) -> Spec:
    """The dashed line of perfect calibration."""
    return layer(pl.DataFrame({"at": [low, high]}), _GUIDE | LINE, x="at", y="at")


def axis(title: str, **scale: Any) -> Spec:
    """The settings of a numeric axis."""
    return {"type": "quantitative", "title": title, "axis": {"tickCount": 6}, "scale": scale}


def series(names: Sequence[str], styles: Sequence[Any]) -> Spec:
    """The settings of a channel that tells series apart. The styles repeat if they are too few."""
    scale = {"domain": list(names), "range": [styles[k % len(styles)] for k in range(len(names))]}
    legend = {"title": None, "orient": "top", "columns": 5, "labelLimit": 300}
    return {"type": "nominal", "scale": scale, "legend": legend}


def chart(layers: list[Spec], width: int, height: int, **settings: Spec) -> Spec:
    """Layers drawn over each other, with the same settings for a channel in all that use it."""
    for each in layers:
        for channel, encoding in each["encoding"].items():
            encoding |= settings.get(channel, {})
    return {"width": width, "height": height, "layer": layers}


def decision_curve(curves: pl.DataFrame, band: pl.DataFrame | None = None) -> Spec:
    """Each `method`'s `net_benefit` by `threshold`, beside the net benefit of `treat_everyone`.

    `band` has `lower` and `upper` limits by `threshold`.
    """
    labels = curves["method"].unique(maintain_order=True).to_list()
    # A curve with a band is the user's own predictions, which have the band's colour.
    colours = [method_colour(label) if band is None else BAND["color"] for label in labels]
    everyone = curves.filter(method=labels[0]).with_columns(
        method=pl.lit("treat everyone"), net_benefit="treat_everyone"
    )
    styled = {"x": "threshold", "y": "net_benefit", "color": "method", "strokeDash": "method"}
    lines = layer(pl.concat([curves, everyone]), LINE | {"clip": True}, unit=100, **styled)
    layers = [level(0), lines]
    # Treating everyone falls without end, and would flatten the curves that matter. So the axis
    # reaches only its first point.
    shown = [0.0, 1e-4, everyone["net_benefit"][0], *curves["net_benefit"]]
    if band is not None:
        layers.insert(0, layer(band, BAND, x="threshold", y="lower", y2="upper"))
        shown += [*band["lower"].drop_nulls(), *band["upper"].drop_nulls()]
    domain = 100 * (np.array([min(shown), max(shown)]) + np.ptp(shown) * np.array([-0.15, 0.05]))
    names, colours = [*labels, "treat everyone"], [*colours, INK]
    x = axis("Least benefit worth treating for (percentage points)", nice=False)
    y = axis("Net benefit per 100 patients", domain=domain.tolist())
    dashes = series(names, [*(_DASHES * 3)[: len(labels)], _DASHES[0]])
    return chart(layers, 480, 250, x=x, y=y, color=series(names, colours), strokeDash=dashes)
