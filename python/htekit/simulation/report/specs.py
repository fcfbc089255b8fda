"""The figures as Vega-Lite without their data, so that Python and the page draw the same ones.

Rows are those of `summaries`. Where scenarios stand side by side, each row also has the `group`
that names its scenario, and the group's `place`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from htekit.pages.theme import GRID, INK, MUTED, Spec, method_colour
from htekit.simulation._measures import Measure
from htekit.simulation.report.grid import MAX_COMPARED, Cells, Grid
from htekit.simulation.report.summaries import Quarters
from htekit.simulation.report.wording import name_of

_PERCENTILES = {"p025": "2.5%", "p25": "25%", "p50": "Median", "p75": "75%", "p975": "97.5%"}
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right"]
_DASHES = [[1, 0], [6, 2], [2, 2], [8, 2, 2, 2]]
_DASHED = {"type": "rule", "color": MUTED, "strokeDash": [3, 3]}
# Groups are drawn beside methods, so their colours differ from the methods' palette.
_GROUP_COLOURS = [INK, "#a6611a", "#8c96a0", "#7b3294", "#b2182b", "#01665e", "#bf9b30", "#4d6a9a"]
_BY_PLACE = {"field": "place", "op": "min"}
_CURVE_LEGEND = {
    "orient": "bottom",
    "columns": 2,
    "offset": 8,
    "symbolType": "stroke",
    "symbolSize": 400,
    "labelFontSize": 10,
}
_CURVE_WIDTH, _CURVE_HEIGHT = 190, 130


def boxes(
    metric: Measure,
    methods: Sequence[str],
    marked: Sequence[str],
    domain: Sequence[float] | None = None,
) -> Spec:
    """A box for each method, in a panel for each group. A line marks any `marked` column."""
    x: Spec = {
        "type": "quantitative",
        "scale": {"zero": metric.better == "lowest", "nice": False}
        | ({"domain": list(domain)} if domain else {})
        | ({} if metric.better == "lowest" else {"padding": 5}),
        "title": metric.label,
        "axis": {"tickCount": 3, "grid": True, "labelFlush": False},
    }
    y: Spec = {
        "field": "method",
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(methods)},
    }
    y["axis"] = {"ticks": False, "labelPadding": 5, "labelLimit": 260}
    fill = _colours("method", methods) | {"legend": None}
    layers = [
        layer | {"encoding": layer["encoding"] | {"y": y, "tooltip": _tooltip("method")}}
        for layer in _box("x", x, 10, fill=fill)
    ]
    transform = _unpacked("datum.percentiles")
    if marked or metric.reference or metric.better == "nearest":
        reference = (
            f"datum.{marked[0]} && datum.{marked[0]}[2]" if marked else f"{metric.reference:g}"
        )
        transform.append({"calculate": reference, "as": "reference"})
        line = x | {"field": "reference", "aggregate": "median"}
        layers.insert(0, {"mark": _DASHED, "encoding": {"x": line}})
    return {
        "transform": transform,
        **_panels("group", _BY_PLACE),
        "spec": {"width": 150, "height": max(17 * len(methods), _CURVE_HEIGHT), "layer": layers},
    }


def lines(metric: Measure, methods: Sequence[str], grid: Grid, against: str) -> Spec:
    """Each method's mean against a label, whose text is `at`, in a panel for each group."""
    levels = grid.levels[against]
    x: Spec = {"field": "at", "title": name_of(against)}
    if against in grid.numeric:
        values = [float(level) for level in levels]
        # Sizes usually go up by factors.
        scale = {"type": "log"} if against == "n" else {"zero": False}
        ticks = {"values": values} if len(values) <= MAX_COMPARED else {"tickCount": 5}
        x |= {"type": "quantitative", "scale": scale | {"nice": False, "padding": 12}}
        x["axis"] = ticks | {"format": ",~g", "labelOverlap": True, "labelFlush": False}
    else:
        x |= {"type": "ordinal", "sort": levels, "axis": {"labelAngle": -35}}
    y: Spec = {"field": "mean", "type": "quantitative", "title": metric.label}
    y["axis"] = {"tickCount": 5}
    y["scale"] = {"zero": metric.better == "lowest"}
    colour = _colours("method", methods) | {"title": None}
    shapes = [_SHAPES[k % len(_SHAPES)] for k in range(len(methods))]
    shape = colour | {"scale": {"domain": list(methods), "range": shapes}}
    tips = [{"field": "method", "type": "nominal"}] + [
        {"field": field, "type": "quantitative", "title": title, "format": digits}
        for field, title, digits in (("mean", "Mean", ".3~r"), ("se", "Monte Carlo error", ".1~r"))
    ]
    line = {"x": x, "y": y, "color": colour}
    bar = line | {"y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    point = {"type": "point", "filled": True, "size": 45, "opacity": 1}
    layers = [
        {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": line},
        {"mark": "rule", "encoding": bar},
        {"mark": point, "encoding": line | {"shape": shape, "tooltip": tips}},
    ]
    return {
        "transform": [
            {"calculate": "datum.mean - 2 * datum.se", "as": "lower"},
            {"calculate": "datum.mean + 2 * datum.se", "as": "upper"},
            *[{"calculate": "toNumber(datum.at)", "as": "at"}] * (against in grid.numeric),
        ],
        **_panels("group", _BY_PLACE),
        "spec": {"width": 220, "height": 180, "layer": layers},
    }


def curves(groups: Sequence[str] | None = None, domain: Sequence[float] | None = None) -> Spec:
    """True benefit against risk, with a box of risk above it and of benefit beside it."""
    x = {"type": "quantitative", "title": "Baseline risk", "axis": {"tickCount": 4}}
    y: Spec = {
        "type": "quantitative",
        "title": "True benefit",
        "axis": {"tickCount": 4},
    }
    y["scale"] = {"nice": False, "padding": 6} | ({"domain": list(domain)} if domain else {})
    series: Spec = {"field": "group", "type": "nominal", "title": None, "sort": _BY_PLACE}
    known = {} if groups is None else {"domain": list(groups)}
    colour = series | {"scale": known | {"range": _GROUP_COLOURS}}
    colour["legend"] = None if groups == [""] else _CURVE_LEGEND
    dashes = colour | {"scale": known | {"range": _DASHES}}
    line = {
        "transform": [{"flatten": ["baseline_risk", "benefit"]}],
        "mark": {"type": "line", "strokeWidth": 1.5},
        "encoding": {
            "x": x | {"field": "baseline_risk"},
            "y": y | {"field": "benefit"},
            "color": colour,
            "strokeDash": dashes,
        },
    }
    fill = colour | {"legend": None}
    band = {
        "transform": [
            {"flatten": ["baseline_risk", "benefit", "spread"]},
            {"calculate": "datum.benefit - datum.spread", "as": "lower"},
            {"calculate": "datum.benefit + datum.spread", "as": "upper"},
        ],
        "mark": {"type": "area", "opacity": 0.12},
        "encoding": {
            "x": x | {"field": "baseline_risk"},
            "y": y | {"field": "lower"},
            "y2": {"field": "upper"},
            "fill": fill,
        },
    }
    above = _box("x", x, 5, fill=fill, y={"expr": "-8 - 8 * datum.place"})
    beside = _box("y", y, 5, fill=fill, x={"expr": f"{_CURVE_WIDTH + 8} + 8 * datum.place"})
    return {
        "width": _CURVE_WIDTH,
        "height": _CURVE_HEIGHT,
        # Vega-Lite would merge the fills' hidden legend with that of the lines, and hide both.
        "resolve": {"scale": {"fill": "independent"}},
        "layer": [
            band,
            line,
            {"transform": _unpacked("datum.risks"), "layer": above},
            {"transform": _unpacked("datum.benefits"), "layer": beside},
        ],
    }


def shares(candidates: Sequence[str], methods: Sequence[str]) -> Spec:
    """A bar for each group, divided among the candidates, in a panel for each method."""
    colour = _colours("candidate", candidates)
    bars = {
        "width": 360,
        "height": {"step": 22},
        "mark": {"type": "bar", "stroke": "white", "strokeWidth": 1},
        "encoding": {
            "x": {
                "field": "share",
                "type": "quantitative",
                "title": "Share of replications",
                "scale": {"domain": [0, 1]},
                "axis": {"format": "%", "tickCount": 5},
            },
            "y": {"field": "group", "type": "nominal", "title": None, "sort": _BY_PLACE}
            | {"axis": {"ticks": False, "labelPadding": 5, "labelLimit": 400}},
            "color": colour | {"title": "Selected"},
            "order": {"field": "rank", "type": "quantitative"},
            "tooltip": [
                {"field": "candidate", "type": "nominal"},
                {"field": "share", "type": "quantitative", "format": ".1%"},
            ],
        },
    }
    return {
        "params": [{"name": "candidates", "value": list(candidates)}],
        "transform": [{"calculate": "indexof(candidates, datum.candidate)", "as": "rank"}],
        **_panels("method", list(methods), columns=1),
        "spec": bars,
    }


def quarters(kind: Quarters, domain: Sequence[float] | None = None) -> Spec:
    """Two boxes for each quarter, in a panel for each method."""
    names = list(kind.series)
    y: Spec = {"type": "quantitative", "title": "Benefit", "axis": {"tickCount": 5}}
    y["scale"] = {"domain": list(domain), "padding": 4} if domain else {}
    series = {"field": "series", "type": "nominal", "scale": {"domain": names}}
    fill = series | {
        "scale": {"domain": names, "range": ["#b8bec5", "white"]},
        "legend": {"title": None, "orient": "top", "symbolStrokeColor": INK},
    }
    place = {
        "x": {"field": "quarter", "type": "ordinal", "axis": {"labelAngle": 0}}
        | {"title": f"Quarter of {kind.ranking}", "scale": {"paddingInner": 0.3}},
        "xOffset": series,
        "tooltip": _tooltip("series"),
    }
    layers = [box | {"encoding": box["encoding"] | place} for box in _box("y", y, 11, fill=fill)]
    zero = y | {"field": "zero", "aggregate": "min"}
    first = next(iter(kind.series.values()))
    return {
        "transform": [
            {"fold": kind.columns},
            {"calculate": "slice(datum.key, -1)", "as": "quarter"},
            {"calculate": f"{names}[indexof(datum.key, '{first}') ? 1 : 0]", "as": "series"},
            {"calculate": "0", "as": "zero"},
            *_unpacked("datum.value"),
        ],
        **_panels("panel", {"field": "position", "op": "min"}),
        "spec": {
            "width": 180,
            "height": 140,
            "layer": [{"mark": _DASHED, "encoding": {"y": zero}}, *layers],
        },
    }


def best(metric: Measure, methods: Sequence[str], cells: Cells) -> Spec:
    """A cell for each scenario, with its best method's colour and, given room, its name."""

    def side(field: str, order: str, title: str, **axis: Any) -> Spec:
        plain = {"ticks": False, "domain": False, "labelPadding": 5, "labelAngle": 0}
        return {
            "field": field,
            "type": "nominal",
            "sort": {"field": order, "op": "min"},
            "axis": plain | {"title": title or None, "titleFontWeight": "bold"} | axis,
        }

    strength = {"condition": {"test": "datum.clear", "value": 0.75}, "value": 0.25}
    legend = {"title": "Best method", "orient": "top", "columns": 7, "symbolOpacity": 0.75}
    has_best = [{"filter": "isValid(datum.method)"}]
    blanks = {"mark": {"type": "rect", "fill": "white", "stroke": GRID}}
    tiles = {
        "transform": has_best,
        "mark": {"type": "rect", "stroke": "white"},
        "encoding": {
            "fill": _colours("method", methods) | {"legend": legend},
            "fillOpacity": strength,
        },
    }
    names = {
        "transform": has_best,
        "mark": {"type": "text", "fontSize": 9, "limit": 48},
        "encoding": {"text": {"field": "method", "type": "nominal"}},
    }
    outline = {
        "transform": [{"filter": "datum.scenario === chosen"}],
        "mark": {"type": "rect", "filled": False, "stroke": INK, "strokeWidth": 2},
    }
    corner = {"titleAngle": 0, "titleAlign": "right", "titleX": -5, "titleY": -5}
    tips = {"labels": "Scenario", "method": "Best", "mean": metric.label}
    return {
        "params": [{"name": "chosen", "value": None}],
        "width": {"step": 50 if cells.has_room_for_names else 15},
        "height": {"step": 15},
        "encoding": {
            "x": side(
                "column",
                "across",
                " / ".join(cells.across),
                orient="top",
                labelFontSize=10,
                labelLimit=48,
                labelExpr="split(datum.label, '\\n')",
                labelBaseline="top",
                labelPadding=4 + 12 * len(cells.across),
            ),
            "y": side("row", "down", " · ".join(cells.down), labelLimit=400, **corner),
            "tooltip": [
                {"field": field, "type": "nominal", "title": title}
                for field, title in (tips | {"runner_up": "Next best"}).items()
            ],
        },
        "layer": [blanks, tiles, *([names] if cells.has_room_for_names else []), outline],
    }


def _colours(field: str, names: Sequence[str]) -> Spec:
    colours = [method_colour(name) for name in names]
    return {"field": field, "type": "nominal", "scale": {"domain": list(names), "range": colours}}


def _unpacked(percentiles: str) -> list[Spec]:
    fields = [{"calculate": f"{percentiles}[{k}]", "as": n} for k, n in enumerate(_PERCENTILES)]
    return [{"filter": f"isValid({percentiles})"}, *fields]


def _box(axis: str, channel: Spec, size: int, *, fill: Spec, **position: Spec) -> list[Spec]:
    """Whiskers, box and median along `axis`."""

    def span(start: str, end: str) -> Spec:
        return {axis: channel | {"field": start}, f"{axis}2": {"field": end}}

    orient = {"orient": "horizontal" if axis == "x" else "vertical"}
    outline = {"stroke": INK, "strokeWidth": 0.6, "fillOpacity": 0.75}
    median = {"type": "tick", "color": INK, "size": size, "thickness": 1.5, "opacity": 1}
    return [
        {"mark": {"type": "rule", "color": INK, **position}, "encoding": span("p025", "p25")},
        {"mark": {"type": "rule", "color": INK, **position}, "encoding": span("p75", "p975")},
        {
            "mark": {"type": "bar", "size": size, **outline, **orient, **position},
            "encoding": span("p25", "p75") | {"fill": fill},
        },
        {"mark": median | position, "encoding": {axis: channel | {"field": "p50"}}},
    ]


def _tooltip(name: str) -> list[Spec]:
    numbers = [
        {"field": field, "type": "quantitative", "title": title, "format": ".4f"}
        for field, title in _PERCENTILES.items()
    ]
    return [{"field": name, "type": "nominal"}, *numbers]


def _panels(field: str, order: Spec | list[str], columns: int = 4) -> Spec:
    header = {"title": None, "labelPadding": 4, "labelFontSize": 11}
    facet = {"field": field, "type": "nominal", "sort": order, "header": header}
    return {
        "facet": facet,
        "columns": columns,
        "spacing": 20,
        "resolve": {"axis": {"x": "independent"}},
    }
