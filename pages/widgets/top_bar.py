"""The top right of every page: unsaved edits, Sign out and Present. It starts static/page.js."""

import streamlit as st

from erlens.core import access
from erlens.pages.widgets.components import component_parts
from erlens.pages.widgets.presenting import presenting, set_presenting
from erlens.pages.widgets.text import guarded

_PARTS = component_parts(__file__, "top_bar")


def show_top_bar() -> None:
    if "present" in st.query_params:
        set_presenting(True)
        del st.query_params["present"]
    on = presenting()
    with st.container(key="top-bar", horizontal=True, vertical_alignment="center", width="content"):
        bar = st.components.v2.component("top_bar", **_PARTS, isolate_styles=False)
        data = {"presenting": on, "signedIn": bool(access.password())}
        state = bar(key="scripts", data=data, width="content", on_run_change=lambda: None)
        # Tells static/rerun.js that this run has all that was entered before it asked.
        st.html(f'<span class="erl-run" data-run="{int(state.get("run") or 0)}"></span>')
        # A key for each position, so that a tab which is behind cannot switch it off unasked.
        st.toggle(
            "Present",
            on,
            key=f"presenting {on}",
            help="Hides names, identifiers, paths and notes, in every tab of this browser.",
            on_change=guarded(set_presenting, not on),
        )
