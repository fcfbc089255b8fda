"""An evaluation's page, and the folder around it."""

from __future__ import annotations

from pathlib import Path

from htekit import _core
from htekit._files import PathLike
from htekit.evaluation import _summary, _tables
from htekit.evaluation._charts import figures
from htekit.evaluation._estimates import Estimates
from htekit.metrics._registry import METRICS
from htekit.pages.folder import check_folder
from htekit.pages.follow_up import by_horizon
from htekit.pages.report import Report

_KIND = "evaluation"


def check_destination(folder: Path) -> None:
    """Refuse, before the work, a folder that `write` would refuse."""
    check_folder(folder, kind=_KIND)


def write(result: Estimates, folder: PathLike) -> Path:
    return report(result).write(folder, result.tables, {})


def report(result: Estimates) -> Report:
    context = {
        "result": result,
        "cautions": list(_summary.cautions(result)),
        "findings": list(_summary.findings(result)),
        "by_horizon": by_horizon(result.intake) if result.censoring else "",
        "tables": _tables,
        "metrics": [METRICS[name] for name in result.metrics["metric"]],
        "fewest": _core.evaluation.FEWEST_EVENTS,
    }
    return Report(_KIND, context, figures(result))
