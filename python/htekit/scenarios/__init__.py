"""What is true in simulated trials: a Polars frame with a row for each scenario."""

from htekit.scenarios._checks import Scenario, checked
from htekit.scenarios._frame import labels
from htekit.scenarios._presets import rekkas2023, vanklaveren2019
from htekit.scenarios._resampled import resampled_matrix
from htekit.scenarios._truth import truth

__all__ = [
    "Scenario",
    "checked",
    "labels",
    "rekkas2023",
    "resampled_matrix",
    "truth",
    "vanklaveren2019",
]
