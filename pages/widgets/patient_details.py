"""What a risk depends on, to try out on the Risk page."""

from typing import Any

import streamlit as st

from erlens.core.cases.detail_fields import FIELDS
from erlens.core.cases.details import Details
from erlens.models.errors import UserError

_USUAL = ("age", "stage", "er", "her2")
_REFINING = ("size", "nodes", "grade", "pr")
_RARER = ("stage_prefix", "sex")


def ask_details(scope: str, start: Details) -> dict[str, Any]:
    """What differs from `start`. Nothing is checked yet."""
    entered = _ask(scope, start, _USUAL)
    st.caption("To refine the estimate:")
    entered |= _ask(scope, start, _REFINING)
    with st.expander("Kind of stage, and sex", bool(start.stage_prefix), type="compact"):
        entered |= _ask(scope, start, _RARER)
    return {name: value for name, value in entered.items() if value != start.known(name)}


def require_allowed(entered: dict[str, Any]) -> None:
    for name, value in entered.items():
        if not FIELDS[name].allows(value):
            raise UserError(FIELDS[name].rule)


def _ask(scope: str, start: Details, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: _ask_one(name, f"{name} {scope}", start.known(name)) for name in names}


def _ask_one(name: str, key: str, start: Any) -> Any:
    field = FIELDS[name]
    st.session_state.setdefault(key, start)
    kept: dict[str, Any] = {"key": key, "persist_state": "session"}
    if field.kind == "number":
        # No limits: Streamlit keeps a value beyond them to itself, and the last risk would stay up.
        step = 1 if field.whole else 1.0
        form = None if field.whole else "%g"
        return st.number_input(
            field.label, value=None, step=step, format=form, placeholder=field.placeholder, **kept
        )
    if field.placeholder:
        return st.selectbox(
            field.label, field.options, None, field.words, placeholder=field.placeholder, **kept
        )
    return st.segmented_control(field.label, field.options, format_func=field.words, **kept)
