"""The tables that `htekit simulate` prints."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import polars.selectors as cs

from htekit.cli._output import print_lines, print_table
from htekit.metrics._registry import METRICS
from htekit.scenarios import labels
from htekit.simulation import Run
from htekit.simulation._comparison import MAX_FAILURE_SHARE, fails_too_often
from htekit.simulation._measures import DECISIONS, main_metrics, measure

_MAX_IN_DETAIL = 8
_MAX_LABEL_VALUES = 12
_CONTROL = r"[\x00-\x1f\x7f-\x9f]"
_MEANINGS = {
    **{name: metric.meaning for name, metric in METRICS.items()},
    "trial_eqd": "eqd as it looks in the trial itself, and not in the population",
    "true_eqd": "eqd of the true model: the most that any method can reach",
    "trial_q1": "benefit seen in the trial's own lowest quarter of risk (q4: highest)",
    "population_q1": "benefit in that quarter of the population",
    "rejected": "share of trials with interaction_p below 0.05",
    "firth": "fits that needed Firth's penalty",
    "failed": "replications that could not be fitted",
    "leads": f"scenarios led, unless without a value in over {MAX_FAILURE_SHARE:.0%} of the trials",
    "undefined": "replications in which a metric has no value",
}


@dataclass(frozen=True)
class View:
    """What to show of a study."""

    statistic: str
    """Either "mean" or "median"."""
    metrics: tuple[str, ...] = ()
    """The metrics in a scenario's own table; by default the run's main metrics."""
    compared: tuple[str, ...] = ("rmse",)
    """The metrics that get a column for each method, where scenarios are many."""
    featured: tuple[int, ...] = ()
    """Scenarios that are shown in detail before an overview."""
    rejections: bool = False
    """Whether to show how often the test for heterogeneity rejects."""
    table: str | None = None
    """The kind of table to print unless another is asked for; by default one that fits."""


def print_run(
    run: Run, scenarios: pl.DataFrame, replications: int, view: View, table: str | None
) -> None:
    """Print the first `replications` of `scenarios`, whatever else the folder holds."""
    ids = scenarios["scenario"].to_list()
    view = _within(view, run.scan().collect_schema())
    summary = pl.concat(
        _statistics(part, view) for part in run.summaries(ids=ids, replications=replications)
    )
    names = _printable(labels(scenarios))
    settings = run.settings
    decides = set(DECISIONS) & set(settings["metrics"])
    threshold = f" and a threshold of {settings['threshold']:g}" if decides else ""
    print_lines(
        [
            f"{view.statistic.capitalize()}s of {replications:,} replications in {len(ids):,} "
            f"scenario(s), evaluated on the {settings['population']} population, with the seed "
            f"{settings['seed']}{threshold}. Monte Carlo standard errors are in brackets."
        ]
    )
    table = table or view.table or ("detail" if len(ids) <= _MAX_IN_DETAIL else "overview")
    detailed = {"detail": ids, "overview": view.featured, "scenarios": ()}[table]
    shown = _print_details(summary, names.filter(pl.col("scenario").is_in(detailed)), view)
    if table != "detail":
        for metric in view.compared:
            compare = _print_overview if table == "overview" else _print_scenarios
            compare(summary, names, metric, view.statistic)
        _print_totals(summary, view.compared[0])
        shown |= {*view.compared, "leads", "firth", "failed"}
    if summary["failed"].sum():
        _print_failures(run, ids, replications)
    print_lines(["", *(f"{name}: {text}" for name, text in _MEANINGS.items() if name in shown)])


def print_comparison(table: pl.DataFrame, scenarios: pl.DataFrame, metric: str) -> None:
    """Print what `compare` returns, with a table for each scenario."""
    print_lines(
        [f"Mean {metric} against the reference. Paired Monte Carlo errors are in brackets."]
    )
    shown = table.with_columns(
        cs.string().str.replace_all(_CONTROL, "?"),
        difference=pl.struct(value="difference", se="se"),
        ratio=pl.struct(value="ratio", se="ratio_se"),
    ).drop("se", "ratio_se", *["reason"] * table["reason"].is_null().all())
    by_scenario = shown.partition_by("scenario", as_dict=True, include_key=False)
    for scenario in _printable(labels(scenarios)).iter_rows(named=True):
        if (rows := by_scenario.get((scenario["scenario"],))) is not None:
            print_table(rows, title=_title(scenario))


def _within(view: View, schema: pl.Schema) -> View:
    """The view, for the metrics that a run has."""
    main = main_metrics(schema)
    if not view.metrics or not {*view.metrics, *view.compared} <= set(schema):
        compared = [name for name in view.compared if name in main] or main[:1]
        view = replace(view, metrics=tuple(main), compared=tuple(compared))
    return replace(view, rejections=view.rejections and "interaction_p" in schema)


def _statistics(summary: pl.DataFrame, view: View) -> pl.DataFrame:
    """The columns that are printed. A statistic is a struct of its `value` and `se`."""
    columns = {_heading(name): f"{name}_{view.statistic}" for name in view.metrics + view.compared}
    if view.rejections:
        columns["rejected"] = "interaction_rejected"
    missing = pl.col("failed") + pl.col(f"{view.compared[0]}_undefined")
    return summary.select(
        "scenario",
        "method",
        "firth",
        "failed",
        cs.starts_with("selected_") & cs.float(),
        *(pl.struct(value=name, se=f"{name}_se").alias(shown) for shown, name in columns.items()),
        undefined=pl.max_horizontal(cs.ends_with("_undefined") & cs.integer()),
        barred=fails_too_often(missing, pl.col("replications")),
    )


def _print_details(summary: pl.DataFrame, names: pl.DataFrame, view: View) -> set[str]:
    """A table for each scenario in `names`. Returns the columns that they have."""
    summary = summary.join(names.select("scenario"), on="scenario", how="semi")
    counts = [name for name in ("firth", "failed", "undefined") if summary[name].sum()]
    columns = ["method", *map(_heading, view.metrics), *["rejected"] * view.rejections, *counts]
    by_scenario = summary.partition_by("scenario", as_dict=True)
    for scenario in names.iter_rows(named=True):
        rows = by_scenario[scenario["scenario"],]
        print_table(rows.select(columns), title=_title(scenario))
        shares = rows.select(cs.starts_with("selected_").name.replace("^selected_", ""))
        for method, share in zip(rows["method"], shares.iter_rows(named=True), strict=False):
            if chosen := [f"{name} {part:.0%}" for name, part in share.items() if part]:
                print_lines([f"{method} chose {', '.join(chosen)}"])
    return set(columns) if len(names) else set()


def _print_scenarios(
    summary: pl.DataFrame, names: pl.DataFrame, metric: str, statistic: str
) -> None:
    wide = summary.pivot("method", index="scenario", values=metric)
    texts = names.select("scenario", cs.exclude("scenario").cast(pl.String))
    table = texts.join(wide, on="scenario", maintain_order="left", suffix=" (method)")
    print_table(table, title=f"{statistic.capitalize()} {metric}")


def _print_overview(
    summary: pl.DataFrame, names: pl.DataFrame, metric: str, statistic: str
) -> None:
    # Scenarios have trials of their own, so their errors are independent.
    value, se = (pl.col(metric).struct.field(name) for name in ("value", "se"))
    error = pl.when(se.count() == value.count()).then((se**2).sum().sqrt() / value.count())
    average = pl.struct(value=value.mean(), se=error).alias(metric)

    def row(title: str, ids: pl.Series) -> pl.DataFrame:
        among = summary.filter(pl.col("scenario").is_in(ids.implode()))
        means = among.group_by("method", maintain_order=True).agg(average)
        cells = (means[metric][k : k + 1].alias(name) for k, name in enumerate(means["method"]))
        return pl.DataFrame({"": title, " scenarios": len(ids)}).with_columns(cells)

    rows = [row("all", names["scenario"])]
    for label in names.drop("scenario"):
        values = label.drop_nulls().unique(maintain_order=True)
        if label.n_unique() > 1 and len(values) <= _MAX_LABEL_VALUES:
            rows += [
                row(f"{label.name} = {_text(value)}", names["scenario"].filter(label == value))
                for value in (values.sort() if label.dtype.is_numeric() else values)
            ]
    title = f"{statistic.capitalize()} {metric}, averaged over scenarios"
    print_table(pl.concat(rows, how="vertical_relaxed"), title=title)


def _print_totals(summary: pl.DataFrame, metric: str) -> None:
    chosen, columns = measure(metric), []
    if chosen.better in ("lowest", "highest"):
        loss = chosen.loss(pl.col(metric).struct.field("value"))
        eligible = pl.when(~pl.col("barred")).then(loss)
        summary = summary.with_columns(best=eligible == eligible.min().over("scenario"))
        worst = pl.col(metric).get(loss.arg_max()).alias(f"worst {metric}")
        columns = [pl.col("best").sum().alias("leads"), worst]
    totals = summary.group_by("method", maintain_order=True)
    print_table(totals.agg(*columns, pl.col("firth", "failed").sum()))


def _print_failures(run: Run, ids: list[int], replications: int) -> None:
    listed = pl.col("scenario").is_in(ids) & (pl.col("replication") < replications)
    reasons = run.scan().filter(listed, status="failed").group_by("reason").len("failed")
    commonest = reasons.sort("failed", "reason", descending=True).head(3).collect()
    print_table(commonest.select("failed", pl.col("reason").str.replace_all(_CONTROL, "?")))


def _printable(names: pl.DataFrame) -> pl.DataFrame:
    names = names.sort("scenario").rename(lambda name: re.sub(_CONTROL, "?", name))
    return names.with_columns(cs.string().str.replace_all(_CONTROL, "?"))


def _title(scenario: dict[str, Any]) -> str:
    known = (f"{k} = {_text(v)}" for k, v in scenario.items() if k != "scenario" and v is not None)
    return f"Scenario {scenario['scenario']}: {', '.join(known)}"


def _heading(metric: str) -> str:
    return metric.replace("_benefit_q", "_q")


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
