"""The last step of an import: the cohort's name, and the question before one is replaced."""

from collections.abc import Callable

import streamlit as st

from erlens.core.cohorts.cohort import Cohort, cohort_revision
from erlens.core.cohorts.replacing import plan_replacement, store_cohort
from erlens.core.workspace import Workspace
from erlens.pages.widgets.text import explained, literal


def offer_import(
    workspace: Workspace, cohort: Cohort, scope: str, then: Callable[[str], None] | None
) -> None:
    """A form, as only a form sends what has been typed together with the click.

    `then` is given the name once the cohort is stored.
    """
    # A plain dictionary, as a second click stops a run at its next use of the session's state.
    state = st.session_state.setdefault(f"state {scope}", {})
    with st.form(f"store {scope}", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name", cohort.about.name, width=300, key=f"name {scope}").strip()
            clicked = st.form_submit_button("Import", type="primary", key=f"import {scope}")
        named = Cohort(cohort.about.model_copy(update={"name": name}), cohort.patients)
        with explained(), workspace.lock():
            revision = cohort_revision(workspace, name)
            # Only the button that was shown for this name, and this state of its cohort, has it.
            key = f"replace {scope} {name} {revision}"
            agreed = bool(st.session_state.get(key))
            clicked |= bool(st.session_state.get(state.get("asked", key)))
            if "stored" not in state and (agreed or clicked and not revision):
                store_cohort(workspace, named, agreed)
                state["stored"] = name
                if then:
                    then(name)
            if "stored" in state:
                st.session_state.update(importing=False, cohort=state["stored"])
                st.rerun()
            if revision:
                state["asked"] = key
                _ask(workspace, named, key)


def _ask(workspace: Workspace, cohort: Cohort, key: str) -> None:
    name = literal(cohort.about.name)
    notes = "".join(f"\n- {literal(note)}" for note in plan_replacement(workspace, cohort).notes)
    st.warning(
        f"There is already a cohort **{name}**. Type another name, or replace it. The History "
        f"page can undo that.\n{notes}"
    )
    st.form_submit_button(f"Replace {name}", key=key)
