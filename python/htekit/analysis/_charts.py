"""An analysis's figures as Vega-Lite specifications. They hold summaries, never a patient."""

from __future__ import annotations

import polars as pl

from htekit._text import tidy
from htekit.analysis._estimates import Estimates
from htekit.analysis._follow_up import time_ticks
from htekit.outcome import ARMS
from htekit.pages import charts
from htekit.pages.charts import BAND, LINE, axis, chart, estimates, layer, level, series
from htekit.pages.theme import ARM_COLOURS, Spec, method_colour

_RISK = "Baseline risk (%)"
_BENEFIT = "Benefit (percentage points)"


def figures(analysis: Estimates) -> dict[str, Spec]:
    """The figures by name, leaving out any that has nothing to show."""
    specs = {"risk_curves": _risk_curves(analysis)} if analysis.has_time else {}
    if analysis.limitation:
        return specs
    specs["strata"] = _strata(analysis)
    if analysis.curves.height:
        specs["risk_distribution"] = _distribution(analysis.risk_distribution)
        specs["benefit"] = _benefit(analysis)
    if analysis.curves.height and analysis.calibration.height:
        specs["calibration"] = _calibration(analysis.calibration)
    if analysis.net_benefit.height:
        specs["net_benefit"] = charts.decision_curve(analysis.net_benefit)
    return specs


def _calibration(groups: pl.DataFrame) -> Spec:
    highest = groups.select("baseline_risk", "observed_risk").to_numpy().max()
    top = min(1.05 * max(highest, 0.001), 1.0)
    mark = {"type": "point", "filled": True, "size": 50, "opacity": 0.9}
    points = layer(groups, mark, x="baseline_risk", y="observed_risk", color="arm", shape="arm")
    x = axis("Predicted baseline risk (%)", domain=[0, 100 * top], nice=False)
    y = x | {"title": "Observed risk (%)"}
    arms = {"color": series(ARMS, ARM_COLOURS), "shape": series(ARMS, ["circle", "triangle"])}
    return chart([charts.diagonal(0.0, top), points], 270, 240, x=x, y=y, **arms)


def _distribution(bins: pl.DataFrame) -> Spec:
    """The outlines of two histograms. The last bin is open, and is drawn as wide as the others."""
    edges = [bins.with_columns(risk=pl.col("risk_from") + at) for at in (0.0, bins["risk_to"][0])]
    corners = pl.concat(edges).sort("arm", "risk_from", "risk").with_row_index()
    mark = {"type": "line", "strokeWidth": 1.5}
    lines = layer(corners, mark, x="risk", y="share", order="index", color="arm", strokeDash="arm")
    x, y = axis(_RISK, nice=False), axis("Patients in the arm (%)")
    arms = {"color": series(ARMS, ARM_COLOURS), "strokeDash": series(ARMS, [[1, 0], [4, 2]])}
    return chart([lines], 270, 240, x=x, y=y, order={"type": "quantitative"}, **arms)


def _strata(analysis: Estimates) -> Spec:
    """The relative and the absolute effect in each stratum, side by side."""
    strata, ratio = analysis.strata, analysis.link.ratio_column
    x = axis("Stratum of baseline risk, low to high", domain=strata["stratum"].to_list())
    x |= {"type": "ordinal", "axis": {"labelAngle": 0}}
    # A ratio of zero or infinity has no place on a log axis; the table has it.
    finite = strata.filter(pl.col(ratio).is_between(1e-9, 1e9))
    ratios = finite.select(ratio, f"{ratio}_lower", f"{ratio}_upper").to_numpy()
    span = [ratios.min(initial=0.9) / 1.1, ratios.max(initial=1.1) * 1.1]
    y = axis(f"{analysis.link.ratio.capitalize()} (log scale)", type="log", domain=span, nice=False)
    y["axis"] = {"values": _log_ticks(*span), "format": "~g"}
    relative = chart([*estimates(finite, "stratum", ratio, unit=1), level(1)], 270, 200, x=x, y=y)
    absolute = [*estimates(strata, "stratum", "risk_difference"), level(0)]
    return {"hconcat": [relative, chart(absolute, 270, 200, x=x, y=axis(_BENEFIT))]}


def _risk_curves(analysis: Estimates) -> Spec:
    """A panel for each stratum, or one for all patients, with the numbers at risk below it."""
    curves, horizon = analysis.risk_curves, analysis.intake.horizon or 1.0
    if analysis.strata.height > 1:
        curves = curves.drop_nulls("stratum")
    kinds = {"risk": "event", "competing_risk": "competing event"}
    lines = curves.unpivot(list(kinds), index=["stratum", "arm", "time"]).drop_nulls("value")
    lines = lines.with_columns(pl.col("value") * 100, kind=pl.col("variable").replace(kinds))
    ticks, top = time_ticks(horizon), max(lines["value"].to_numpy().max(), 1.0)
    x = axis(tidy(analysis.intake.time), domain=[0, horizon], nice=False)
    x["axis"] = {"values": ticks, "format": ",.12~g", "labelFlush": False}
    styles = {"color": series(ARMS, ARM_COLOURS), "y": axis("Risk (%)", domain=[0, top])}
    channels = {"x": "time", "y": "value", "color": "arm"}
    if analysis.has_competing:
        styles["strokeDash"] = series(list(kinds.values()), [[1, 0], [3, 3]])
        channels["strokeDash"] = "kind"
    arms: Spec = {"type": "nominal", "title": "At risk", "sort": list(ARMS)}
    arms["axis"] = {"ticks": False, "domain": False, "grid": False, "labelPadding": 20}
    panels = []
    for (stratum,), own in curves.group_by("stratum", maintain_order=True):
        drawn = layer(lines.filter(pl.col("stratum").eq_missing(stratum)), LINE, unit=1, **channels)
        counts = own.filter(pl.col("time").is_in(ticks))
        numbers = layer(counts, {"type": "text"}, unit=1, x="time", y="arm", text="at_risk")
        below = chart([numbers], 250, 30, x=x | {"axis": None}, y=arms)
        title = "All patients" if stratum is None else f"Stratum {stratum}"
        above = chart([drawn], 250, 150, x=x, **styles) | {"title": title}
        panels.append({"vconcat": [above, below], "spacing": 4})
    return {"vconcat": [{"hconcat": panels[k : k + 2]} for k in range(0, len(panels), 2)]}


def _log_ticks(low: float, high: float) -> list[float]:
    ticks = [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2]
    if high / low > 5:
        multiples = (1, 2, 5) if high / low < 500 else (1,)
        ticks = [multiple * 10.0**power for power in range(-6, 7) for multiple in multiples]
    elif low < 0.4 or high > 2.5:
        ticks = [0.25, 0.33, 0.5, 0.75, 1, 1.5, 2, 3, 4]
    return [tick for tick in ticks if low <= tick <= high]


def _benefit(analysis: Estimates) -> Spec:
    """A panel for each method on the report's risk model, so that no band hides another."""
    settings, panels = analysis.settings, []
    for method in dict.fromkeys([*settings.standard, *settings.methods]):
        if getattr(method, "risk_model", "") != settings.risk_model:
            continue
        curve = analysis.curves.filter(method=method.label)
        colour = {"color": method_colour(method.label)}
        layers = [
            layer(curve, BAND | colour, x="baseline_risk", y="lower", y2="upper"),
            level(0),
            layer(curve, LINE | colour, x="baseline_risk", y="benefit"),
            *estimates(analysis.strata, "mean_risk", "risk_difference"),
        ]
        panel = chart(layers, 190, 220, x=axis(_RISK, nice=False, zero=True), y=axis(_BENEFIT))
        panels.append(panel | {"title": method.label + " (primary)" * (method == settings.primary)})
    shared = {"resolve": {"scale": {"y": "shared"}}}
    return {"vconcat": [shared | {"hconcat": panels[k : k + 3]} for k in range(0, len(panels), 3)]}
