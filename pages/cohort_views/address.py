"""The page's choices in its address, so that a refresh, Back or a pasted link restores them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.identifiers import value_codes
from erlens.core.cohorts.saved_analyses import Choices
from erlens.core.cohorts.selection import Filter, typed
from erlens.core.cohorts.values import parse_number
from erlens.pages.widgets.cohort_picker import WANTED_FILTERS, Selection

TAB = "cohort tab"
# Each is kept in the session under `Selection.key`.
_TEXTS = (
    *("endpoint", "group", "split", "view", "model", "marker", "beside", "beside_endpoint"),
    *(
        "time",
        "bands",
        "Across",
        "Up",
        "colour",
        "analysis",
        "Score",
        "response",
        "caller",
        "part",
        "Before",
        "After",
    ),
)
_NUMBERS = ("limit", "quantile")
_LISTS = ("variables", "covariates", "add", "strata", "subgroups", "describe", "baseline")
# These start with something chosen, so the address must say when they are empty.
_DEFAULTED = ("covariates", "describe", "baseline")
_RESTORED = "address restored"


def restore() -> None:
    """Not on every run, as a quick second click is sent with the address before last."""
    context = get_script_run_ctx()
    if _RESTORED not in st.session_state or context and context.is_history_navigation:
        st.session_state[_RESTORED] = True
        if "cohort" in st.query_params:
            apply({name: st.query_params.get_all(name) for name in st.query_params})
            st.session_state.pop("importing", None)


def apply(choices: Choices) -> None:
    state, cohort = st.session_state, choices["cohort"][0]
    state.update({"cohort": cohort, WANTED_FILTERS: choices.get("where", [])})
    state[TAB] = choices.get("tab", ["Survival"])[0]
    state.pop(f"last subgroups {cohort}", None)
    for name, key, read in _keys(cohort, choices.get("group", [""])[0]):
        state.pop(key, None)
        if name in choices and (value := read(choices[name])) is not None:
            state[key] = value


def current(selection: Selection) -> Choices:
    state, cohort = st.session_state, selection.cohort
    choices = {"cohort": [cohort.about.name], "tab": [state.get(TAB) or "Survival"]}
    if filters := [text for one in selection.filters for text in _coded(cohort, one).texts()]:
        choices["where"] = filters
    for name, key, _ in _keys(cohort.about.name, state.get(selection.key("group")) or ""):
        if (value := state.get(key)) is not None and (value != [] or name in _DEFAULTED):
            choices[name] = (
                [typed(one) for one in value] or [""] if name in _LISTS else [typed(value)]
            )
    return choices


def show(selection: Selection) -> None:
    choices = current(selection)
    if choices != {name: st.query_params.get_all(name) for name in st.query_params}:
        st.query_params.from_dict(choices)


def _keys(cohort: str, group: str) -> Iterator[tuple[str, str, Callable[[list[str]], Any]]]:
    """Each name in the address, its key in the session, and what reads its values."""
    for name in _TEXTS:
        yield name.lower(), f"{name} {cohort}", lambda given: given[0]
    for name in _LISTS:
        yield name, f"{name} {cohort}", lambda given: list(dict.fromkeys(filter(None, given)))
    for name in _NUMBERS:
        yield name, f"{name} {cohort}", _number
    yield "cut", f"cut {group} {cohort}", _number


def _number(given: list[str]) -> float | None:
    number = parse_number(given[0])
    return None if math.isnan(number) else number


def _coded(cohort: Cohort, chosen: Filter) -> Filter:
    """A value that could name a patient gives way to its code."""
    if chosen.comparison != "=":
        return chosen
    codes = value_codes(cohort, chosen.column, chosen.values)
    return Filter(chosen.column, "=", tuple(codes.get(value, value) for value in chosen.values))
