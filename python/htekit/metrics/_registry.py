"""The core's list of metrics, from which every table and page takes its columns and labels."""

from __future__ import annotations

from typing import Literal, NamedTuple

from htekit import _core


class Metric(NamedTuple):
    """One entry of the registry. `rust/core/src/metrics/registry.rs` describes the fields."""

    name: str
    label: str
    meaning: str
    unit: Literal["benefit", "squared_benefit", "share", "concordance", "ratio"]
    better: Literal["lowest", "highest", "nearest"]
    reference: float
    needs: Literal["ranking", "calibration", "scores", "risks", "truth"]
    in_sweeps: bool

    @property
    def best(self) -> str:
        """The best value in words, such as "lowest" or "nearest to 0"."""
        return f"nearest to {self.reference:g}" if self.better == "nearest" else self.better


METRICS = {entry["name"]: Metric(**entry) for entry in _core.metrics.registry()}
IN_SWEEPS = {name: metric for name, metric in METRICS.items() if metric.in_sweeps}
IN_FOLDS = {name: each for name, each in METRICS.items() if each.needs not in ("risks", "truth")}
