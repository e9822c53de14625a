"""What every Plotly figure shares."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go

from erlens.core.reports.palette import NEUTRAL, faded

Trace = dict[str, Any]
# More points than a screen has pixels only slow the page.
MAX_POINTS = 1200
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
DASHED = {"color": NEUTRAL, "dash": "dash", "width": 1}


def label(text: object) -> str:
    """Plotly reads tags in any text that it draws."""
    return html.escape(str(text), quote=False)


def figure(traces: list[Trace], height: int, **layout: Any) -> go.Figure:
    shared = {
        "height": height,
        "margin": {"t": 40, "r": 20, "b": 10, "l": 10},
        "legend": LEGEND,
        "font": {"size": 14},
    }
    return go.Figure(traces, shared | layout)


def titled(title: str, legend: bool = True) -> dict[str, Any]:
    """The layout of a title at the top left, with room for the legend below it."""
    if not title:
        return {}
    place = {"x": 0, "y": 1, "yanchor": "top", "pad": {"t": 8, "l": 4}}
    return {
        "title": {"text": label(title), "font": {"size": 15}, **place},
        "margin": {"t": 70 if legend else 40, "r": 20, "b": 10, "l": 10},
    }


def note(text: str, x: float, y: float, **more: Any) -> dict[str, Any]:
    """`text` is marked up. The place is in the data's units, unless `more` says otherwise."""
    return {"text": text, "x": x, "y": y, "xref": "x", "yref": "y", "showarrow": False, **more}


def box(
    x0: float, x1: float, y0: float, y1: float, fill: str = faded(NEUTRAL, 0.1)
) -> dict[str, Any]:
    corners = {"x0": x0, "x1": x1, "y0": y0, "y1": y1}
    edge = {"color": NEUTRAL, "width": 1}
    return {"type": "rect", "fillcolor": fill, "line": edge, "layer": "below", **corners}


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}, "zeroline": False, "automargin": True, **more}


def thinned(count: int, most: int = MAX_POINTS) -> np.ndarray:
    """Evenly spaced positions, the first and last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def band(x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str, group: str) -> list[Trace]:
    edge = {
        "x": x,
        "mode": "lines",
        "line": {"width": 0, "shape": "hv"},
        "showlegend": False,
        "hoverinfo": "skip",
        "legendgroup": group,
    }
    return [
        edge | {"y": low},
        edge | {"y": high, "fill": "tonexty", "fillcolor": faded(colour, 0.14)},
    ]


def error_bars(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, Any]:
    return {"array": high - values, "arrayminus": values - low, "thickness": 2, "width": 4}
