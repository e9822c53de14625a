"""Plotly's lines, points, bars and boxes on Matplotlib's axes."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from erlens.core.reports.labels import plain_text
from erlens.core.reports.palette import GROUP_COLOURS
from erlens.models.errors import UserError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# So that the screen's 14-pixel type becomes a journal's 7 points.
POINTS_PER_PIXEL = 0.5


def draw_traces(panels: "Mapping[str, Axes]", traces: Sequence[Any]) -> None:
    for at, trace in enumerate(traces):
        if trace.type not in ("scatter", "bar", "box"):
            raise UserError(f"A {trace.type} cannot be saved at a journal's size.")
        panel = panels[trace.yaxis or "y"]
        if trace.type == "box":
            _box(panel, trace, at)
            panel.set_xticks(range(len(traces)), [plain_text(each.name) for each in traces])
        elif trace.type == "bar":
            _bars(panel, trace)
        elif trace.fill == "tonexty":
            style = {"step": "post", "color": rgba(trace.fillcolor), "linewidth": 0}
            panel.fill_between(trace.x, traces[at - 1].y, trace.y, **style)
        elif trace.mode == "text":
            for x, y, text in zip(trace.x, trace.y, trace.text, strict=True):
                panel.text(x, y, text, ha="center", va="center", color=trace.textfont.color)
        elif trace.opacity != 0:
            _line(panel, trace)


def rgba(colour: str | None) -> Any:
    if colour and colour.startswith("rgba"):
        *levels, opacity = map(float, re.findall(r"[\d.]+", colour))
        return (*np.divide(levels, 255), opacity)
    return colour or GROUP_COLOURS[0]


def line_style(line: Any) -> dict[str, Any]:
    return {
        "color": rgba(line.color),
        "linewidth": (2 if line.width is None else line.width) * POINTS_PER_PIXEL,
        "linestyle": {"dash": "--", "dot": ":"}.get(line.dash, "-"),
    }


def _name(trace: Any) -> str:
    return f" {plain_text(trace.name)}" if trace.name and trace.showlegend is not False else "_"


def _line(panel: "Axes", trace: Any) -> None:
    x, y, mark = np.asarray(trace.x, float), np.asarray(trace.y, float), trace.marker
    style = line_style(trace.line) | {"color": rgba(trace.line.color or mark.color)}
    if "lines" not in trace.mode:
        style["linestyle"] = "none"
    if "markers" in trace.mode:
        shape, size = "s" if mark.symbol == "square" else "o", (mark.size or 6) * POINTS_PER_PIXEL
        style |= {"marker": shape, "markersize": size, "markeredgewidth": 0, "alpha": mark.opacity}
    steps = "steps-post" if trace.line.shape == "hv" else "default"
    panel.plot(x, y, drawstyle=steps, label=_name(trace), **style)
    for side, bars in (("xerr", trace.error_x), ("yerr", trace.error_y)):
        if bars.array is not None:
            reach: dict[str, Any] = {side: np.array([bars.arrayminus, bars.array], float)}
            panel.errorbar(x, y, fmt="none", color=style["color"], linewidth=0.8, **reach)


def _bars(panel: "Axes", trace: Any) -> None:
    style = {"color": rgba(trace.marker.color), "label": _name(trace) if len(trace.x) else "_"}
    if trace.orientation == "h":
        panel.barh(trace.y, trace.x, **style)
    else:
        panel.bar(trace.x, trace.y, 0.95 * np.diff(trace.x).min(), **style)


def _box(panel: "Axes", trace: Any, at: int) -> None:
    ink = {"color": trace.marker.color, "linewidth": 0.8}
    parts: dict[str, Any] = {f"{part}props": ink for part in ("box", "whisker", "cap", "median")}
    panel.boxplot(trace.y, positions=[at], widths=0.5, showfliers=not trace.boxpoints, **parts)
    if trace.boxpoints:
        jitter = np.random.default_rng(0).uniform(-0.1, 0.1, len(trace.y))
        panel.plot(at + jitter, trace.y, "o", color=ink["color"], markersize=2, markeredgewidth=0)
