"""A Plotly figure drawn again by Matplotlib, at a journal's size, with no browser.

It knows only the traces and settings that ERLens's own figures use.
"""

import io
import textwrap
import threading
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import plotly.graph_objects as go

from erlens.core.reports.labels import plain_text
from erlens.core.reports.print_traces import POINTS_PER_PIXEL, draw_traces, line_style, rgba

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Width = Literal["single", "double"]
WIDTHS_MM: dict[Width, int] = {"single": 89, "double": 183}
FORMATS = {"pdf": "application/pdf", "svg": "image/svg+xml", "png": "image/png"}
DPI = 300
_SETTINGS: dict[Any, Any] = {
    "font.size": 7,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    # Text stays text, which a journal can edit, and a dollar sign is no formula.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "erlens",
}
# With no date, the same figure is the same file.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_LETTERS_PER_MM = 0.74
# Matplotlib's settings are shared by all threads.
_LOCK = threading.Lock()


def printed(figure: go.Figure, kind: str, width: Width) -> bytes:
    """`kind` is one of FORMATS."""
    import matplotlib

    packed = io.BytesIO()
    with _LOCK, matplotlib.rc_context(_SETTINGS):
        _sheet(figure, width).savefig(packed, format=kind, dpi=DPI, metadata=_METADATA.get(kind))
    return packed.getvalue()


def _sheet(figure: go.Figure, width: Width) -> "Figure":
    from matplotlib.figure import Figure

    layout, letters = figure.layout, int(WIDTHS_MM[width] * _LETTERS_PER_MM)
    height = (layout.height or 450) * POINTS_PER_PIXEL * (1.2 if width == "double" else 1.05)
    sheet = Figure((WIDTHS_MM[width] / 25.4, height / 72), layout="constrained")
    panels = _panels(sheet, layout)
    draw_traces(panels, figure.data)
    for name, panel in panels.items():
        number = name.removeprefix("y")
        _set_axis(panel, "y", layout[f"yaxis{number}"], letters // 3)
        if not layout[f"yaxis{number}"].overlaying:
            _set_axis(panel, "x", layout[f"xaxis{number}"], letters // 3)
    for shape in layout.shapes:
        _draw_shape(panels["y"], shape)
    for note in layout.annotations:
        _draw_note(panels, note, letters)
    if layout.title.text:
        sheet.suptitle(
            _wrapped(layout.title.text, letters), x=0.01, ha="left", size=7, weight="bold"
        )
    _draw_legend(panels["y"], layout, letters)
    return sheet


def _panels(sheet: "Figure", layout: Any) -> "dict[str, Axes]":
    """By the name of their y axis. A second one lies below the first, or over it."""
    if "yaxis2" not in layout:
        return {"y": sheet.subplots()}
    if layout.yaxis2.overlaying:
        return {"y": (panel := sheet.subplots()), "y2": panel.twinx()}
    heights = [np.ptp(axis.domain) for axis in (layout.yaxis, layout.yaxis2)]
    return dict(zip(("y", "y2"), sheet.subplots(2, height_ratios=heights), strict=True))


def _set_axis(panel: "Axes", side: Literal["x", "y"], given: Any, letters: int) -> None:
    from matplotlib.ticker import NullLocator, PercentFormatter

    axis, logged = getattr(panel, f"{side}axis"), given.type == "log"
    if logged:
        panel.set(**{f"{side}scale": "log"})
        axis.set_minor_locator(NullLocator())
    if given.tickvals is not None:
        texts = given.ticktext or [f"{value:g}" for value in given.tickvals]
        axis.set_ticks(given.tickvals, [_wrapped(text, letters) for text in texts])
        for drawn, text in zip(axis.get_ticklabels(), texts, strict=True):
            drawn.set_weight(_weight(text))
    if given.tickformat:
        axis.set_major_formatter(PercentFormatter(1, 0))
    if given.range:
        panel.set(**{f"{side}lim": np.power(10.0, given.range) if logged else given.range})
    elif given.rangemode == "tozero":
        panel.set(**{f"{side}lim": (0, None)})
    if given.scaleanchor:
        panel.set_aspect("equal")
    axis.set_label_text(_wrapped(given.title.text or "", letters * (2 if side == "y" else 3)))
    axis.set_visible(given.visible is not False)
    # Names of rows or columns need no scale beside them.
    if given.visible is False or given.ticktext:
        axis.set_tick_params(length=0, pad=4 + (given.ticklabelstandoff or 0) * POINTS_PER_PIXEL)
        panel.spines["left" if side == "y" else "bottom"].set_visible(False)


def _draw_shape(panel: "Axes", shape: Any) -> None:
    x, y = [shape.x0, shape.x1], [shape.y0, shape.y1]
    if shape.type == "rect":
        edge = line_style(shape.line)
        panel.fill_between(x, *y, fc=rgba(shape.fillcolor), ec=edge["color"], lw=edge["linewidth"])
    else:
        across = panel.get_xaxis_transform() if shape.yref == "paper" else panel.transData
        panel.plot(x, y, transform=across, zorder=0, scaley=False, **line_style(shape.line))


def _draw_note(panels: "dict[str, Axes]", note: Any, letters: int) -> None:
    name, _, domain = note.yref.partition(" ")
    text = panels[name].text(
        note.x,
        note.y,
        _wrapped(note.text, letters),
        transform=panels[name].transAxes if domain else panels[name].transData,
        ha=note.xanchor or "center",
        va=note.yanchor or "center",
        weight=_weight(note.text),
    )
    # One above a panel needs room. One inside must not make the panel narrower.
    text.set_in_layout(bool(domain) and note.y >= 1)


def _draw_legend(panel: "Axes", layout: Any, letters: int) -> None:
    handles, names = panel.get_legend_handles_labels()
    if layout.showlegend is False or not handles or len(handles) < 2 and not layout.showlegend:
        return
    # Matplotlib hides a name that starts with an underscore, so the traces put a space first.
    names = [name[1:] for name in names]
    columns = max(1, int(0.75 * letters) // (max(map(len, names)) + 6))
    panel.legend(
        handles,
        [textwrap.fill(name, letters * 2 // 3) for name in names],
        title=_wrapped(layout.legend.title.text or "", letters * 2 // 3),
        alignment="left",
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderpad=0,
        handlelength=1.4,
        columnspacing=1.2,
        ncols=columns,
    )


def _weight(text: str) -> str:
    return "bold" if text.startswith("<b>") else "normal"


def _wrapped(text: str, letters: int) -> str:
    return "\n".join(textwrap.fill(line, letters) for line in plain_text(text).split("\n"))
