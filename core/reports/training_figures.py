"""Figures of a training run and of its held-out patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.stats import pearsonr

from erlens.core.cohorts.classes import EPI, MES
from erlens.core.cohorts.cohort import About, Cohort
from erlens.core.cohorts.response import RESPONSES
from erlens.core.cohorts.selection import Sample
from erlens.core.reports.confusion import Confusion, confusion_figure, confusion_of
from erlens.core.reports.figures import Trace, axis, figure, note, thinned, titled
from erlens.core.reports.molecular_figures import roc_figure
from erlens.core.reports.palette import GROUP_COLOURS, NEUTRAL
from erlens.core.reports.survival_figures import kaplan_meier_figure, scatter_figure
from erlens.core.reports.wording import with_limits
from erlens.core.survival.comparison import compare_by
from erlens.core.survival.kaplan_meier import Estimate

# Each kind of confusion matrix, and what it counts.
CONFUSIONS = {"confusion": "patient", "slide-confusion": "slide", "tile-confusion": "tile"}
KINDS = ("roc", "scatter", "calibration", "survival", *CONFUSIONS, "response", "slide-response")


@dataclass(frozen=True)
class Tested:
    """A model's scores of patients that it did not learn from."""

    patients: pd.DataFrame
    # None where only the patients' scores were stored.
    slides: pd.DataFrame | None
    target: str
    classes: tuple[str, str]
    synthetic: bool

    def rows(self, unit: str) -> pd.DataFrame:
        """A row for each patient, slide or tile in the population of use."""
        if unit == "patient" or self.slides is None:
            return self.patients[self.patients["in_population"] & (unit == "patient")]
        slides = self.slides[self.slides["in_population"]]
        if unit == "slide":
            return slides
        tiles = slides.loc[slides.index.repeat(slides["tiles"].map(len)), ["patient", "label"]]
        score, probability = (
            np.concatenate([[], *slides[column]]).astype(float)
            for column in ("tiles", "tile_probabilities")
        )
        return tiles.reset_index(drop=True).assign(score=score, probability=probability)


def loss_figure(losses: Sequence[float]) -> go.Figure:
    steps = thinned(len(losses))
    smooth = pd.Series(losses).ewm(span=20).mean().to_numpy()[steps]
    return figure(
        [{"x": steps + 1, "y": smooth, "mode": "lines"}],
        300,
        xaxis=axis("Step"),
        yaxis=axis("Training loss, smoothed"),
    )


def evaluation_figures(tested: Tested, kinds: Sequence[str] = KINDS) -> dict[str, go.Figure]:
    """Those of these kinds that the held-out patients allow."""
    patients, used = tested.patients, tested.rows("patient")
    mark = " (synthetic)" * tested.synthetic

    def roc() -> go.Figure:
        rows = {unit: tested.rows(unit).dropna(subset="label") for unit in CONFUSIONS.values()}
        curves = {
            f"By {unit}": (own["label"], own["score"]) for unit, own in rows.items() if len(own)
        }
        return roc_figure(curves)

    def confusion(unit: str) -> go.Figure | None:
        counted = confusion_of(tested.rows(unit))
        calls = (EPI, MES) if tested.classes == RESPONSES else tested.classes
        return counted and confusion_figure(counted, f"By {unit}{mark}", tested.classes, calls)

    def response(unit: str) -> go.Figure | None:
        rows = tested.rows(unit)
        counted = confusion_of(rows, "resistant") if "resistant" in rows else None
        return counted and response_figure(counted, unit, tested.synthetic)

    makers: dict[str, Callable[[], go.Figure | None]] = {
        "roc": roc,
        "scatter": lambda: predicted_figure(used, tested.target),
        "calibration": lambda: calibration_figure(used.dropna(subset="label")),
        "survival": lambda: survival_by_call_figure(patients),
        **{kind: partial(confusion, unit) for kind, unit in CONFUSIONS.items()},
        "response": partial(response, "patient"),
        "slide-response": partial(response, "slide"),
    }
    charts = {kind: chart for kind in kinds if kind in makers and (chart := makers[kind]())}
    for chart in charts.values():
        if not chart.layout.title.text:
            chart.update_layout(titled(f"Held-out patients{mark}"))
    return charts


def response_figure(counted: Confusion, unit: str, synthetic: bool) -> go.Figure:
    title = f"Endocrine response, by {unit}{' (synthetic)' * synthetic}"
    return confusion_figure(counted, title, RESPONSES, (EPI, MES))


def predicted_figure(patients: pd.DataFrame, target: str) -> go.Figure | None:
    """None where the truth is only a class."""
    rows = patients.dropna(subset="value")
    if rows["value"].nunique() < 4 or rows["score"].nunique() < 2:
        return None
    r = pearsonr(rows["value"], rows["score"])
    words = f"r = {with_limits(Estimate(r.statistic, *r.confidence_interval()))}, n = {len(rows):,}"
    corner = {"xref": "x domain", "yref": "y domain", "xanchor": "left", "yanchor": "bottom"}
    titles = (f"Measured {target}", "Predicted from the slide")
    return scatter_figure(rows["value"], rows["score"], None, titles).update_layout(
        height=400, annotations=[note(words, 0, 1, **corner)]
    )


def calibration_figure(patients: pd.DataFrame) -> go.Figure | None:
    rows = patients.dropna(subset="probability")
    if rows.empty:
        return None
    means = rows.groupby(np.digitize(rows["probability"], [0.2, 0.4, 0.6, 0.8]))[
        ["probability", "label"]
    ].mean()
    traces: list[Trace] = [
        {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": {"color": NEUTRAL, "dash": "dash"}},
        {
            "x": means["probability"],
            "y": means["label"],
            "mode": "lines+markers",
            "line": {"color": GROUP_COLOURS[0]},
        },
    ]
    return figure(
        traces,
        400,
        showlegend=False,
        xaxis=axis("Predicted probability"),
        yaxis=axis("Observed share"),
    )


def survival_by_call_figure(patients: pd.DataFrame) -> go.Figure | None:
    rows = patients[patients["in_population"]].dropna(subset="probability")
    rows = rows.assign(Predicted=np.where(rows["probability"] > 0.5, "High", "Low"))
    cohort = Cohort(About(name="", source=""), rows)
    followed = [e for e in cohort.endpoints if rows[f"{e}_months"].notna().any()]
    if not followed:
        return None
    endpoint = "pfs" if "pfs" in followed else followed[0]
    return kaplan_meier_figure(compare_by(Sample.of(cohort), endpoint, "Predicted"))
