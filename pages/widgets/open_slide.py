"""The slide that the user has open, which the Slide and Risk pages share."""

import streamlit as st

from core.analysis.records import SlideRecord, find_record
from core.workspace import Workspace


def show_slide(record: SlideRecord) -> None:
    st.switch_page("pages/slide.py", query_params={"slide": record.id})


def current_record(workspace: Workspace) -> SlideRecord | None:
    """Kept in the address as well as the session, so that a refresh finds it again."""
    record = find_record(
        workspace, st.query_params.get("slide") or st.session_state.get("slide", "")
    )
    if record:
        st.session_state["slide"] = record.id
        if "slide" not in st.query_params:
            st.query_params["slide"] = record.id
    return record
