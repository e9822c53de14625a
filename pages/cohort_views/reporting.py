"""One analysis on the page: on one cohort or two, with its figures and its download."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import streamlit as st

from erlens.core.cohorts.library import cohort_names
from erlens.core.cohorts.selection import Sample
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.reports.bundle import bundle
from erlens.core.reports.survival_reports import Style, SurvivalReport
from erlens.core.survival.requests import Request
from erlens.core.survival.risk_validation import RELAPSE_ENDPOINTS
from erlens.core.survival.variables import filtered_by
from erlens.pages.widgets.cohort_picker import Selection, shown_cohort
from erlens.pages.widgets.downloads import (
    chosen_labels,
    chosen_width,
    download_button,
    show_figure,
    show_left_out,
    show_table,
)
from erlens.pages.widgets.remembered import choose_one
from erlens.pages.widgets.text import explained, literal

Asked = TypeVar("Asked", bound=Request)


class Presenter:
    """Draws a report's parts, and offers a download of all of them in the same style."""

    def __init__(self, selection: Selection, report: SurvivalReport, suffix: str = "") -> None:
        self.report, self.suffix = report, suffix
        self.style = Style(
            years=st.session_state.get(selection.key("time")) == "years",
            bands=st.session_state.get(selection.key("bands")) != "off",
            width=chosen_width(),
        )
        self.figures, self.tables = report.figures(self.style), report.tables(self.style)
        for name, figure in self.figures.items():
            labels = {**self.style.labels, **chosen_labels(figure, name + suffix)}
            self.style = self.style.model_copy(update={"labels": labels})

    def figure(self, name: str) -> None:
        show_figure(self.figures[name], name + self.suffix)

    def table(self, name: str) -> None:
        show_table(self.tables[name], name + self.suffix)

    def finish(self) -> None:
        name = self.report.request.method.replace("_", "-") + self.suffix
        show_left_out(self.report.analysed, name)
        with st.container(horizontal=True, vertical_alignment="center"):
            content = partial(bundle, self.report, self.style)
            download_button(
                "Download the analysis", content, f"{name}.zip", "application/zip", "secondary"
            )
            st.caption("Figures, tables, who was left out, methods, and Python that repeats it.")


def on_each_cohort(
    selection: Selection, request: Asked, show: Callable[[Sample, Asked, str], None]
) -> None:
    """`show` also takes a suffix that tells its widgets from the other cohort's."""
    workspace, name = selection.workspace, st.session_state.get(selection.key("beside"))
    if name not in cohort_names(workspace):
        show(selection.sample(), request, "")
        return
    other = shown_cohort(workspace, name)
    alike = [request.endpoint, *RELAPSE_ENDPOINTS * (request.endpoint in RELAPSE_ENDPOINTS)]
    endpoint = choose_one(
        literal(f"Endpoint in {name}"),
        other.endpoints,
        ENDPOINTS.__getitem__,
        selection.key("beside_endpoint"),
        next((one for one in alike if one in other.endpoints), None),
        width=260,
    )
    left, right = st.columns(2, gap="medium")
    with left, explained():
        show(selection.sample(), request, "")
    with right, explained():
        texts = [text for chosen in selection.filters for text in chosen.texts()]
        sample = filtered_by(workspace, Sample.of(other), texts)
        show(
            sample, request.model_copy(update={"endpoint": endpoint or request.endpoint}), "-beside"
        )
