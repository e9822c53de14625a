"""Figures of molecular scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from erlens.core.reports.figures import (
    DASHED,
    MAX_POINTS,
    Trace,
    axis,
    figure,
    label,
    note,
    thinned,
)
from erlens.core.reports.palette import GROUP_COLOURS, NEUTRAL, faded

FDR = 0.05


def histogram_figure(
    parts: Mapping[str, pd.Series], title: str, cuts: Sequence[float]
) -> go.Figure:
    edges = np.histogram_bin_edges(pd.concat(parts.values()), 40)
    traces = [
        {
            "type": "bar",
            "x": (edges[1:] + edges[:-1]) / 2,
            "y": np.histogram(values, edges)[0],
            "name": label(name),
            "marker": {"color": colour},
        }
        for (name, values), colour in zip(
            parts.items(), (faded(NEUTRAL, 0.6), *GROUP_COLOURS), strict=False
        )
    ]
    lines = [
        {
            "type": "line",
            "x0": cut,
            "x1": cut,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "line": {"color": GROUP_COLOURS[1], "dash": "dash"},
        }
        for cut in cuts
    ]
    return figure(
        traces,
        400,
        barmode="overlay",
        bargap=0.05,
        shapes=lines,
        showlegend=True,
        xaxis=axis(title),
        yaxis=axis("Patients"),
    )


def box_figure(values: pd.Series, groups: pd.Categorical, title: str) -> go.Figure:
    points = "all" if len(values) <= MAX_POINTS else False
    traces = [
        {
            "type": "box",
            "y": values[groups == name],
            "name": label(f"{name} (n = {count:,})"),
            "boxpoints": points,
            "pointpos": 0,
            "marker": {"color": colour, "size": 4},
        }
        for (name, count), colour in zip(groups.value_counts().items(), GROUP_COLOURS, strict=False)
    ]
    return figure(traces, 420, showlegend=False, yaxis=axis(title))


def paired_figure(before: pd.Series, after: pd.Series, titles: tuple[str, str]) -> go.Figure:
    pairs = np.column_stack([before, after, np.full(len(before), np.nan)])[thinned(len(before))]
    line = {
        "x": np.tile([0, 1, np.nan], len(pairs)),
        "y": pairs.ravel(),
        "mode": "lines+markers",
        "line": {"color": faded(GROUP_COLOURS[0], 0.5), "width": 1},
    }
    return figure(
        [line],
        420,
        xaxis=axis("", tickvals=[0, 1], ticktext=[label(t) for t in titles], range=[-0.6, 1.6]),
        yaxis=axis("Score"),
    )


def enrichment_figure(table: pd.DataFrame) -> go.Figure:
    """The ten strongest in each direction."""
    shown = pd.concat([table[table["NES"] > 0].head(10), table[table["NES"] < 0].tail(10)])
    sure = shown["FDR"] < FDR
    kinds = {
        "Higher in Mes": (sure & (shown["NES"] > 0), GROUP_COLOURS[1]),
        "Higher in Epi": (sure & (shown["NES"] < 0), GROUP_COLOURS[0]),
        f"FDR of {FDR} or more": (~sure, NEUTRAL),
    }
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "x": shown["NES"][rows],
            "y": np.flatnonzero(rows),
            "width": 0.8,
            "name": name,
            "marker": {"color": colour},
        }
        for name, (rows, colour) in kinds.items()
    ]
    order = {
        "tickvals": list(range(len(shown))),
        "ticktext": list(shown["Hallmark"]),
        "range": [len(shown) - 0.5, -0.5],
    }
    return figure(
        traces,
        110 + 22 * len(shown),
        barmode="overlay",
        xaxis=axis("Normalised enrichment score"),
        yaxis=axis("", **order),
    )


def roc_figure(curves: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> go.Figure:
    """Each curve is of the true classes and the scores."""
    from sklearn.metrics import auc, roc_curve

    traces: list[Trace] = [
        {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": DASHED, "showlegend": False}
    ]
    areas = []
    for (name, (truth, score)), colour in zip(curves.items(), GROUP_COLOURS, strict=False):
        false, true, _ = roc_curve(truth, score)
        some, line = thinned(len(false)), {"color": colour, "width": 2.5}
        traces.append(
            {"x": false[some], "y": true[some], "name": name, "mode": "lines", "line": line}
        )
        areas.append(f"<span>{name}</span>: AUC {auc(false, true):.2f}")
    corner = {"xanchor": "right", "yanchor": "bottom", "align": "right"}
    return figure(
        traces,
        400,
        showlegend=len(curves) > 1,
        annotations=[note("<br>".join(areas), 0.99, 0.02, **corner)],
        xaxis=axis("1 - specificity", constrain="domain"),
        yaxis=axis("Sensitivity", scaleanchor="x"),
    )
