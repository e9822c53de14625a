"""Adds signature scores to a cohort from an expression file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from erlens.core import jobs
from erlens.core.access import typed_path
from erlens.core.cohorts.questions import Question, unanswered
from erlens.core.molecular.batches import BATCHES
from erlens.core.molecular.expression import SCALE_MEANINGS
from erlens.core.molecular.labelling import signatures_job
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.presenting import hidden
from erlens.pages.widgets.questions import ask_questions
from erlens.pages.widgets.text import literal


def job_key(cohort: str) -> str:
    return f"signatures/{cohort}"


def show(selection: Selection) -> None:
    if hidden("Expression files are"):
        return
    workspace, name = selection.workspace, selection.cohort.about.name
    if not selection.revision:
        st.info(
            "Molecular scores are added to a cohort of your own. Import one, or get TCGA-BRCA, "
            "with Import a cohort."
        )
        return
    key = job_key(name)
    job_panel.show(workspace, job := _current_job(selection, key))
    if job and job.active:
        return
    if job and job.state == "done" and "request" in job.result:
        _settle(selection, job)
        return
    if job and job.state == "done":
        st.success(
            f"Scores were added for {job.result['joined']:,} patients, from "
            f"{job.result['samples']:,} samples."
        )
        for note in job.result["notes"]:
            if note.endswith(BATCHES):
                st.warning(literal(note))
    with st.form(selection.key("expression")):
        st.write(
            "Gives each patient the ER-activity score (EERES) and the EMT score from "
            "RNA, as new columns."
        )
        upload = st.file_uploader("Expression table: genes by samples, either way round")
        typed = st.text_input(
            "Or the path of a large table, or of a folder of GDC STAR count files"
        )
        with st.expander("More options", type="compact"):
            scale = st.selectbox(
                "The values are",
                SCALE_MEANINGS,
                None,
                SCALE_MEANINGS.__getitem__,
                placeholder="Judge from the values",
            )
            own = st.file_uploader(
                "Your own signatures: GMT, a gene list, or genes with up and down",
                accept_multiple_files=True,
            )
            sheet = st.file_uploader(
                "Sample sheet: sample, patient and, for paired samples, timepoint"
            )
            emt_alone = st.checkbox("Score EMT alone, as for a gene panel")
        submitted = st.form_submit_button("Score", type="primary")
    if submitted and not (upload or typed.strip()):
        st.warning("Choose an expression table, or type its path.")
    elif submitted:
        _submit(
            selection,
            key,
            expression=str(
                workspace.keep_upload(upload.name, upload.getvalue())
                if upload
                else typed_path(typed)
            ),
            cohort=name,
            gene_sets=[str(workspace.keep_upload(file.name, file.getvalue())) for file in own],
            samples=sheet and str(workspace.keep_upload(sheet.name, sheet.getvalue())),
            scale=scale,
            only=["emt"] * emt_alone,
        )
        st.rerun()


def _current_job(selection: Selection, key: str) -> jobs.Job | None:
    """What a finished job says holds only for the cohort as it was then."""
    job = jobs.find(selection.workspace, key)
    if job and (job.active or (job.result or job.arguments).get("revision") == selection.revision):
        return job
    return None


def _submit(selection: Selection, key: str, **request: Any) -> None:
    jobs.submit(
        selection.workspace, key, signatures_job, "long", revision=selection.revision, **request
    )


def _settle(selection: Selection, job: jobs.Job) -> None:
    """The job's result holds its request, so that a reload loses neither files nor questions."""
    request, scope = job.result["request"], f"{job.key} {job.submitted}"
    st.write(f"Nothing has been added yet from **{literal(Path(request['expression']).name)}**.")
    if job.result["questions"]:
        answers = st.session_state.setdefault(f"answers {scope}", dict(request["answers"] or {}))
        questions = [Question(**asked) for asked in job.result["questions"]]
        questions = [replace(q, answer=tuple(answers.get(q.key, ()))) for q in questions]
        ask_questions(questions, answers, scope)
        label, change, waiting = "Continue", {"answers": answers}, bool(unanswered(questions))
    else:
        st.warning(literal(job.result["why"]))
        label, change, waiting = "Score EMT alone", {"only": ["emt"]}, False
    with st.container(horizontal=True):
        # Never disabled, or a click straight after the last answer would be lost.
        clicked = st.button(label, key=f"{label} {scope}", type="primary")
        st.button(
            "Cancel",
            key=f"cancel {scope}",
            on_click=jobs.forget,
            args=(selection.workspace, job.key),
        )
    if clicked and waiting:
        st.warning("Answer each question first.")
    elif clicked:
        _submit(selection, job.key, **request | change)
        st.rerun()
