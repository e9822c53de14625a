"""What a test of a model found: a run's held-out patients, or a validation's."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from erlens.core.cohorts.response import Calls
from erlens.core.reports.training_figures import CONFUSIONS, Tested, evaluation_figures
from erlens.core.training.outcome import Evaluation
from erlens.pages.widgets.downloads import csv_button, show_figure, show_table
from erlens.pages.widgets.model_card import show_measurements
from erlens.pages.widgets.open_slide import offer_slide
from erlens.pages.widgets.response import show_response
from erlens.pages.widgets.text import literal


def show_evaluation(evaluation: Evaluation, tested: Tested | None, name: str) -> None:
    if evaluation.auc is not None:
        st.metric("Held-out AUC", f"{evaluation.auc:.2f}")
    for note in evaluation.notes:
        st.write(literal(note))
    if tested and evaluation.auc is not None:
        _show_figures(tested, ["roc", "scatter", "calibration", "survival"], 2, name)
        if (part := _folded("Confusion matrices", name)).open:
            with part:
                _show_figures(tested, list(CONFUSIONS), 3, name)
    slides = tested.slides if tested else None
    if (
        slides is not None
        and slides["map"].any()
        and (part := _folded("Held-out slides", name)).open
    ):
        with part:
            _show_examples(slides[slides["map"] != ""], name)
    title = "The call against endocrine response"
    if (
        tested
        and slides is not None
        and evaluation.response
        and (part := _folded(title, name)).open
    ):
        with part:
            used = (rows[rows["in_population"]] for rows in (slides, tested.patients))
            show_response(Calls(*used), name, tested.synthetic)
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


def _folded(title: str, name: str) -> Any:
    """Its content is worked out only while it is open."""
    return st.expander(title, key=f"{title} {name}", on_change="rerun")


def _show_figures(tested: Tested, kinds: list[str], across: int, name: str) -> None:
    grid = st.grid(across)
    for kind, chart in evaluation_figures(tested, kinds).items():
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
