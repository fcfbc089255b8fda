"""Figures of simulation results, as Altair charts, and the page of a run.

This module only gathers public names. The code is in `htekit.simulation.report`.
"""

from htekit.simulation.report.figures import (
    benefit_by_quarter,
    benefit_by_risk_quarter,
    best_method_map,
    box_plots,
    line_plot,
    selection_shares,
    true_benefit,
)
from htekit.simulation.report.page import sweep_page

__all__ = [
    "benefit_by_quarter",
    "benefit_by_risk_quarter",
    "best_method_map",
    "box_plots",
    "line_plot",
    "selection_shares",
    "sweep_page",
    "true_benefit",
]
