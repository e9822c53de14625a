"""A case's details, which the browser saves as they are entered."""

import secrets

import streamlit as st

from erlens.core.cases.case import Case
from erlens.core.cases.details import MAX_NOTES
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE, STAGE_NAMES
from erlens.core.store.slides import SlideRecord
from erlens.core.survival.risk import AGES
from erlens.pages.widgets.components import component_parts

_PARTS = component_parts(__file__, "details_form")
_RECEPTOR = [(status, status.title()) for status in (POSITIVE, NEGATIVE)]
_OPTIONS = {"stage": list(STAGE_NAMES.items()), "er": _RECEPTOR, "her2": _RECEPTOR}


def show_details_form(case: Case, record: SlideRecord, with_notes: bool) -> None:
    """Not Streamlit's widgets, which are disabled and forget their text when the server is away."""
    fields = {"age", *_OPTIONS} | ({"notes"} if with_notes else set())
    age = case.details.age or AGES[0]
    data = {
        "slide": record.id,
        "slides": [slide.id for slide in case.slides],
        "details": case.details.model_dump(include=fields),
        "options": _OPTIONS,
        "ages": (min(AGES[0], age), max(AGES[1], age)),
        "longestNotes": MAX_NOTES,
        # The form hears only of data that has changed, and a save that is undone changes none.
        "run": secrets.token_hex(4),
    }
    form = st.components.v2.component("details_form", **_PARTS, isolate_styles=False)
    form(key=f"details-{record.id}-{with_notes}", data=data)
