"""Which slide goes to which patient, and why."""

from collections.abc import Sequence

import streamlit as st

from erlens.core.cohorts.slide_matching import Match, match_table
from erlens.pages.widgets.downloads import csv_button


def matches_title(matches: Sequence[Match]) -> str:
    patients = [match.patient for match in matches if match.patient]
    count, left = len(set(patients)), len(matches) - len(patients)
    title = f"{len(patients):,} of {len(matches):,} slides matched"
    title += f", to {count:,} patient{'s' * (count != 1)}"
    return title + f". :orange[{left:,} not matched]" * bool(left)


def show_matches(matches: Sequence[Match], name: str) -> None:
    table = match_table(matches)
    titles = {"slide": "Slide", "patient": "Patient", "why": "Why"}
    shown = table.replace({"patient": {"": "(none)"}})
    with st.container(gap=None):
        st.dataframe(
            shown, height="auto" if len(table) < 8 else 280, hide_index=True, column_config=titles
        )
        csv_button("Matches as CSV", table, name)


def offer_matches(matches: Sequence[Match], name: str) -> None:
    """The count, with the list one click away."""
    if matches:
        with st.expander(matches_title(matches), icon=":material/link:"):
            show_matches(matches, name)
