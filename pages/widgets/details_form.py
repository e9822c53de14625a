"""A case's details, which the browser saves as they are entered."""

import secrets
from dataclasses import asdict

import streamlit as st

from erlens.core.cases.case import Case
from erlens.core.cases.detail_fields import FIELDS
from erlens.core.store.slides import SlideRecord
from erlens.pages.widgets.components import component_parts

_PARTS = component_parts(__file__, "details_form")


def show_details_form(case: Case, record: SlideRecord, with_private: bool) -> None:
    """Not Streamlit's widgets, which are disabled and forget their text when the server is away."""
    fields = {name: field for name, field in FIELDS.items() if with_private or not field.private}
    data = {
        "slide": record.id,
        "slides": [slide.id for slide in case.slides],
        "details": case.details.model_dump(include=set(fields)),
        "fields": [
            asdict(field)
            | {"name": name, "options": list(field.options.items()), "rule": field.rule}
            for name, field in fields.items()
        ],
        # The form hears only of data that has changed, and a save that is undone changes none.
        "run": secrets.token_hex(4),
    }
    form = st.components.v2.component("details_form", **_PARTS, isolate_styles=False)
    form(key=f"details-{record.id}-{with_private}", data=data)
