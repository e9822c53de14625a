"""A download that is clicked straight after an edit waits until the page has caught up."""

from pathlib import Path

import streamlit as st

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


def hold_downloads() -> None:
    """Once on a page. Without it, the file is that of the run before the edit."""
    st.components.v2.component("held_downloads", js=_SCRIPT)(key="held-downloads", width="content")
