"""Import: files in, columns matched, doubts settled, and the result seen before it is kept."""

from functools import partial
from pathlib import Path

import streamlit as st

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.importing import Draft, draft_cohort, remarks_table
from erlens.core.cohorts.joining import Choices, questions_of, read_parts
from erlens.core.cohorts.patients import PatientTable
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.tables import Table, read_files
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.reports.import_summary import ImportSummary, endpoint_curve
from erlens.core.reports.survival_figures import small_curve_figure
from erlens.core.workspace import Workspace
from erlens.pages.cohort_views import public_cohorts
from erlens.pages.cohort_views.public_cohorts import Fetched
from erlens.pages.cohort_views.storing import offer_import
from erlens.pages.widgets.downloads import csv_button
from erlens.pages.widgets.questions import ask_questions
from erlens.pages.widgets.text import explained, literal

HER2_RULES = {"ish": "ISH decides where present", "ihc": "IHC alone"}


def show(workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Import a cohort")
        st.button("Back", on_click=st.session_state.update, args=({"importing": False},))
    series = public_cohorts.fetched_series(workspace)
    uploads = (
        []
        if series
        else st.file_uploader(
            "CSV, text, Excel, SPSS or Stata tables as you saved or downloaded them. Several are "
            "joined on the patient.",
            accept_multiple_files=True,
        )
    )
    if not (uploads or series):
        public_cohorts.show(workspace)
        return
    # Corrections and answers belong to these files, not to the next ones of the same name.
    scope = series.scope if series else " ".join(upload.file_id for upload in uploads)
    draft = st.session_state.setdefault(scope, {"columns": {}, "answers": {}, "sheets": {}})
    if "parts" not in draft or draft["answered"] != draft["answers"]:
        draft["answered"] = dict(draft["answers"])
        with st.spinner("Reading the files"):
            contents = [series.file()] if series else [(f.name, f.getvalue()) for f in uploads]
            files = [(name, content, draft["sheets"].get(name, "")) for name, content in contents]
            draft["parts"] = read_parts(
                read_files(files), Choices(draft["columns"], draft["answers"])
            )
    parts: list[PatientTable] = draft["parts"]
    with st.container(key="questions"):
        ask_questions(questions := questions_of(parts), draft["answers"], scope)
    # The files' panels keep their place, and so stay open, whatever is shown above them.
    with st.container(key="understood"), explained():
        if not unanswered(questions):
            name = series.accession if series else Path(uploads[0].name).stem
            _show_result(workspace, parts, name, scope, series)
    for part in parts:
        _show_matches(part, draft)


def show_remarks(cohort: Cohort) -> None:
    rows, values = len(cohort.about.left_out), len(cohort.about.unused_values)
    if rows or values:
        remarks = remarks_table(cohort)
        with st.expander(f"{rows:,} rows left out and {values:,} values not used"):
            counts = remarks.value_counts(["What", "Reason", "Column"], sort=False)
            st.dataframe(counts.rename("Count").reset_index(), hide_index=True)
            csv_button("Each of them as CSV", remarks, "not-imported")


def _remember(draft: dict, place: dict, name: str, key: str) -> None:
    place[name] = st.session_state[key] or ""
    draft.pop("parts", None)


def _show_matches(part: PatientTable, draft: dict) -> None:
    table: Table = part.reader.table
    title = f"{table.name}: {len(table.cells):,} rows, {len(part.matched)} columns recognised"
    with st.expander(literal(title), key=f"matches {table.name}", icon=":material/table:"):
        if len(table.sheets) > 1:
            sheets, chosen = ["", *table.sheets], draft["sheets"].get(table.file, "")
            key = f"sheet {table.name} {chosen}"
            st.selectbox(
                "Sheet",
                sheets,
                sheets.index(chosen),
                lambda title: title or "All that hold patients",
                key=key,
                on_change=_remember,
                args=(draft, draft["sheets"], table.file, key),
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


def _show_result(
    workspace: Workspace,
    parts: list[PatientTable],
    suggested: str,
    scope: str,
    series: Fetched | None,
) -> None:
    """What was understood comes first, and the button after it."""
    her2 = st.session_state.get(f"her2 {scope}", "ish")
    draft = draft_cohort(suggested, parts, her2, st.session_state.get(f"keep {scope}", ()))
    _show_understood(draft)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if any("her2_ish" in part.matched for part in parts):
            st.selectbox(
                "HER2",
                HER2_RULES,
                format_func=HER2_RULES.__getitem__,
                width=260,
                key=f"her2 {scope}",
            )
        if draft.private:
            st.multiselect(
                "Names and dates to store",
                draft.private,
                placeholder="None",
                width=300,
                key=f"keep {scope}",
            )
    offer_import(workspace, draft.cohort, scope, partial(series.score, draft) if series else None)
    show_remarks(draft.cohort)


def _show_understood(draft: Draft) -> None:
    summary = ImportSummary.of(draft)
    st.subheader(f"{summary.n:,} patients", anchor=False)
    cards = st.container(horizontal=True)
    for endpoint, outcome in summary.outcomes.items():
        with cards.container(border=True, width=290, gap=None):
            st.write(f"**{ENDPOINTS[endpoint]}**  \n{outcome}")
            figure = small_curve_figure(endpoint_curve(draft.cohort, endpoint))
            st.plotly_chart(figure, key=f"preview {endpoint}", config={"staticPlot": True})
    if not summary.outcomes:
        st.info("No survival data was recognised. Open a file below to match its time and status.")
    st.write("  \n".join(map(literal, summary.count_lines())))
    st.caption("  \n".join(map(literal, summary.notes)))
