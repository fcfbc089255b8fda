"""A plan's tables, from the results of its sweep."""

from __future__ import annotations

import polars as pl

from htekit.simulation._comparison import CLEAR_ERRORS, compared, fails_too_often
from htekit.simulation._measures import LEVEL, measure


def truths(cases: pl.DataFrame, curves: pl.DataFrame) -> pl.DataFrame:
    """True benefit at a low, a middle and a high baseline risk."""
    shown = curves.filter(pl.col("quantile").round(3).is_in([0.05, 0.5, 0.95]))
    joined = cases.join(shown, on="scenario", maintain_order="left_right")
    return joined.select("truth", "quantile", "baseline_risk", "benefit")


def errors(results: pl.DataFrame) -> pl.DataFrame:
    """Each method's mean RMSE for each size and truth, with its Monte Carlo standard error."""
    rmse = pl.col("rmse")
    return results.group_by(
        "n", "truth", pl.col("method").cast(pl.String), maintain_order=True
    ).agg(
        rmse=rmse.mean(),
        se=rmse.std() / rmse.count().sqrt(),
        failed=rmse.null_count().cast(pl.Int64),
    )


def worst_cases(results: pl.DataFrame, errors: pl.DataFrame, replications: int) -> pl.DataFrame:
    """Each method's largest error at each size, with the least and its near ties marked."""
    worst = errors.group_by("n", "method", maintain_order=True).agg(
        pl.col("truth", "rmse", "se").sort_by("rmse", descending=True).first(),
        fails=fails_too_often(pl.col("failed").max(), pl.lit(replications)),
    )
    return pl.concat(
        _with_verdicts(part, results.filter(n=part["n"][0])) for part in worst.partition_by("n")
    )


def _with_verdicts(worst: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The worst cases at one size, each set against the least."""
    verdict: pl.Expr = pl.lit("fails")
    if not worst["fails"].all():
        least = worst.sort("fails", "rmse", maintain_order=True).row(0, named=True)
        paired = compared(results.filter(truth=least["truth"]), measure("rmse"), least["method"])
        worse = paired.filter(verdict="worse")["method"].implode()
        # Two worst cases under one truth come from the same trials. Other truths have their own.
        margin = CLEAR_ERRORS * (pl.col("se") ** 2 + least["se"] ** 2).sqrt()
        clearly_worse = (
            pl.when(truth=least["truth"])
            .then(pl.col("method").is_in(worse))
            .otherwise(pl.col("rmse") - least["rmse"] > margin)
        )
        verdict = (
            pl.when("fails")
            .then(verdict)
            .when(method=least["method"])
            .then(pl.lit("least"))
            .when(~clearly_worse)
            .then(pl.lit("close"))
        )
    return worst.with_columns(verdict=verdict).drop("fails")


def power(results: pl.DataFrame) -> pl.DataFrame:
    """The share of trials that detect heterogeneity. An undefined test counts as no detection."""
    detected = (pl.col("trend_p") < LEVEL).fill_null(False)
    # The standard error is Agresti and Coull's, since Wald's is 0 where all the trials agree.
    trials = pl.len() + 4
    share = (detected.sum() + 2) / trials
    return results.group_by("n", "truth", maintain_order=True).agg(
        power=detected.mean(), se=(share * (1 - share) / trials).sqrt()
    )
