"""The patient's age, stage and receptors, to try out on the Risk page."""

from functools import partial
from typing import Any

import streamlit as st

from erlens.core.cases.details import Details
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE, STAGE_NAMES
from erlens.core.survival.risk import AGES


def ask_details(scope: str, start: Details) -> Details:
    def kept(field: str) -> dict[str, Any]:
        key = f"{field} {scope}"
        st.session_state.setdefault(key, getattr(start, field))
        return {"key": key, "persist_state": "session"}

    ages = (min(AGES[0], start.age or AGES[0]), max(AGES[1], start.age or 0))
    age = st.number_input("Age at diagnosis", *ages, None, placeholder="Years", **kept("age"))
    stage = st.segmented_control(
        "Pathological stage", STAGE_NAMES, format_func=STAGE_NAMES.__getitem__, **kept("stage")
    )
    receptor = partial(st.segmented_control, options=[POSITIVE, NEGATIVE], format_func=str.title)
    er, her2 = receptor("ER", **kept("er")), receptor("HER2", **kept("her2"))
    return start.model_copy(update={"age": age, "stage": stage, "er": er, "her2": her2})
