"""Figures of a Cox model: its forest, its subgroups, and what a variable adds over time."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from erlens.core.reports.figures import DASHED, Trace, axis, error_bars, figure, label, titled
from erlens.core.reports.palette import GROUP_COLOURS, NEUTRAL
from erlens.core.reports.wording import listing, p_phrase, with_limits
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.nested import Nested
from erlens.core.survival.regression import Regression

# A ratio, by its place on the axis of rows.
Ratios = Mapping[float, Estimate]
_APART = 0.19


def forest_figure(regression: Regression, title: str) -> go.Figure:
    terms = list(regression.terms.values())
    series = {"Multivariable": {float(at): term.hazard_ratio for at, term in enumerate(terms)}}
    if any(term.univariable != term.hazard_ratio for term in terms):
        series = {
            "Multivariable": {at + _APART: term.hazard_ratio for at, term in enumerate(terms)},
            "Univariable": {at - _APART: term.univariable for at, term in enumerate(terms)},
        }
    rows = [label(term.label) for term in terms]
    return _forest(series, rows, {}, "Hazard ratio (95% CI)", title, 56)


def subgroup_figure(regression: Regression, title: str) -> go.Figure:
    term = regression.terms[regression.effect or ""]
    rows = [label(f"All patients ({regression.events:,}/{regression.n:,})")]
    ratios, remarks = {0.0: term.hazard_ratio}, dict[float, str]()
    for tested in regression.interactions:
        remarks[len(rows)] = "No test" if tested.p is None else f"Interaction {p_phrase(tested.p)}"
        rows.append(label(tested.title))
        for subgroup in tested.subgroups:
            if subgroup.hazard_ratio:
                ratios[len(rows)] = subgroup.hazard_ratio
            else:
                remarks[len(rows)] = "Not estimated"
            rows.append(label(f"{subgroup.name} ({subgroup.events:,}/{subgroup.n:,})"))
    chart = _forest({"": ratios}, rows, remarks, f"Hazard ratio: {term.label}", title, 30)
    # A heading is bold where it has a test beside it.
    headings = {label(tested.title) for tested in regression.interactions}
    bold = [f"<b>{row}</b>" if row in headings else row for row in rows]
    return chart.update_layout(yaxis={"ticktext": bold, "title": "Subgroup (events/patients)"})


def auc_figure(nested: Nested, title: str, years: bool) -> go.Figure:
    times = np.array(list(nested.auc)) / (12 if years else 1)
    models = {
        listing(nested.covariates): ([at.before for at in nested.auc.values()], NEUTRAL),
        f"With {listing(nested.added)}": (
            [at.after for at in nested.auc.values()],
            GROUP_COLOURS[0],
        ),
    }
    traces: list[Trace] = []
    for side, (name, (estimates, colour)) in zip((-1, 1), models.items(), strict=True):
        value, low, high = np.array(estimates, float).T
        traces.append(
            {
                # Set apart a little, or one interval would hide the other.
                "x": times + side * 0.008 * times[-1],
                "y": value,
                "name": label(name),
                "mode": "lines+markers",
                "line": {"color": colour},
                "marker": {"color": colour, "size": 8},
                "error_y": error_bars(value, low, high),
                "hovertemplate": "%{y:.3f}",
            }
        )
    span = [0, 1.05 * times[-1]]
    chance = {"x": span, "y": [0.5, 0.5], "mode": "lines", "line": DASHED, "showlegend": False}
    return figure(
        [*traces, chance],
        400,
        **titled(title),
        xaxis=axis("Years" if years else "Months", tickvals=times, range=span),
        yaxis=axis("Time-dependent AUC (95% CI)"),
    )


def _forest(
    series: Mapping[str, Ratios],
    rows: Sequence[str],
    remarks: Mapping[float, str],
    across: str,
    title: str,
    row_height: int,
) -> go.Figure:
    traces: list[Trace] = []
    results, limits = dict(remarks), [1.0]
    for (name, ratios), colour in zip(series.items(), (GROUP_COLOURS[0], NEUTRAL), strict=False):
        ratio, low, high = np.array(list(ratios.values())).T
        results |= {at: with_limits(estimate) for at, estimate in ratios.items()}
        limits += [*low, *high]
        traces.append(
            {
                "x": ratio,
                "y": list(ratios),
                "name": name,
                "mode": "markers",
                "marker": {"color": colour, "size": 10, "symbol": "square"},
                "error_x": error_bars(ratio, low, high),
                "hoverinfo": "skip",
            }
        )
    logs = np.log10(np.clip(limits, 1e-3, 1e3))
    span = np.array([logs.min(), logs.max()]) + 0.08 * max(np.ptp(logs), 0.4) * np.array([-1, 1])
    base = next((b for b in (1.25, 2, 4, 10) if np.ptp(span) / np.log10(b) <= 4.5), 100)
    ticks = [float(f"{base**power:.3g}") for power in range(-4, 5)]
    down = {"range": [len(rows) - 0.5, -0.5], "showgrid": False}
    # Plotly draws an axis only if a trace lies on it.
    unseen = {"x": [1], "y": [0], "yaxis": "y2", "opacity": 0, "hoverinfo": "skip"}
    return figure(
        [*traces, unseen | {"showlegend": False}],
        150 + row_height * len(rows),
        **titled(title, legend=len(series) > 1),
        showlegend=len(series) > 1,
        xaxis=axis(across, type="log", range=list(span), tickvals=ticks),
        yaxis=axis("", tickvals=list(range(len(rows))), ticktext=rows, **down),
        yaxis2=axis(
            "",
            tickvals=list(results),
            ticktext=[label(text) for text in results.values()],
            overlaying="y",
            side="right",
            **down,
        ),
        shapes=[
            {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "line": DASHED}
        ],
    )
