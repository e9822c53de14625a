"""Choices that outlast their options, as a cohort can change under a page that shows it.

Streamlit knows a choice by its label, and refuses a slider's value that is out of range. So the
choice is kept here, under `key`, and each set of options gets a widget of its own. A choice that
is not on offer waits until it is again.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st

Option = TypeVar("Option")


def choose_one(
    label: str,
    options: Sequence[Option],
    title: Callable[[Option], str],
    key: str,
    default: Option | None = None,
    optional: bool = False,
    **style: Any,
) -> Option | None:
    """Unless it is `optional`, the first option stands in for a missing default."""
    if default not in options:
        default = None if optional else next(iter(options), None)
    wanted = st.session_state.get(key, default)
    if wanted is not None:
        st.session_state[key] = wanted
    shown = wanted if wanted in options or optional and wanted is None else default
    widget = _widget(key, [(option, title(option)) for option in options], shown)
    return st.selectbox(label, options, None if optional else 0, title, **widget, **style)


def choose_many(
    label: str,
    options: Sequence[Option],
    title: Callable[[Option], str],
    key: str,
    default: Iterable[Option] = (),
    **style: Any,
) -> list[Option]:
    shown = [one for one in st.session_state.setdefault(key, list(default)) if one in options]
    widget = _widget(key, [(option, title(option)) for option in options], shown)
    return st.multiselect(label, options, format_func=title, **widget, **style)


def choose_pill(
    label: str,
    options: Sequence[str],
    title: Callable[[str], str],
    key: str,
    required: bool = False,
    **style: Any,
) -> str | None:
    default = options[0] if required else None
    wanted = st.session_state.get(key)
    widget = _widget(key, list(options), wanted if wanted in options else default)
    return st.pills(label, options, required=required, format_func=title, **widget, **style)


def choose_range(label: str, least: float, most: float, key: str) -> tuple[float, float] | None:
    """None while it takes in everything. An end that is left at the edge follows the edge."""
    low, high = st.session_state.get(key, (None, None))
    # The scale stretches to a chosen end, which would mean something else if it were moved.
    ends = [least, most, *(end for end in (low, high) if end is not None)]
    whole = (min(ends), max(ends))

    def inner_ends(chosen: tuple[float, float]) -> tuple[float | None, float | None]:
        return chosen[0] if chosen[0] > least else None, chosen[1] if chosen[1] < most else None

    shown = (whole[0] if low is None else low, whole[1] if high is None else high)
    chosen = st.slider(label, *whole, whole, **_widget(key, whole, shown, inner_ends))
    return None if inner_ends(chosen) == (None, None) else chosen


def _widget(
    key: str, offered: object, shown: object, kept: Callable[[Any], object] = lambda value: value
) -> dict[str, Any]:
    """The arguments of a widget that starts at `shown`, and writes its changes to `key`."""
    own = f"{key} {hash(repr(offered))}"
    if own not in st.session_state:
        st.session_state[own] = shown

    def remember() -> None:
        st.session_state[key] = kept(st.session_state[own])

    return {"key": own, "on_change": remember}
