"""Vega-Lite specifications as SVG, PDF and Altair charts.

Figures are plain dicts, since importing Altair takes longer than drawing a whole report.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import vl_convert

from htekit.report.theme import Spec, themed

if TYPE_CHECKING:
    import altair as alt


@dataclass(frozen=True)
class Figure:
    """A drawn figure."""

    svg: str

    def pdf(self) -> bytes:
        """The same drawing, with its fonts embedded."""
        return vl_convert.svg_to_pdf(self.svg)


def draw(specs: Mapping[str, Spec]) -> dict[str, Figure]:
    """Draw each specification in the theme."""
    return {
        name: Figure(vl_convert.vegalite_to_svg(themed(spec), allowed_base_urls=[]))
        for name, spec in specs.items()
    }


def figure_files(figures: Mapping[str, Figure]) -> dict[str, bytes]:
    """Each figure as SVG and PDF, by its path in a report's folder."""
    files = {}
    for name, figure in figures.items():
        files[f"figures/{name}.svg"] = figure.svg.encode()
        files[f"figures/{name}.pdf"] = figure.pdf()
    return files


def as_chart(spec: Spec) -> alt.TopLevelMixin:
    """The specification as an Altair chart in the theme, to show, change or save."""
    import altair as alt

    return alt.Chart.from_dict(themed(spec))
