"""Figures of one patient's risk, and of a risk model's calibration."""

import numpy as np
import plotly.graph_objects as go

from erlens.core.reports.figures import Trace, axis, band, error_bars, figure
from erlens.core.reports.palette import GROUP_COLOURS, NEUTRAL
from erlens.core.reports.risk_statement import INPUT_TITLES
from erlens.core.reports.wording import years
from erlens.core.survival.risk import Prediction, Risk
from erlens.core.survival.risk_model import EVENTS, RiskModel, Validation

_OTHER_DEATHS, AFFECTED = GROUP_COLOURS[:2]
_UNAFFECTED = "#b9c4ce"


def icon_array_svg(affected: int, others: int) -> str:
    """A hundred people: those who have the event, then those who first die of something else."""
    colours = [AFFECTED] * affected + [_OTHER_DEATHS] * others + [_UNAFFECTED] * 100
    people = "".join(
        f'<g transform="translate({index % 20 * 22} {index // 20 * 34})" fill="{colour}">'
        '<circle cx="10" cy="6" r="5"/><path d="M2 29v-9a8 8 0 0 1 16 0v9z"/></g>'
        for index, colour in enumerate(colours[:100])
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 438 166">{people}</svg>'


def effects_figure(risk: Risk, month: int) -> go.Figure:
    names = [INPUT_TITLES[name] for name in risk.effects]
    points = np.array([100 * own[month] for own in risk.effects.values()]).round(1) + 0.0
    reach = 1.4 * max(np.abs(points).max(), 3)
    bars: Trace = {
        "type": "bar",
        "orientation": "h",
        "x": points,
        "y": [name[0].upper() + name[1:] for name in names],
        "text": [f"{point:+.1f}" if point else "no change" for point in points],
        "textposition": "outside",
        "hoverinfo": "skip",
        "marker": {"color": np.where(points > 0, AFFECTED, _OTHER_DEATHS)},
    }
    title = "Percentage points, against an average value"
    return figure(
        [bars],
        45 + 22 * len(names),
        xaxis=axis(title, range=[-reach, reach], zeroline=True, showticklabels=False),
        yaxis={"autorange": "reversed", "automargin": True},
        margin={"t": 0, "r": 20, "b": 10, "l": 10},
    )


def patient_figure(model: RiskModel, prediction: Prediction) -> go.Figure:
    risk, low, high = prediction.curve
    x = np.arange(len(risk)) / 12
    hover = {"mode": "lines", "hovertemplate": "%{y:.1%} by %{x:.1f} years"}
    traces: list[Trace] = [
        *band(x, low, high, AFFECTED, "patient"),
        hover
        | {
            "x": x,
            "y": risk,
            "name": "This patient",
            "legendgroup": "patient",
            "line": {"color": AFFECTED, "width": 3, "shape": "hv"},
        },
        hover
        | {
            "x": x,
            "y": 1 - np.array(model.cohort_survival[: len(x)]),
            "name": "Synthetic cohort" if model.synthetic else "Whole cohort",
            "line": {"color": NEUTRAL, "dash": "dot", "shape": "hv"},
        },
    ]
    if prediction.other_deaths is not None:
        line = {"color": _OTHER_DEATHS, "shape": "hv"}
        other = {"x": x, "y": prediction.other_deaths, "name": "Other deaths", "line": line}
        traces.append(hover | other)
    risks = axis(EVENTS[model.endpoint].capitalize(), tickformat=".0%", rangemode="tozero")
    return figure(traces, 260, xaxis=axis("Years from diagnosis"), yaxis=risks)


def calibration_figure(validation: Validation) -> go.Figure:
    predicted = np.array([group.predicted for group in validation.calibration])
    observed, low, high = np.array([group.observed for group in validation.calibration], float).T
    top = 1.1 * np.nanmax([predicted, observed, high])
    traces: list[Trace] = [
        {
            "x": [0, top],
            "y": [0, top],
            "name": "Perfect",
            "mode": "lines",
            "line": {"color": NEUTRAL, "dash": "dash"},
        },
        {
            "x": predicted,
            "y": observed,
            "name": "Patients, grouped by predicted risk",
            "mode": "markers",
            "marker": {"color": GROUP_COLOURS[0], "size": 10},
            "error_y": error_bars(observed, low, high),
        },
    ]
    shared = {"range": [0, top], "tickformat": ".0%"}
    when = f"risk at {years(validation.horizon or 0)}"
    return figure(
        traces,
        440,
        xaxis=axis(f"Predicted {when}", **shared),
        yaxis=axis(f"Observed {when}", **shared),
    )
