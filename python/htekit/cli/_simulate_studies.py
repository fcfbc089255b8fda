"""What `htekit simulate` can be given: one of its presets, or a study file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from htekit import methods, scenarios
from htekit._files import user_path
from htekit.cli._simulate_tables import View
from htekit.errors import unknown_name

_REKKAS = View(
    "median", ("rmse", "c_for_benefit", "ici_for_benefit"), featured=(217, 289, 361, 397)
)
_CENSORED = View("median", _REKKAS.metrics, table="scenarios")
_VAN_KLAVEREN = View(
    "mean",
    ("rmse", "overfit", "eqd", "trial_eqd", "true_eqd"),
    compared=("rmse", "overfit"),
    featured=(1, 5),
)
_CONTROL_ARM = View(
    "median",
    ("trial_benefit_q1", "population_benefit_q1", "trial_benefit_q4", "population_benefit_q4"),
    rejections=True,
)
_STUDY_FILE = View("median")


class _Preset(NamedTuple):
    grid: Callable[[], pl.DataFrame]
    chosen_methods: Callable[[], Sequence[methods.Method]]
    view: View
    only: tuple[int, ...] = ()


_PRESETS = {
    "base-case": _Preset(scenarios.rekkas2023, methods.rekkas2023, _REKKAS, _REKKAS.featured),
    "base-case-censored": _Preset(scenarios.rekkas2023_censored, methods.rekkas2023, _CENSORED),
    "rekkas2023": _Preset(scenarios.rekkas2023, methods.rekkas2023, _REKKAS),
    "vanklaveren-base-case": _Preset(
        scenarios.vanklaveren2019, methods.vanklaveren2019, _VAN_KLAVEREN, _VAN_KLAVEREN.featured
    ),
    "vanklaveren2019": _Preset(scenarios.vanklaveren2019, methods.vanklaveren2019, _VAN_KLAVEREN),
    # Scenario 1 is the base case without interactions, and 9 is the same with no effect.
    "control-arm": _Preset(
        scenarios.vanklaveren2019, methods.control_arm_experiment, _CONTROL_ARM, (1, 9)
    ),
}


def find_study(name: str) -> tuple[scenarios.Study, Sequence[str | methods.Method] | None, View]:
    """The study, its methods, and what to print of it."""
    if name in _PRESETS:
        grid, chosen_methods, view, only = _PRESETS[name]
        frame = grid().filter(pl.col("scenario").is_in(only)) if only else grid()
        return scenarios.Study(frame), chosen_methods(), view
    path = user_path("study", name)
    if not path.exists() and not path.suffix:
        raise unknown_name("preset or study file", name, _PRESETS)
    study = scenarios.read_study(path)
    return study, study.methods, _STUDY_FILE
