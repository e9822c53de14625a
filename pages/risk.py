"""A patient's risk, and the models behind it."""

import streamlit as st

from erlens.core.workspace import Workspace
from erlens.pages.risk_views import fitting, patient, validation
from erlens.pages.widgets.tabs import show_tabs

st.title("Risk")
views = {"Patient": patient.show, "Fit a model": fitting.show, "Validate a model": validation.show}
show_tabs("risk tab", views, Workspace())
