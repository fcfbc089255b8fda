"""From a row for each replication to a row for each scenario and method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from htekit.errors import InputError
from htekit.scenarios import labels
from htekit.simulation._columns import METRICS

_MAIN_METRICS = ("rmse", "c_for_benefit", "ici_for_benefit", "eqd", "overfit")
_BY_RISK_QUARTER = ("trial_benefit_q", "population_benefit_q")
_GROUP = ("scenario", "method")
_QUANTILES = {"q025": 0.025, "q25": 0.25, "q75": 0.75, "q975": 0.975}
_LEVEL = 0.05
_Z = 1.959963984540054


def summarize(
    results: pl.DataFrame | pl.LazyFrame, scenarios: pl.DataFrame | None = None
) -> pl.DataFrame:
    """A row for each scenario and method, with the labels of `scenarios` if they are given.

    It counts `replications`, and the `firth` and `failed` fits among them. Each metric has its
    `_mean`, and the main ones their `_median`, quantiles and count of `_undefined` values. Then
    come the share of `interaction_p` below 0.05, and how often each candidate was `selected_`.
    A column that ends in `_se` is the Monte Carlo standard error of the one before it.
    """
    if not isinstance(results, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"results is a {type(results).__name__}; give the frame that simulate() or "
            "load_results() returns."
        )
    frame = results.lazy().collect()
    for name in (*_GROUP, "status"):
        if name not in frame.columns:
            raise InputError(f"results has no column {name!r}; keep it for summarize().")
    winners = frame.get_column("selected", default=pl.Series(dtype=pl.String)).drop_nulls().unique()
    summary = summarized(frame, sorted(winners))
    return summary if scenarios is None else labelled(summary, _checked_labels(scenarios, summary))


def summarized(results: pl.DataFrame, candidates: Sequence[str]) -> pl.DataFrame:
    """`candidates` are the values of `selected` that get a column."""
    metrics = [name for name in METRICS if name in results.columns]
    # Sorted values give every quantile, and sums that the order of the rows cannot change.
    groups = results.group_by(_GROUP, maintain_order=True).agg(
        pl.col(metrics).fill_nan(None).drop_nulls().sort(),
        *(
            (pl.col("selected") == name).mean().alias(f"selected_{name}")  #
            for name in candidates
        ),
        replications=pl.len().cast(pl.Int64),
        firth=(pl.col("status") == "firth").sum().cast(pl.Int64),
        failed=(pl.col("status") == "failed").sum().cast(pl.Int64),
    )
    figures = groups.lazy().select(
        *_GROUP,
        "replications",
        "firth",
        "failed",
        *(figure for name in metrics for figure in _figures(name)),
        *(f"selected_{name}" for name in candidates),
    )
    return figures.sort("scenario", maintain_order=True).collect()


def labelled(summary: pl.DataFrame, scenario_labels: pl.DataFrame) -> pl.DataFrame:
    """Labels go after `scenario`. One that has a summary column's name gets `label_` before it."""
    taken = set(summary.columns) - {"scenario"}
    named = scenario_labels.rename(lambda name: f"label_{name}" if name in taken else name)
    named = named.cast({"scenario": summary.schema["scenario"]})
    joined = summary.join(named, on="scenario", how="left", maintain_order="left")
    return joined.select(map(joined.get_column, [*named.columns, *summary.columns[1:]]))


def _checked_labels(scenarios: pl.DataFrame, summary: pl.DataFrame) -> pl.DataFrame:
    remedy = "give the frame that simulate() was given."
    if not isinstance(scenarios, pl.DataFrame):
        raise InputError(f"scenarios is a {type(scenarios).__name__}; {remedy}")
    try:
        found = labels(scenarios)
    except pl.exceptions.ColumnNotFoundError:
        raise InputError(f"scenarios has only the columns {scenarios.columns}; {remedy}") from None
    ids = found["scenario"]
    if ids.is_duplicated().any():
        raise InputError(f"scenarios has the id {ids.mode().min()!r} more than once; {remedy}")
    if unknown := set(summary["scenario"]) - set(ids):
        raise InputError(f"scenarios lacks scenario {min(unknown)} of the results; {remedy}")
    return found


def _figures(name: str) -> Iterator[pl.Expr]:
    values = pl.col(name).list
    count = values.len()
    if name == "interaction_p":
        share = values.eval((pl.element() < _LEVEL).cast(pl.Float64)).list.mean()
        yield share.alias("interaction_rejected")
        yield (share * (1 - share) / count).sqrt().alias("interaction_rejected_se")
        return
    if name in _MAIN_METRICS or name.startswith(_BY_RISK_QUARTER):
        yield _quantile(name, pl.lit(0.5)).alias(f"{name}_median")
        yield pl.when(count > 1).then(_median_se(name)).alias(f"{name}_median_se")
    yield values.mean().alias(f"{name}_mean")
    yield (values.std() / count.sqrt()).alias(f"{name}_mean_se")
    if name in _MAIN_METRICS:
        for suffix, share_below in _QUANTILES.items():
            yield _quantile(name, pl.lit(share_below)).alias(f"{name}_{suffix}")
        yield (pl.col("replications") - pl.col("failed") - count).alias(f"{name}_undefined")


def _quantile(name: str, share: pl.Expr) -> pl.Expr:
    values = pl.col(name).list
    place = (values.len().cast(pl.Float64) - 1).clip(0) * share
    low, high = (
        values.get(index.cast(pl.Int64), null_on_oob=True)
        for index in (place.floor(), place.ceil())
    )
    return low + (high - low) * (place - place.floor())


def _median_se(name: str) -> pl.Expr:
    """The slope of the quantiles over the median's 95% interval, times the error of its rank."""
    rank_se = 0.5 / pl.col(name).list.len().clip(1).sqrt()
    reach = (_Z * rank_se).clip(upper_bound=0.5)
    return (_quantile(name, 0.5 + reach) - _quantile(name, 0.5 - reach)) / (2 * reach) * rank_se
