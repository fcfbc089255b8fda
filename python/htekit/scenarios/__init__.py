"""The data-generating models of simulated trials, as a Polars frame with a row for each scenario.

Start from a paper's preset, from `grid` or from a study file, and pass the frame to
`htekit.simulate`.
"""

from htekit.scenarios._checks import Scenario, checked
from htekit.scenarios._frame import labels
from htekit.scenarios._grid import grid
from htekit.scenarios._presets import rekkas2023, rekkas2023_censored, vanklaveren2019
from htekit.scenarios._resampled import resampled_matrix
from htekit.scenarios._solver import SHAPES
from htekit.scenarios._study import Study, read_study
from htekit.scenarios._truth import truth

__all__ = [
    "SHAPES",
    "Scenario",
    "Study",
    "checked",
    "grid",
    "labels",
    "read_study",
    "rekkas2023",
    "rekkas2023_censored",
    "resampled_matrix",
    "truth",
    "vanklaveren2019",
]
