"""A file's questions, each with its options to click."""

from collections.abc import Iterable

import streamlit as st

from erlens.core.cohorts.questions import Question
from erlens.pages.widgets.text import literal


def ask_questions(questions: Iterable[Question], answers: dict[str, list[str]], scope: str) -> None:
    """Clicks are written to `answers`. `scope` tells these files' widgets from other files'."""

    def remember(question: Question, key: str) -> None:
        given = st.session_state[key] or []
        answers[question.key] = [given] if isinstance(given, str) else given

    for question in questions:
        key = f"answer {scope} {question.key} {question.options}"
        icon = ":green[:material/check:]" if question.answer else ":orange[:material/help:]"
        st.container(border=True).pills(
            f"{icon} **{literal(question.text)}**",
            question.options,
            selection_mode="multi" if question.several else "single",  # type: ignore[call-overload]
            default=question.answer if question.several else next(iter(question.answer), None),
            format_func=literal,
            key=key,
            on_change=remember,
            args=(question, key),
            persist_state="session",
        )
