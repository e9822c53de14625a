"""The controls that divide a cohort into groups."""

import streamlit as st

from erlens.core.cohorts.selection import Split, is_continuous
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.remembered import choose_one

_SPLITS = {
    "median": "At the median",
    "tertiles": "Into tertiles",
    "quantile": "At a quantile",
    "value": "At a value",
}


def pick_grouping(selection: Selection, disabled: bool = False) -> tuple[str | None, Split | None]:
    cohort = selection.cohort
    column = choose_one(
        "Group by",
        cohort.variables,
        cohort.title,
        selection.key("group"),
        disabled=disabled,
        width=260,
    )
    if disabled or column is None or not is_continuous(cohort.patients[column]):
        return column, None
    method = st.selectbox(
        "Split",
        _SPLITS,
        format_func=_SPLITS.__getitem__,
        key="split",
        persist_state="session",
        width=170,
    )
    at = 0.5
    if method == "quantile":
        at = st.number_input(
            "Quantile", 0.01, 0.99, 0.5, 0.05, key="quantile", persist_state="session", width=150
        )
    elif method == "value":
        middle = float(cohort.patients[column].median())
        at = st.number_input(
            "Low is up to",
            value=middle,
            format="%g",
            key=selection.key(f"cut {column}"),
            persist_state="session",
            width=150,
        )
    return column, Split(method, at)  # type: ignore[arg-type]
