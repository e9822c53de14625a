"""What was changed, with Undo, and the bin."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from erlens.core.access import may_read
from erlens.core.bin import WARNING, Contents, bin_contents, empty_bin
from erlens.core.damage import files_set_aside
from erlens.core.history import Change
from erlens.core.store.slides import all_records, is_missing
from erlens.core.undo import open_to_undo
from erlens.core.workspace import Workspace
from erlens.pages.case_views.removing import offer_removal
from erlens.pages.widgets.notices import take_back
from erlens.pages.widgets.presenting import hidden
from erlens.pages.widgets.text import explained, literal

PER_PAGE = 12


def page_of(items: Sequence, key: str) -> Sequence:
    many = len(items) > PER_PAGE
    page = st.pagination(-(-len(items) // PER_PAGE), key=f"page of {key}") if many else 1
    return items[(page - 1) * PER_PAGE : page * PER_PAGE]


def show_change(change: Change, place: str, button: str | None) -> None:
    if not all(may_read(Path(file)) for file in change.slides):
        st.caption("A change to a slide outside the folders that this server may read.")
        return
    key = f"{place}-{change.number}"
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", key=key):
        st.markdown(
            f"**{literal(change.subject)}**  \n"
            f":gray[:small[{literal(change.title)} · {literal(f'{change.time:%d %b %Y, %H:%M}')}]]",
            width="stretch",
        )
        if button:
            st.button(button, f"undo {key}", on_click=take_back, args=(change,))


def show_changes() -> None:
    changes = workspace.history.changes()
    if not changes:
        st.info("Details, notes, regions, groupings and cohorts are listed here as they change.")
    possible = {change.number for change in open_to_undo(changes)}
    for change in page_of(changes, "changes"):
        label = "Redo" if change.reverses else "Undo"
        show_change(change, "change", label if change.number in possible else None)


def show_bin() -> None:
    contents = bin_contents(workspace)
    if not any(contents):
        st.info("The bin is empty. Removed slides, boards, cohorts, models and runs wait here.")
    for change in page_of(contents.removals, "bin"):
        show_change(change, "bin", "Restore")
    for line in contents.others:
        st.caption(line)
    for file in files_set_aside(workspace.root)[:PER_PAGE]:
        st.caption(literal(f"{file.note} It is in {file.folder}."))
    anything = any(contents) or workspace.history.changes(most=1)
    if st.button("Empty the bin", icon=":material/delete_forever:", disabled=not anything):
        confirm_emptying(contents)


@st.dialog("Empty the bin?", on_dismiss="rerun")
def confirm_emptying(contents: Contents) -> None:
    st.write(WARNING)
    with st.container(horizontal=True):
        agreed = st.button("Delete for good", type="primary")
        if st.button("Keep it"):
            st.rerun()
    if agreed:
        with explained(), st.spinner("Deleting"):
            empty_bin(workspace, contents)
            st.rerun()


def show_missing() -> None:
    missing = [r for r in all_records(workspace) if may_read(Path(r.path)) and is_missing(r)]
    if missing:
        st.subheader("Slides whose file is gone", anchor=False)
        st.caption("Open one from where it is now, and its work is found again.")
    for record in page_of(missing, "missing"):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.markdown(f"**{literal(record.name)}**", width="stretch")
            offer_removal(workspace, record)


workspace = Workspace()
if not hidden("The history is"):
    left, right = st.columns(2, gap="large")
    with left.container(gap="xsmall"):
        st.subheader("History", anchor=False)
        show_changes()
    with right.container(gap="xsmall"):
        st.subheader("Bin", anchor=False)
        show_bin()
        show_missing()
