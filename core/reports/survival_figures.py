"""Figures of a cohort's survival."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.reports.figures import (
    LEGEND,
    Trace,
    axis,
    band,
    error_bars,
    figure,
    label,
    thinned,
)
from erlens.core.reports.palette import GROUP_COLOURS, NEUTRAL
from erlens.core.reports.wording import p_phrase, with_limits
from erlens.core.survival.comparison import Comparison
from erlens.core.survival.cutpoint import CutSearch
from erlens.core.survival.kaplan_meier import Curve
from erlens.core.survival.regression import Regression

_DASHED = {"color": NEUTRAL, "dash": "dash", "width": 1}
_MAX_DOTS = 4000


def kaplan_meier_figure(comparison: Comparison, test: str | None = None) -> go.Figure:
    """`test` takes the place of the log-rank p, where that would mislead."""
    summary, curves = comparison.summary, comparison.curves
    end = max(curve.months[-1] for curve in curves.values()) or 1
    step = next((s for s in (1, 3, 6, 12, 24, 36, 60) if end / s <= 10), 120)
    ticks = np.arange(0, end + 1e-9, step)
    traces: list[Trace] = []
    for row, ((name, curve), colour) in enumerate(zip(curves.items(), GROUP_COLOURS, strict=False)):
        traces += _curve_traces(label(name), curve, colour)
        counts = {
            "x": ticks,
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
    if test is None and summary.logrank_p is not None:
        test = f"Log-rank {p_phrase(summary.logrank_p)}"
    marked = "Synthetic cohort. " * comparison.sample.cohort.about.synthetic
    table, gap, plot = 22 * len(curves), 70, 310
    total = table + gap + plot
    span = {"range": [-0.025 * end, 1.02 * end]}
    on_paper = {"xref": "paper", "yref": "paper", "showarrow": False, "yanchor": "bottom"}
    return figure(
        traces,
        total + 55,
        legend=LEGEND | {"title": {"text": label(comparison.title), "side": "left"}},
        xaxis=axis("Months", tickvals=ticks, **span),
        yaxis=axis(
            ENDPOINTS[summary.endpoint],
            domain=[1 - plot / total, 1],
            range=[0, 1.02],
            tickformat=".0%",
        ),
        xaxis2={"anchor": "y2", "visible": False, "matches": "x", **span},
        yaxis2=axis(
            "",
            domain=[0, table / total],
            range=[len(curves) - 0.5, -0.5],
            tickvals=list(range(len(curves))),
            ticktext=[f"{label(name)}  " for name in curves],
            showgrid=False,
            fixedrange=True,
        ),
        annotations=[
            on_paper | {"text": "<b>Number at risk</b>", "x": 0, "y": table / total},
            on_paper | {"text": marked + (test or ""), "x": 0.03, "y": 1.02 - plot / total},
        ],
    )


def small_curve_figure(curve: Curve) -> go.Figure:
    return figure(
        _curve_traces("", curve, GROUP_COLOURS[0]),
        170,
        showlegend=False,
        margin={"t": 5, "r": 10, "b": 5, "l": 5},
        xaxis=axis("Months", rangemode="tozero"),
        yaxis=axis("", range=[0, 1.04], tickvals=[0, 0.5, 1], tickformat=".0%"),
    )


def _curve_traces(name: str, curve: Curve, colour: str) -> list[Trace]:
    steps = np.union1d(np.flatnonzero(curve.events), [len(curve.months) - 1])
    steps = steps[thinned(len(steps))]
    marks = np.flatnonzero(curve.censored)
    marks = marks[thinned(len(marks), 500)]
    x = np.append(0, curve.months[steps])
    low, high, survival = (np.append(1, v[steps]) for v in (curve.low, curve.high, curve.survival))
    line = {
        "x": x,
        "y": survival,
        "name": name,
        "legendgroup": name,
        "mode": "lines",
        "line": {"color": colour, "shape": "hv", "width": 2.5},
        "hovertemplate": "%{y:.1%} at %{x:.1f} months",
    }
    # One broken line: a marker for each patient takes the browser several times as long.
    censored = {
        "x": curve.months[marks].repeat(3),
        "y": (curve.survival[marks, None] + [-0.012, 0.012, np.nan]).ravel(),
        "mode": "lines",
        "line": {"color": colour, "width": 1},
        "legendgroup": name,
        "showlegend": False,
        "hoverinfo": "skip",
    }
    return [
        *band(
            x, pd.Series(low).ffill().to_numpy(), pd.Series(high).ffill().to_numpy(), colour, name
        ),
        line,
        censored,
    ]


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
            "line": _DASHED,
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


def forest_figure(regression: Regression) -> go.Figure:
    terms = list(regression.terms.values())
    ratio, low, high = np.array([term.hazard_ratio for term in terms]).T
    rows = {
        "tickvals": list(range(len(terms))),
        "range": [len(terms) - 0.5, -0.5],
        "showgrid": False,
    }
    points = {
        "x": ratio,
        "y": rows["tickvals"],
        "mode": "markers",
        "marker": {"color": GROUP_COLOURS[0], "size": 11, "symbol": "square"},
        "error_x": error_bars(ratio, low, high),
        "hoverinfo": "skip",
    }
    results = [f"{with_limits(term.hazard_ratio)}, {p_phrase(term.p)}" for term in terms]
    reach = 1.15 * max(np.abs(np.log10([low, high])).max(), 0.2)
    ticks = (
        [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10, 100]
        if reach > 0.35
        else [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2]
    )
    return figure(
        [points, {"x": [1], "y": [0], "yaxis": "y2", "opacity": 0, "hoverinfo": "skip"}],
        110 + 44 * len(terms),
        showlegend=False,
        xaxis=axis("Hazard ratio (95% CI)", type="log", range=[-reach, reach], tickvals=ticks),
        yaxis=axis("", ticktext=[label(term.label) for term in terms], **rows),
        yaxis2=axis(
            "", ticktext=[label(text) for text in results], overlaying="y", side="right", **rows
        ),
        shapes=[
            {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "line": _DASHED}
        ],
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
