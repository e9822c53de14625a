"""What imported cohorts say of a case's patient."""

from typing import Any

import streamlit as st

from erlens.core.cases.case import Case
from erlens.core.cases.detail_fields import FIELDS
from erlens.core.cases.table_details import cohort_details, fill_details
from erlens.core.workspace import Workspace
from erlens.pages.widgets.presenting import shown
from erlens.pages.widgets.text import guarded, literal


def offer_cohort_details(workspace: Workspace, case: Case) -> None:
    """It asks first, as two hospitals both have a patient 17."""
    for found in cohort_details(workspace, case):
        source = f"The cohort '{found.cohort}' has {shown('Patient', found.patient)} as"
        if differing := found.differing(case.details):
            st.warning(
                literal(f"{source} {_listed(differing)}, unlike this case. Check which is right.")
            )
        elif lacking := found.lacking(case.details):
            with st.container(
                horizontal=True, wrap=False, border=True, vertical_alignment="center"
            ):
                st.markdown(literal(f"{source}: {_listed(lacking)}."), width="stretch")
                fill = guarded(fill_details, workspace, case, found)
                st.button("Fill these in", f"fill from {found.cohort}", on_click=fill)


def _listed(values: dict[str, Any]) -> str:
    return "; ".join(f"{FIELDS[name].title} {FIELDS[name].words(v)}" for name, v in values.items())
