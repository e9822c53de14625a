"""The flow of patients from a cohort into one analysis."""

import textwrap
from typing import Any

import plotly.graph_objects as go

from erlens.core.cohorts.selection import Sample
from erlens.core.reports.figures import box, figure, label, note
from erlens.core.reports.palette import NEUTRAL

_LETTERS = 34


def flow_figure(sample: Sample) -> go.Figure:
    """Down the left those who remain, and to the right those who are left out at each step."""
    left_out, remaining = sample.left_out_counts, len(sample.cohort.patients)
    name = sample.cohort.about.name + " (synthetic)" * sample.cohort.about.synthetic
    shapes: list[dict[str, Any]] = []
    notes = []

    def boxed(words: str, count: int, left: float, right: float, y: float, half: float) -> None:
        lines = [*map(label, textwrap.wrap(words, _LETTERS, max_lines=3)), f"n = {count:,}"]
        shapes.append(box(left, right, y - half, y + half))
        notes.append(note("<br>".join(lines), (left + right) / 2, y))

    def line(x0: float, x1: float, y0: float, y1: float) -> None:
        ink = {"color": NEUTRAL, "width": 1.5}
        shapes.append({"type": "line", "x0": x0, "x1": x1, "y0": y0, "y1": y1, "line": ink})

    boxed(name, remaining, 0, 0.6, 0, 0.35)
    for step, (reason, count) in enumerate(left_out.items(), 1):
        boxed(reason, count, 0.4, 1, step, 0.42)
        line(0.3, 0.4, step, step)
    last = len(left_out) + 1
    line(0.3, 0.3, 0.35, last - 0.35)
    boxed("Analysed", len(sample.rows), 0, 0.6, last, 0.35)
    return figure(
        [],
        80 * (last + 1),
        shapes=shapes,
        annotations=notes,
        margin={"t": 5, "r": 5, "b": 5, "l": 5},
        xaxis={"visible": False, "range": [-0.01, 1.01]},
        yaxis={"visible": False, "range": [last + 0.4, -0.4]},
    )
