"""Figures of a cohort's survival."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.reports.figures import (
    DASHED,
    LEGEND,
    Trace,
    axis,
    band,
    figure,
    label,
    note,
    thinned,
    titled,
)
from erlens.core.reports.palette import GROUP_COLOURS
from erlens.core.reports.wording import p_phrase, population, with_limits
from erlens.core.survival.comparison import Comparison, Summary
from erlens.core.survival.cutpoint import CutSearch
from erlens.core.survival.kaplan_meier import Curve

# As many numbers at risk as fit a journal's single column.
_MAX_TICKS = 8
_MAX_RATIOS = 4
# Of a line of text, as a share of the plot's height.
_LINE_HEIGHT = 0.062
_MAX_DOTS = 4000


def kaplan_meier_figure(
    comparison: Comparison, test: str | None = None, years: bool = False, bands: bool = True
) -> go.Figure:
    """`test` takes the place of the log-rank p and the hazard ratios, where they would mislead."""
    summary, curves = comparison.summary, comparison.curves
    unit, steps = (12, (3, 6, 12, 24, 60)) if years else (1, (1, 3, 6, 12, 24, 36, 60))
    end = max(curve.months[-1] for curve in curves.values()) or 1
    ticks = np.arange(0, end + 1e-9, next((s for s in steps if end / s < _MAX_TICKS), 120))
    traces: list[Trace] = []
    for row, ((name, curve), colour) in enumerate(zip(curves.items(), GROUP_COLOURS, strict=False)):
        traces += _curve_traces(label(name), curve, colour, unit, bands)
        counts = {
            "x": ticks / unit,
            "y": np.full(len(ticks), row),
            "text": curve.at_risk_at(ticks).astype(str),
        }
        style = {
            "mode": "text",
            "textfont": {"color": colour},
            "hoverinfo": "skip",
            "cliponaxis": False,
        }
        traces.append(counts | style | {"xaxis": "x2", "yaxis": "y2", "showlegend": False})
    table, gap, plot = 22 * len(curves), 70, 300
    total = table + gap + plot
    span = {"range": [-0.025 * end / unit, 1.02 * end / unit]}
    corner = {"xref": "x domain", "xanchor": "left", "yanchor": "bottom", "align": "left"}
    results = [label(test)] if test else _results(summary)
    results[:0] = ["Synthetic cohort."] * comparison.sample.cohort.about.synthetic
    # Where a curve would run through the results, they get room of their own below zero.
    room = 0.03 + _LINE_HEIGHT * len(results)
    lowest = min(c.survival[c.months <= 0.75 * end].min(initial=1) for c in curves.values())
    crossed = lowest < room + 0.05
    return figure(
        traces,
        total + 85,
        **titled(population(comparison.sample)),
        legend=LEGEND | {"title": {"text": label(comparison.title), "side": "left"}},
        xaxis=axis("Years" if years else "Months", tickvals=ticks / unit, **span),
        yaxis=axis(
            ENDPOINTS[summary.endpoint],
            domain=[1 - plot / total, 1],
            range=[-room / (1 - room) if crossed else 0, 1.02],
            tickvals=np.linspace(0, 1, 6),
            tickformat=".0%",
        ),
        xaxis2={"anchor": "y2", "visible": False, "matches": "x", **span},
        yaxis2=axis(
            "",
            domain=[0, table / total],
            range=[len(curves) - 0.5, -0.5],
            tickvals=list(range(len(curves))),
            ticktext=[label(name) for name in curves],
            ticklabelstandoff=10,
            showgrid=False,
            fixedrange=True,
        ),
        annotations=[
            note("<b>Number at risk</b>", 0, 1, yref="y2 domain", **corner),
            note("<br>".join(results), 0.03, 0.015, yref="y domain", **corner),
        ],
    )


def _results(summary: Summary) -> list[str]:
    lines = (
        [label(f"Log-rank {p_phrase(summary.logrank_p)}")] if summary.logrank_p is not None else []
    )
    ratios = [(label(g.name), g.hazard_ratio) for g in summary.groups if g.hazard_ratio]
    if 1 < len(ratios) <= _MAX_RATIOS:
        lines.append(f"Hazard ratio (95% CI) against <span>{ratios[0][0]}</span>")
        lines += [f"<span>{name}</span>: {with_limits(ratio)}" for name, ratio in ratios[1:]]
    return lines


def small_curve_figure(curve: Curve) -> go.Figure:
    return figure(
        _curve_traces("", curve, GROUP_COLOURS[0]),
        170,
        showlegend=False,
        margin={"t": 5, "r": 10, "b": 5, "l": 5},
        xaxis=axis("Months", rangemode="tozero"),
        yaxis=axis("", range=[0, 1.04], tickvals=[0, 0.5, 1], tickformat=".0%"),
    )


def _curve_traces(
    name: str, curve: Curve, colour: str, unit: int = 1, bands: bool = True
) -> list[Trace]:
    steps = np.union1d(np.flatnonzero(curve.events), [len(curve.months) - 1])
    steps = steps[thinned(len(steps))]
    marks = np.flatnonzero(curve.censored)
    marks = marks[thinned(len(marks), 500)]
    x = np.append(0, curve.months[steps]) / unit
    low, high, survival = (np.append(1, v[steps]) for v in (curve.low, curve.high, curve.survival))
    line = {
        "x": x,
        "y": survival,
        "name": name,
        "legendgroup": name,
        "mode": "lines",
        "line": {"color": colour, "shape": "hv", "width": 2.5},
        "hovertemplate": "%{y:.1%} at %{x:.1f}",
    }
    # One broken line: a marker for each patient takes the browser several times as long.
    censored = {
        "x": curve.months[marks].repeat(3) / unit,
        "y": (curve.survival[marks, None] + [-0.012, 0.012, np.nan]).ravel(),
        "mode": "lines",
        "line": {"color": colour, "width": 1},
        "legendgroup": name,
        "showlegend": False,
        "hoverinfo": "skip",
    }
    low, high = (pd.Series(limit).ffill().to_numpy() for limit in (low, high))
    return [*(band(x, low, high, colour, name) if bands else ()), line, censored]


def cutpoint_figure(search: CutSearch, title: str) -> go.Figure:
    needed = np.quantile(search.shuffled_best, 0.95)
    colour = GROUP_COLOURS[0]
    traces: list[Trace] = [
        {
            "x": search.cuts,
            "y": search.chi2,
            "name": "Each cut",
            "mode": "lines+markers",
            "marker": {"color": colour, "size": 4},
            "customdata": search.share_low,
            "hovertemplate": "Cut %{x:.4g} (%{customdata:.0%} low): %{y:.2f}<extra></extra>",
        },
        {
            "x": search.cuts[[0, -1]],
            "y": [needed] * 2,
            "name": "Needed for corrected p < 0.05",
            "mode": "lines",
            "line": DASHED,
        },
        {
            "x": [search.cut],
            "y": [search.chi2.max()],
            "name": "Best",
            "mode": "markers",
            "marker": {"color": GROUP_COLOURS[1], "size": 12},
        },
    ]
    return figure(
        traces, 420, xaxis=axis(title), yaxis=axis("Log-rank chi-squared", rangemode="tozero")
    )


def scatter_figure(
    x: pd.Series, y: pd.Series, groups: pd.Categorical | None, titles: tuple[str, str]
) -> go.Figure:
    shown = np.zeros(len(x), bool)
    shown[thinned(len(x), _MAX_DOTS)] = True
    parts = (
        {"": shown}
        if groups is None
        else {name: shown & (groups == name) for name in groups.categories}
    )
    traces = [
        {
            "x": x[rows],
            "y": y[rows],
            "name": label(name),
            "mode": "markers",
            "marker": {"color": colour, "size": 6, "opacity": 0.6},
        }
        for (name, rows), colour in zip(parts.items(), GROUP_COLOURS, strict=False)
    ]
    part = "" if shown.all() else f" ({shown.sum():,} of {len(x):,} patients drawn)"
    return figure(
        traces,
        460,
        xaxis=axis(titles[0] + part),
        yaxis=axis(titles[1]),
        showlegend=groups is not None,
    )
