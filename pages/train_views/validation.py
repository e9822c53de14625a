"""Test a frozen image model on new patients."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from erlens.core import jobs
from erlens.core.access import typed_path
from erlens.core.cohorts.slide_matching import Match
from erlens.core.store.models import library
from erlens.core.training.dataset import find_inputs
from erlens.core.training.outcome import Evaluation
from erlens.core.training.recipes import Settings
from erlens.core.training.validation import tested_of, validate_job
from erlens.core.workspace import Workspace
from erlens.models.evidence import VERDICT_MEANINGS
from erlens.models.registry import Model
from erlens.pages.train_views.evaluation import show_evaluation
from erlens.pages.train_views.labels import Labels, ask_labels, settled_dataset
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.choices import steady_selectbox
from erlens.pages.widgets.matches import offer_matches
from erlens.pages.widgets.model_card import evidence_text
from erlens.pages.widgets.text import explained, literal, show_notes, synthetic_badge

# A job's key is validate/MODEL/choices/DIGEST.
_JOBS, _CHOICES = "validate/", "/choices/"


def show(workspace: Workspace) -> None:
    models = {n: model for n, model in library(workspace).items() if model.card.task != "tumour"}
    name = steady_selectbox("Model", list(models), "validate model")
    typed = st.text_input(
        "Folder of slides or feature files", key="validate folder", persist_state="session"
    )
    labels = ask_labels(workspace, "validate")
    target = labels and st.selectbox(
        "True values",
        labels.columns,
        None,
        labels.cohort.title,
        key=f"validate target {labels.scope}",
        persist_state="session",
    )
    asked: dict[str, Any] = {"name": name, "target": target, **_options()}
    key = None
    if labels and target:
        asked |= labels.arguments | {"inputs": str(typed_path(typed)) if typed.strip() else None}
        with explained():
            if data := settled_dataset(workspace, labels, asked["inputs"], [target], "validate"):
                offer_matches(data.matches, "validation-slides")
                key = _job_key(models[name], labels, asked, data.matches)
    if st.button("Validate", type="primary", disabled=key is None) and key:
        # Each result holds its patients' scores, and the card keeps what matters of it.
        for earlier in jobs.find_all(workspace, f"{_JOBS}{name}/"):
            jobs.forget(workspace, earlier)
        jobs.submit(workspace, key, validate_job, "long", **asked)
    job = job_panel.follow(workspace, key) if key else None
    if job and job.state == "done":
        _show_result(job.result, models[name])
    _show_other_tests(workspace, key, models)


def _options() -> dict[str, Any]:
    skip = st.checkbox(
        "Leave out patients that it learnt from", key="validate skip", persist_state="session"
    )
    with st.expander("Settings"), st.container(horizontal=True):
        settings = {
            name: st.number_input(
                Settings.model_fields[name].description or name,
                lowest,
                value=usual,
                key=f"validate {name}",
                persist_state="session",
            )
            for name, lowest, usual in (("tiles", 0, Settings().tiles), ("mpp", 0.0, 0.0))
        }
    return settings | {"skip_trained": skip}


def _job_key(model: Model, labels: Labels, asked: dict[str, Any], matches: list[Match]) -> str:
    """Of all that the result depends on, as a cohort or a folder can change under its name."""
    files = find_inputs(Path(asked["inputs"])) if asked["inputs"] else []
    stamps = [(file.name, file.stat().st_mtime_ns) for file in files]
    # Image scores join a cohort as slides are analysed, and are no part of the test.
    scores = [column for column in labels.cohort.about.scores if column != asked["target"]]
    rows = pd.util.hash_pandas_object(labels.cohort.patients.drop(columns=scores)).sum()
    owners = [match.patient for match in matches]
    digest = hashlib.sha256(repr((model.digest, asked, stamps, rows, owners)).encode()).hexdigest()
    return f"{_JOBS}{model.card.name}{_CHOICES}{digest}"


def _show_other_tests(workspace: Workspace, key: str | None, models: dict[str, Model]) -> None:
    """A reload empties the form, and must not lose sight of a long test."""
    tests = [job for job in jobs.find_all(workspace, _JOBS).values() if _CHOICES in job.key]
    tests.sort(key=lambda job: job.submitted)
    for job in tests:
        if job.active and job.key != key:
            st.caption("A test with other choices is under way.")
            job_panel.follow(workspace, job.key)
    if tests and not tests[-1].active and key not in [job.key for job in tests]:
        last = st.expander(
            "The last test, made with other choices", key=f"last {key}", on_change="rerun"
        )
        if last.open:
            with last:
                if (ended := job_panel.follow(workspace, tests[-1].key)) and ended.state == "done":
                    _show_result(ended.result, models.get(ended.result["model"]))


def _show_result(result: dict[str, Any], model: Model | None) -> None:
    this_test, all_tests = st.columns(2, border=True)
    with this_test:
        st.subheader(f"This test: {result['verdict']}", anchor=False)
        if result["synthetic"]:
            synthetic_badge()
        st.write(
            literal(
                f"{result['model']} against {result['target']}, on {result['n_patients']:,} "
                f"patients of {result['cohort']}. {VERDICT_MEANINGS[result['verdict']]}"
            )
        )
        st.caption(literal(result["pooling"]))
    with all_tests:
        level = model.card.evidence if model else "model deleted"
        st.subheader(f"Evidence from all its tests: {level}", anchor=False)
        if model:
            st.write(evidence_text(model.card))
    show_evaluation(Evaluation(**result), tested_of(result), "validation")
    show_notes(f"Skipped {file}: {reason}" for file, reason in result["skipped"].items())
