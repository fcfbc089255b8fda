"""Which columns of results are metrics, what each is called, and which way is better."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias, cast

import polars as pl

from htekit._arguments import choice
from htekit.errors import InputError, unknown_name
from htekit.metrics._registry import METRICS as REGISTRY
from htekit.simulation._columns import METRICS as BUILT_IN

Better: TypeAlias = Literal["lowest", "highest", "nearest"]

# The columns of p-values, each with the name of its share below `LEVEL`.
TESTS = {"interaction_p": "interaction_rejected", "trend_p": "trend_rejected"}
LEVEL = 0.05
# These metrics depend on the threshold, which a table or a page of them must therefore give.
DECISIONS = ("regret", "mistargeted")
# These columns apply the formula of a metric in the registry to other data.
_VARIANTS = {
    "trial_eqd": ("eqd", "EQD in the trial"),
    "risk_overfit_control": ("overfit", "Overfit of risk, control"),
    "risk_overfit_treated": ("overfit", "Overfit of risk, treated"),
}


class Measure(NamedTuple):
    """A numeric column of results. Outside the registry, only its user knows `better`."""

    name: str
    label: str
    better: Better | None = None
    reference: float = 0.0

    @property
    def best(self) -> str | None:
        """The best value in words, such as "lowest" or "nearest to 0"."""
        return f"nearest to {self.reference:g}" if self.better == "nearest" else self.better

    def loss(self, value: pl.Expr) -> pl.Expr:
        """`value` on a scale on which less is better."""
        if self.better == "nearest":
            return (value - self.reference).abs()
        return -value if self.better == "highest" else value


def measure(name: str) -> Measure:
    source, label = _VARIANTS.get(name, (name, None))
    if entry := REGISTRY.get(source):
        return Measure(name, label or entry.label, entry.better, entry.reference)
    return Measure(name, name)


def numeric_columns(schema: pl.Schema) -> list[str]:
    """The columns that can be averaged over replications, a user's own included."""
    return [
        name
        for name, kind in schema.items()
        if name not in ("scenario", "replication", "method")
        and (name in BUILT_IN or kind.is_numeric() or kind == pl.Boolean)
    ]


def main_metrics(schema: pl.Schema) -> list[str]:
    """The columns that are metrics of the registry or the user's own, and not their details."""
    return [name for name in numeric_columns(schema) if name in REGISTRY or name not in BUILT_IN]


def checked_measure(schema: pl.Schema, metric: object, better: object = None) -> Measure:
    """The column that a user names as `metric`, with the direction that they give it."""
    known = numeric_columns(schema)
    if not isinstance(metric, str) or metric not in known:
        if isinstance(metric, str) and metric in REGISTRY:
            raise InputError(f"results has no column {metric!r}; give results that have it.")
        raise unknown_name("metric", str(metric), known)
    if better is None:
        return measure(metric)
    direction = choice("value of better", better, ("lowest", "highest", "nearest"))
    return measure(metric)._replace(better=cast(Better, direction))


def values_of(name: str) -> pl.Expr:
    """A metric as floats, with null for every value that is not finite."""
    values = pl.col(name).cast(pl.Float64)
    return pl.when(values.is_finite()).then(values)
