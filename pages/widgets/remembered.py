"""Choices that outlast their options, as a cohort can change under a page that shows it.

Streamlit knows a choice by its label. So the choice is kept here, under `key`, and each set of
options gets a widget of its own. A choice that is not on offer waits until it is again.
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
    scope: str = "",
    **style: Any,
) -> str | None:
    """`scope` tells apart two widgets of one choice."""
    default = options[0] if required else None
    wanted = st.session_state.get(key)
    widget = _widget(key, [scope, *options], wanted if wanted in options else default)
    return st.pills(label, options, required=required, format_func=title, **widget, **style)


def choose_number(
    label: str,
    key: str,
    default: float | None = None,
    within: tuple[float, float] | None = None,
    step: float = 1,
    **style: Any,
) -> float | None:
    """Only one without a default can be left empty."""
    wanted = st.session_state.get(key)
    low, high = map(float, within) if within else (None, None)
    if wanted is None or within and not within[0] <= wanted <= within[1]:
        wanted = default
    st.session_state[key] = wanted
    widget = _widget(key, within, wanted)
    empty: dict[str, Any] = {"value": None} if default is None else {}
    return st.number_input(
        label, low, high, step=float(step), format="%g", **empty, **widget, **style
    )


def choose_text(label: str, key: str, default: str, **style: Any) -> str:
    return st.text_input(label, **_widget(key, None, st.session_state.get(key, default)), **style)


def _widget(key: str, offered: object, shown: object) -> dict[str, Any]:
    """The arguments of a widget that stands at `shown`, and writes its changes to `key`."""
    own = f"widget {key} {hash(repr(offered))}"
    # They differ when the address has changed the choice.
    if own not in st.session_state or st.session_state[own] != shown:
        st.session_state[own] = shown

    def remember() -> None:
        st.session_state[key] = st.session_state[own]

    return {"key": own, "on_change": remember}
