"""A choice from a list that other tabs and jobs add to."""

from collections.abc import Sequence
from typing import Any

import streamlit as st


def steady_selectbox(label: str, options: Sequence[str], key: str, **style: Any) -> str:
    """Starts at the first option, and stays there when another becomes the first."""
    # Left to itself, an untouched selectbox follows its default, which is a position in the list.
    if st.session_state.get(key) not in options:
        st.session_state[key] = options[0]
    return st.selectbox(label, options, key=key, persist_state="session", **style)
