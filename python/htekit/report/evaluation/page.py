"""An evaluation's page, and the folder around it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from htekit import _core
from htekit.report.drawing import Figure, draw, figure_files
from htekit.report.evaluation import tables
from htekit.report.evaluation.charts import figures
from htekit.report.folder import check_folder, write_folder
from htekit.report.pages import render

if TYPE_CHECKING:
    from htekit.evaluation import Evaluation

_KIND, _REPORT = "evaluation", "report.html"


def check_destination(folder: Path) -> None:
    """Refuse, before the work, a folder in which `write` would overwrite another's file."""
    check_folder(folder, kind=_KIND, names=(_REPORT,))


def write(result: Evaluation, folder: Path) -> Path:
    drawn = draw(figures(result))
    frames = {f"tables/{name}.csv": frame for name, frame in result.tables.items()}
    page = _page(result, drawn, "templates/base.html")
    write_folder(folder, {_REPORT: page, **frames, **figure_files(drawn)}, kind=_KIND)
    return folder / _REPORT


def notebook_view(result: Evaluation) -> str:
    return _page(result, draw(figures(result)), "templates/notebook.html")


def _page(result: Evaluation, drawn: Mapping[str, Figure], frame: str) -> str:
    return render(
        "evaluation/page.html",
        frame=frame,
        result=result,
        tables=tables,
        figures=drawn,
        fewest=_core.evaluation.FEWEST_EVENTS,
    )
