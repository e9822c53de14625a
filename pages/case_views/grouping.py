"""The dialog that gives slides to patients."""

from collections.abc import Sequence

import streamlit as st

from erlens.core import jobs
from erlens.core.cases.grouping import assign, group_job, grouping_from, read_grouping
from erlens.core.cases.worklist import Entry, copies_among
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.tables import read_table
from erlens.core.store.slides import add_slide
from erlens.core.workspace import Workspace
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.matches import matches_title, show_matches
from erlens.pages.widgets.notices import offering_undo
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.questions import ask_questions
from erlens.pages.widgets.text import explained, show_notes

_KEY = "grouping"


def is_open() -> bool:
    return bool(st.session_state.get(_KEY))


def close() -> None:
    st.session_state[_KEY] = False


@st.dialog("Group slides into patients", width="medium", on_dismiss="rerun")
def ask(workspace: Workspace, entries: Sequence[Entry]) -> None:
    st.session_state[_KEY] = True
    st.caption("Slides with a TCGA barcode are grouped already.")
    # The files of one slide are one choice, as they cannot belong to two patients.
    paths = {
        " = ".join(sorted(file.name for file in (path, *same))): path
        for path, same in copies_among(entries).items()
    }
    by_hand, by_table = st.tabs(["By hand", "From a table"])
    with by_hand, st.form("by hand", border=False), explained():
        chosen = st.multiselect("Slides", paths, placeholder="Choose or type")
        patient = st.text_input("Patient", placeholder="Leave empty to ungroup", max_chars=100)
        if st.form_submit_button("Group these", type="primary") and chosen:
            patients = {add_slide(workspace, paths[name]).id: patient for name in chosen}
            with offering_undo(workspace):
                assign(workspace, patients)
            st.rerun()
    with by_table, explained():
        _by_table(workspace, entries)


def _by_table(workspace: Workspace, entries: Sequence[Entry]) -> None:
    file = st.file_uploader(
        "CSV or Excel, with columns slide and patient; age, stage, ER and HER2 too"
    )
    if file is None:
        return
    answers = st.session_state.setdefault(f"{_KEY} answers {file.file_id}", {})
    table = read_grouping(read_table(file.name, file.getvalue()), answers)
    ask_questions(table.reader.questions, answers, f"{_KEY} {file.file_id}")
    if unanswered(table.reader.questions):
        return
    plan, matches = grouping_from(table, entries)
    st.markdown(f"**{matches_title(matches)}**")
    if moved := sum(bool(match.remarks) for match in matches):
        show_notes([f"Slides that will leave another patient's case: {moved:,}."])
    show_matches(matches, "grouping")
    if st.button("Group by this table", type="primary"):
        jobs.submit(workspace, _KEY, group_job, grouping=plan.model_dump())
        st.rerun()


def show_outcome(workspace: Workspace) -> None:
    job = job_panel.follow(workspace, _KEY)
    if job is None or job.active or presenting():
        return
    if job.state == "done":
        done, *notes = job.result
        st.success(done)
        if notes:
            with st.expander(f"To check ({len(notes):,})", expanded=len(notes) < 4, type="compact"):
                st.text("\n".join(notes))
    st.button("Dismiss", type="tertiary", on_click=jobs.forget, args=(workspace, _KEY))
