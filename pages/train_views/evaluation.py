"""What a test of a model found: a run's held-out patients, or a validation's."""

import base64
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from erlens.core.cohorts.response import Calls
from erlens.core.reports.training_figures import CONFUSIONS, Tested, evaluation_figures
from erlens.core.training.outcome import Evaluation
from erlens.pages.widgets.downloads import csv_button, show_figure, show_table
from erlens.pages.widgets.model_card import show_measurements
from erlens.pages.widgets.open_slide import offer_slide
from erlens.pages.widgets.remembered import choose_pill
from erlens.pages.widgets.response import show_response
from erlens.pages.widgets.text import literal

_FIGURES = {
    "Scores against the truth": ["roc", "scatter"],
    "Calibration and survival": ["calibration", "survival"],
    "Confusion matrices": list(CONFUSIONS),
}


def show_evaluation(evaluation: Evaluation, tested: Tested | None, name: str) -> None:
    if evaluation.auc is not None:
        st.metric("Held-out AUC", f"{evaluation.auc:.2f}")
    for note in evaluation.notes:
        st.write(literal(note))
    if tested:
        _show_views(evaluation, tested, name)
    with st.expander("Every measurement"):
        show_measurements(evaluation.measurements)
        if evaluation.confusion:
            counts = pd.DataFrame([evaluation.confusion.model_dump(exclude={"shares"})])
            counts.columns = [
                c.upper() if len(c) == 3 else c.replace("_", " ").capitalize() for c in counts
            ]
            show_table(counts.round(2).fillna(""), f"confusion-{name}")
        if evaluation.by_site:
            show_table(pd.DataFrame(evaluation.by_site).fillna(""), f"sites-{name}")
        if tested:
            csv_button("Each patient's held-out score", tested.patients, f"scores-{name}")


@st.fragment
def _show_views(evaluation: Evaluation, tested: Tested, name: str) -> None:
    """One at a time, and as a fragment, as each chart takes the browser a moment."""
    views: dict[str, Callable[[], None]] = {}
    if evaluation.auc is not None:
        views = {
            title: partial(_show_figures, tested, kinds, name) for title, kinds in _FIGURES.items()
        }
    if (slides := tested.slides) is not None and slides["map"].any():
        views["Held-out slides"] = partial(_show_examples, slides[slides["map"] != ""], name)
    if slides is not None and evaluation.response:
        calls = Calls(tested.rows("slide"), tested.rows("patient"))
        views["Endocrine response"] = partial(show_response, calls, name, tested.synthetic)
    if views:
        shown = choose_pill(
            "Show", list(views), str, f"view {name}", True, label_visibility="collapsed"
        )
        views[shown or next(iter(views))]()


def _show_figures(tested: Tested, kinds: list[str], name: str) -> None:
    charts, grid = evaluation_figures(tested, kinds), st.grid(len(kinds))
    if not charts:
        st.info("This model makes no calls, so there is nothing to draw here.")
    for kind, chart in charts.items():
        with grid.container():
            show_figure(chart, f"{kind}-{name}")


def _show_examples(slides: pd.DataFrame, name: str) -> None:
    grid = st.grid(2)
    for at, slide in enumerate(slides.sort_values("example").to_dict("records")):
        with grid.container(gap="xsmall"):
            st.write(literal(f"{slide['example']}: score {slide['score']:.2f}"))
            st.image(base64.b64decode(slide["map"]))
            offer_slide(Path(slide["path"] or slide["slide"]), bool(slide["path"]), f"{name} {at}")
    st.caption(
        "Each class's median slide and its worst, by a model that never saw the patient. Only the "
        "tiles that were read are painted, from blue for low scores to orange or yellow for high."
    )
