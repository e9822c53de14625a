"""Where the labels come from: a stored cohort, or a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.joining import questions_of
from erlens.core.cohorts.library import cohort_names, open_cohort
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.slide_names import slide_columns
from erlens.core.training.dataset import Dataset, load_dataset
from erlens.core.training.label_tables import labels_cohort, read_labels
from erlens.core.training.repeated_patients import ask_about_rows, require_patients
from erlens.core.workspace import Workspace
from erlens.pages.widgets.choices import steady_selectbox
from erlens.pages.widgets.questions import ask_questions
from erlens.pages.widgets.text import guarded, literal

_COHORT, _TABLE = "A cohort", "A table"


@dataclass(frozen=True)
class Labels:
    cohort: Cohort
    # For the keys of widgets whose choices belong to these labels.
    scope: str
    # The name of a cohort, or the path of a table.
    stored: str | None
    table: str | None
    # The session's own, which clicks change.
    answers: dict[str, list[str]]

    @property
    def arguments(self) -> dict[str, Any]:
        """How training and validation are told of them."""
        return {"cohort": self.stored, "labels": self.table, "answers": dict(self.answers)}

    @property
    def columns(self) -> list[str]:
        slides = slide_columns(self.cohort.patients)
        return [column for column in self.cohort.variables if column not in slides]


def ask_labels(workspace: Workspace, form: str) -> Labels | None:
    """None while a table, or an answer about it, is awaited."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        source = st.segmented_control(
            "Labels from",
            [_COHORT, _TABLE],
            default=_COHORT,
            required=True,
            key=f"{form} labels",
            persist_state="session",
        )
        if source == _COHORT:
            name = steady_selectbox(
                "Cohort with the labels", cohort_names(workspace), f"{form} cohort"
            )
            answers = st.session_state.setdefault(f"{form} answers {name}", {})
            return Labels(open_cohort(workspace, name), name, name, None, answers)
        path = _ask_table(workspace, form)
    return _read_table(path, form) if path else None


def settled_dataset(
    workspace: Workspace, labels: Labels, inputs: str | None, targets: Sequence[str], form: str
) -> Dataset | None:
    """None while it is asked whether the rows are patients."""
    data = load_dataset(workspace, inputs, labels.table, labels.stored, labels.answers)
    questions = ask_about_rows(data, map(data.target, targets), labels.answers)
    ask_questions(questions, labels.answers, f"{form} {labels.scope}")
    if unanswered(questions):
        return None
    require_patients(questions)
    return data


def _ask_table(workspace: Workspace, form: str) -> Path | None:
    """An uploader forgets its file when its tab closes, so the workspace keeps a copy."""
    kept, uploader = f"{form} table", f"{form} upload"

    def keep() -> None:
        if file := st.session_state.get(uploader):
            st.session_state[kept] = workspace.keep_upload(file.name, file.getvalue())

    if path := st.session_state.get(kept):
        st.button(
            literal(path.name),
            icon=":material/close:",
            icon_position="right",
            help="Choose another table",
            on_click=st.session_state.pop,
            args=(kept, None),
        )
    else:
        st.file_uploader(
            "CSV, text or Excel, with a row for each patient or slide",
            key=uploader,
            on_change=guarded(keep),
        )
    return path


def _read_table(path: Path, form: str) -> Labels | None:
    # An upload's folder is named after its content.
    scope = f"{path.parent.name} {path.name}"
    answers = st.session_state.setdefault(f"{form} answers {scope}", {})
    parts = read_labels(path, answers)
    ask_questions(questions := questions_of(parts), answers, f"{form} {scope}")
    if unanswered(questions):
        return None
    cohort, _ = labels_cohort(path, parts)
    return Labels(cohort, scope, None, str(path), answers)
