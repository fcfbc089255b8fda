"""Metrics on pairs of a control and a treated patient, matched by rank of predicted benefit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

from htekit import _core
from htekit._arrays import Values
from htekit.metrics._checks import request

if TYPE_CHECKING:
    import polars as pl

Surplus: TypeAlias = Literal["slice", "drop"]


def match(
    benefit: Values,
    *,
    outcome: Values,
    treatment: Values,
    surplus: Surplus = "slice",
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """The matched pairs, in rising order of predicted benefit.

    The columns are `benefit` (the mean of the two predictions), `control` and `treated` (the
    outcomes) and `observed` (their difference). Tied patients share their mean outcome. With
    `surplus="slice"` the larger arm is averaged down to the size of the smaller, so that everyone
    takes part; with `"drop"` its surplus is left out at random, by `seed`.
    """
    import polars as pl

    columns = _core.metrics.matched(request(benefit, outcome, treatment, threads, surplus, seed))
    pairs = pl.DataFrame(dict(zip(("benefit", "control", "treated"), columns, strict=True)))
    return pairs.with_columns(observed=pl.col("control") - pl.col("treated"))


def c_for_benefit(
    benefit: Values,
    *,
    outcome: Values,
    treatment: Values,
    surplus: Surplus = "slice",
    seed: int = 0,
    threads: int | None = None,
) -> float | None:
    """Of two pairs with unequal observed benefit, how often the one with more is ranked higher.

    The pairs are those of `match`. Tied predictions count half, so constant ones give 0.5. None
    where all pairs have the same observed benefit.
    """
    return _core.metrics.c_for_benefit(request(benefit, outcome, treatment, threads, surplus, seed))


def ici_for_benefit(
    benefit: Values,
    *,
    outcome: Values,
    treatment: Values,
    surplus: Surplus = "slice",
    seed: int = 0,
    threads: int | None = None,
) -> float | None:
    """The mean distance between the pairs' predicted benefit and the loess of observed benefit.

    The pairs are those of `match`; None on fewer than 8. Noise alone keeps it above 0.
    """
    return _core.metrics.ici_for_benefit(
        request(benefit, outcome, treatment, threads, surplus, seed)
    )


def e50(
    benefit: Values,
    *,
    outcome: Values,
    treatment: Values,
    surplus: Surplus = "slice",
    seed: int = 0,
    threads: int | None = None,
) -> float | None:
    """The median of the distances whose mean is `ici_for_benefit`."""
    trial = request(benefit, outcome, treatment, threads, surplus, seed)
    return _core.metrics.e50_and_e90(trial)[0]


def e90(
    benefit: Values,
    *,
    outcome: Values,
    treatment: Values,
    surplus: Surplus = "slice",
    seed: int = 0,
    threads: int | None = None,
) -> float | None:
    """The 90th percentile of the distances whose mean is `ici_for_benefit`."""
    trial = request(benefit, outcome, treatment, threads, surplus, seed)
    return _core.metrics.e50_and_e90(trial)[1]
