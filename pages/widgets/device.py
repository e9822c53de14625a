"""Says why the GPU is idle."""

import streamlit as st

from erlens.core.store.background import workers_device
from erlens.core.workspace import Workspace
from erlens.pages.widgets.text import explained, literal


def show_unused_gpu(workspace: Workspace) -> None:
    with explained():
        if reason := workers_device(workspace).unused_gpu:
            st.info(literal(reason), icon=":material/memory:")
