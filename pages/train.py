"""Training and validating image models."""

import streamlit as st

from core.workspace import Workspace
from pages.train_views import new_run, presets, results, validation
from pages.widgets.tabs import show_tabs

st.title("Train")
views = {
    "Quick start": presets.show,
    "Your own slides": new_run.show,
    "Runs": results.show,
    "Validate": validation.show,
}
show_tabs("train tab", views, Workspace())
