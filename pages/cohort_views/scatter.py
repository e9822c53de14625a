"""Two numbers against each other."""

import streamlit as st

from erlens.core.cohorts.characteristics import correlate
from erlens.core.cohorts.selection import groups_of
from erlens.core.reports.survival_figures import scatter_figure
from erlens.core.reports.wording import correlation_sentence
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import show_figure, show_left_out
from erlens.pages.widgets.remembered import choose_one
from erlens.pages.widgets.text import literal


def show(selection: Selection) -> None:
    cohort = selection.cohort
    if len(cohort.numbers) < 2:
        st.info("A scatter plot needs two numeric columns, and this cohort has fewer.")
        return
    with st.container(horizontal=True):
        x, y = (
            choose_one(name, cohort.numbers, cohort.title, selection.key(name), default)
            for name, default in zip(("Across", "Up"), cohort.numbers, strict=False)
        )
        colour = choose_one(
            "Colour by",
            cohort.variables,
            cohort.title,
            selection.key("colour"),
            optional=True,
            placeholder="Nothing",
        )
    assert x and y
    show_scatter(selection, x, y, colour)


def show_scatter(selection: Selection, x: str, y: str, colour: str | None) -> None:
    sample = selection.sample().having(x, y, *([colour] if colour else []))
    rows, title = sample.rows, selection.cohort.title
    st.write(literal(correlation_sentence(correlate(rows[x], rows[y]))))
    groups = groups_of(rows[colour]) if colour else None
    show_figure(scatter_figure(rows[x], rows[y], groups, (title(x), title(y))), "scatter")
    show_left_out(sample, "scatter")
