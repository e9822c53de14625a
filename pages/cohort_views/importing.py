"""Import: files in, columns matched, doubts settled, and the result seen before it is kept."""

from pathlib import Path

import streamlit as st

from erlens.core.cohorts.cohort import Cohort, save_cohort, stored_cohort
from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.importing import remarks_table
from erlens.core.cohorts.joining import Choices, join, questions_of, read_parts
from erlens.core.cohorts.patients import CLINICAL_COLUMNS, PatientTable
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.tables import Table, read_files
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.sources.tcga import NAME
from erlens.core.workspace import Workspace
from erlens.pages.widgets.downloads import csv_button
from erlens.pages.widgets.questions import ask_questions
from erlens.pages.widgets.tcga_panel import show_fetch
from erlens.pages.widgets.text import explained, literal

HER2_RULES = {"ish": "ISH decides where present", "ihc": "IHC alone"}


def show(workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Import a cohort")
        st.button("Back", on_click=st.session_state.update, args=({"importing": False},))
    uploads = st.file_uploader(
        "CSV, text or Excel tables as you saved or downloaded them. Several are "
        "joined on the patient.",
        accept_multiple_files=True,
    )
    if not uploads:
        _offer_tcga(workspace)
        return
    # Corrections and answers belong to these files, not to the next ones of the same name.
    scope = " ".join(upload.file_id for upload in uploads)
    draft = st.session_state.setdefault(scope, {"columns": {}, "answers": {}, "sheets": {}})
    if "parts" not in draft or draft["answered"] != draft["answers"]:
        draft["answered"] = dict(draft["answers"])
        with st.spinner("Reading the files"):
            files = [
                (file.name, file.getvalue(), draft["sheets"].get(file.name, "")) for file in uploads
            ]
            draft["parts"] = read_parts(
                read_files(files), Choices(draft["columns"], draft["answers"])
            )
    parts: list[PatientTable] = draft["parts"]
    for part in parts:
        _show_matches(part, draft)
    ask_questions(questions := questions_of(parts), draft["answers"], scope)
    if unanswered(questions):
        return
    with explained():
        _show_result(workspace, parts, Path(uploads[0].name).stem)


def show_remarks(cohort: Cohort) -> None:
    rows, values = len(cohort.about.left_out), len(cohort.about.unused_values)
    if rows or values:
        remarks = remarks_table(cohort)
        with st.expander(f"{rows:,} rows left out and {values:,} values not used"):
            counts = remarks.value_counts(["What", "Reason", "Column"], sort=False)
            st.dataframe(counts.rename("Count").reset_index(), hide_index=True)
            csv_button("Each of them as CSV", remarks, "not-imported")


def _offer_tcga(workspace: Workspace) -> None:
    with st.container(border=True):
        st.subheader("Or get TCGA-BRCA", anchor=False)
        st.write(
            "Outcomes, receptors and RNA scores from cBioPortal, with the list of "
            "slides from the GDC."
        )
        with st.container(horizontal=True):
            name = st.text_input("Name", NAME, width=240)
            kind = st.selectbox(
                "Slides", ["diagnostic", "frozen"], format_func=str.capitalize, width=200
            )
        if fetched := show_fetch(workspace, "tcga", "Check size and time", name=name, kind=kind):
            st.session_state.update(importing=False, cohort=fetched["name"])
            st.rerun()


def _remember(draft: dict, place: dict, name: str, key: str) -> None:
    value = st.session_state[key]
    place[name] = [value] if place is draft["answers"] and isinstance(value, str) else value or ""
    draft.pop("parts", None)


def _show_matches(part: PatientTable, draft: dict) -> None:
    table: Table = part.reader.table
    title = f"{table.name}: {len(table.cells):,} rows, {len(part.matched)} columns recognised"
    with st.expander(literal(title), key=f"matches {table.name}", icon=":material/table:"):
        if len(table.sheets) > 1:
            key = f"sheet {table.name}"
            st.selectbox(
                "Sheet",
                table.sheets,
                table.sheets.index(table.sheet),
                key=key,
                on_change=_remember,
                args=(draft, draft["sheets"], table.name, key),
            )
        st.dataframe(table.cells.head(4), hide_index=True)
        corrections = draft["columns"].setdefault(table.name, {})
        others = [
            field for field in FIELD_TITLES if field not in part.matched or field in corrections
        ]
        grid = st.grid(4)
        added = st.multiselect(
            "Match more fields",
            others,
            format_func=FIELD_TITLES.__getitem__,
            key=f"more {table.name}",
        )
        columns = ["", *table.cells]
        for field in dict.fromkeys([*part.matched, *corrections, *added]):
            current = part.matched.get(field, "")
            key = f"match {table.name} {field} {current}"
            grid.selectbox(
                FIELD_TITLES[field],
                columns,
                columns.index(current),
                lambda name: name or "(none)",
                key=key,
                on_change=_remember,
                args=(draft, corrections, field, key),
            )


def _show_result(workspace: Workspace, parts: list[PatientTable], suggested: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", suggested, width=300)
        her2 = "ish"
        if any("her2_ish" in part.matched for part in parts):
            her2 = st.selectbox("HER2", HER2_RULES, format_func=HER2_RULES.__getitem__, width=260)
        cohort = join(name, parts, her2)  # type: ignore[arg-type]
        exists = stored_cohort(workspace, name) is not None
        replace = exists and st.checkbox("Replace the cohort of this name")
        st.button(
            "Import",
            type="primary",
            disabled=not name.strip() or exists and not replace,
            on_click=_keep,
            args=(workspace, cohort, replace),
        )
    patients = cohort.patients
    outcomes = [
        f"{ENDPOINTS[e].lower()} ({patients[f'{e}_event'].sum():,.0f} events)"
        for e in cohort.endpoints
    ]
    st.write(f"**{len(patients):,} patients**, with {', '.join(outcomes) or 'no survival data'}.")
    if not outcomes:
        st.info("No time and status were recognised. Open the file above to match them.")
    show_remarks(cohort)
    preview = patients.columns.intersection(
        ["patient", "receptor_group", *CLINICAL_COLUMNS], sort=False
    )
    st.dataframe(patients[preview].head(8), hide_index=True, placeholder="")


def _keep(workspace: Workspace, cohort: Cohort, replace: bool) -> None:
    with explained():
        save_cohort(workspace, cohort, replace)
        st.session_state.update(importing=False, cohort=cohort.about.name)
