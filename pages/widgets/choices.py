"""A choice from a list that other tabs and jobs add to."""

from collections.abc import Sequence
from typing import Any

import streamlit as st


def steady_selectbox(label: str, options: Sequence[str], key: str, **style: Any) -> str:
    """Starts at the first option, and stays there when another becomes the first."""
    # Left to itself, an untouched selectbox follows its default, which is a position in the list.
    chosen = st.session_state.get(key)
    if chosen not in options or f"{key} options" not in st.session_state:
        st.session_state[key] = chosen if chosen in options else options[0]
    elif st.session_state[f"{key} options"] != options:
        st.session_state[key] = chosen
    st.session_state[f"{key} options"] = options
    return st.selectbox(label, options, key=key, persist_state="session", **style)
