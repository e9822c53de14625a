"""A patient's risk, and the models behind it."""

import streamlit as st

from core.workspace import Workspace
from pages.risk_views import fitting, patient, validation
from pages.widgets.tabs import show_tabs

st.title("Risk")
views = {"Patient": patient.show, "Fit a model": fitting.show, "Validate a model": validation.show}
show_tabs("risk tab", views, Workspace())
