"""A folder's worklist: search it, analyse it, group it and export it."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from erlens.core.cases.worklist import STATE_TITLES, Entry, worklist
from erlens.core.cohorts.csv_files import to_csv
from erlens.core.reports.score_table import score_table
from erlens.core.reports.worklist_findings import WorklistFindings
from erlens.core.slides.formats import find_slides
from erlens.core.store.background import analyse_in_background
from erlens.core.workspace import Workspace
from erlens.pages.case_views import grouping
from erlens.pages.case_views.batch import follow_batch
from erlens.pages.case_views.cards import show_cards
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.remembered import choose_one
from erlens.pages.widgets.text import guarded

PER_PAGE = 18


def show_worklist(workspace: Workspace, folder: Path) -> list[Entry]:
    entries = worklist(workspace, find_slides(folder))
    if not entries:
        st.info("There are no slides directly in this folder. Choose another, or one inside it.")
        return []
    # The whole page is being drawn, which closes any dialog.
    grouping.close()
    with st.container(horizontal=True, vertical_alignment="center"):
        found = _search(entries)
        page = st.pagination(-(-len(found) // PER_PAGE)) if len(found) > PER_PAGE else 1
        due = [str(entry.path) for entry in entries if entry.is_due]
        st.button(
            f"Analyse all ({len(due):,})" if due else "Analyse all",
            type="primary",
            disabled=not due,
            on_click=guarded(analyse_in_background, workspace, due, "batch"),
        )
        if st.button("Group", icon=":material/person:", disabled=presenting()):
            grouping.ask(workspace, entries)
        st.download_button(
            "Scores",
            lambda: to_csv(score_table(entries)),
            "scores.csv",
            "text/csv",
            on_click="ignore",
            icon=":material/download:",
            disabled=presenting(),
        )
    grouping.show_outcome(workspace)
    follow_batch(workspace, entries, grouping.is_open)
    if not found:
        st.info("No slide matches. Clear the search or the filter.")
    show_cards(workspace, found[(page - 1) * PER_PAGE : page * PER_PAGE], entries)
    return entries


def _search(entries: Sequence[Entry]) -> list[Entry]:
    words = ""
    if presenting():
        st.space("stretch")
    else:
        words = st.text_input(
            "Search",
            placeholder=f"Search {len(entries):,} slides",
            label_visibility="collapsed",
            key="search",
            persist_state="session",
        )
    findings = WorklistFindings(entries)
    counts = Counter(label for own in findings.labels.values() for label in own)
    shared: dict[str, Any] = {"label_visibility": "collapsed", "optional": True, "width": 210}
    # The states stay on offer, so that a filter holds while its slides are being analysed.
    offered = [*sorted(counts.keys() - STATE_TITLES.values()), *STATE_TITLES.values()]
    label = choose_one(
        "Show",
        offered,
        lambda each: f"{each} ({counts[each]:,})",
        "status",
        placeholder="Any finding",
        **shared,
    )
    orders = {
        f"{title}, {end} first": (values, sign)
        for title, values in findings.values.items()
        for end, sign in (("highest", -1), ("lowest", 1))
    }
    order = choose_one("Sort by", list(orders), str, "order", placeholder="By patient", **shared)
    wanted = words.casefold().split()
    found = [
        entry
        for entry in entries
        if label in (None, *findings.labels[entry.path])
        and all(word in f"{entry.path.name} {entry.patient}".casefold() for word in wanted)
    ]
    if order:
        values, sign = orders[order]
        found.sort(key=lambda entry: sign * values.get(entry.path, sign * math.inf))
    return found
