"""How often the TCGA build's models were right, in a pathologist's words."""

from functools import partial

import pandas as pd
import streamlit as st

from erlens.core.cohorts.classes import EPI, MES
from erlens.core.cohorts.vocabulary import LUMINAL
from erlens.core.reports.wording import measurement_text
from erlens.core.store.models import names_in_use
from erlens.core.training import runs
from erlens.core.training.exporting import export_run
from erlens.core.workspace import Workspace
from erlens.models.exchange import SUFFIX
from erlens.pages.widgets.text import literal

_TITLES = {"eeres": "ER activity", "emt": "Mes/Epi"}
# The EMT paper's predictive values. The ER paper gives none.
_PAPER_CALLS = {MES: "87%", EPI: "86%"}
_PAPERS = {"eeres": f"r 0.135 in {LUMINAL} patients", "emt": "AUC 0.91, apparently split by slide"}


def show(workspace: Workspace, run: runs.Run) -> None:
    name, first = run.request.name, run.outcomes[0]
    cards = [runs.current_card(workspace, outcome) for outcome in run.outcomes]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("How often the built models were right", anchor=False)
        if any(card and card.evidence != "failed" for card in cards):
            st.download_button(
                "Export for colleagues",
                partial(export_run, workspace, name),
                name + SUFFIX,
                on_click="ignore",
                icon=":material/download:",
            )
    unseen = "hospitals" if "sites" in first.split else "patients"
    st.caption(
        f"In ER-positive patients of TCGA-BRCA, against their RNA. Each was judged by a model that "
        f"learnt only from other {unseen}. {first.n_slides:,} slides were used, and "
        f"{len(run.skipped):,} skipped. The Runs tab has every figure."
    )
    for column, outcome in zip(st.columns(len(run.outcomes)), run.outcomes, strict=True):
        with column.container(border=True, height="stretch", gap="xsmall"):
            _show_verdict(workspace, outcome)
            _show_calls(outcome)
            _show_comparison(outcome)
    for note in (note for outcome in run.outcomes for note in outcome.notes):
        st.caption(f"**Risk.** {literal(note)}")


def _show_verdict(workspace: Workspace, outcome: runs.Outcome) -> None:
    title = _TITLES[outcome.target]
    made = sum(call.patients for call in outcome.calls)
    if runs.current_level(workspace, outcome) != "patient":
        st.markdown(f"#### {title}: failed")
        st.error("It did not beat chance for patients, so it makes no calls on your slides.")
        return
    right = sum(call.right for call in outcome.calls) / max(made, 1)
    st.markdown(f"#### {title}: " + (f"right in {right:.0%} of its calls" if made else "no calls"))
    used = outcome.model in names_in_use(workspace)
    st.caption(f"It beat chance{', and is in use' if used else '. Choose it on the Models page'}.")


def _show_calls(outcome: runs.Outcome) -> None:
    rows = [
        (
            call.name,
            f"{call.patients:,}",
            f"{call.right / call.patients:.0%}" if call.patients else "",
            f"{call.prevalence:.0%}",
            _PAPER_CALLS.get(call.name, "not given"),
        )
        for call in outcome.calls
    ]
    headings = ["Call", "Patients", "Right", "By chance", "The paper"]
    st.table(pd.DataFrame(rows, columns=headings).map(literal), hide_index=True)
    unsure = outcome.confusion.indeterminate if outcome.confusion else 0
    st.caption(f"{unsure:,} more were too close to call.")
    if between := sum(call.between for call in outcome.calls):
        right = sum(call.right for call in outcome.calls)
        made = between + sum(call.patients for call in outcome.calls)
        st.markdown(
            f"As in the paper, that leaves out the middle third by RNA, of whom {between:,} got a "
            f"call. Counting those as wrong, it was **right in {right / made:.0%}**."
        )


def _show_comparison(outcome: runs.Outcome) -> None:
    rows = []
    if outcome.auc is not None and outcome.auc_interval and outcome.confusion:
        low, high = outcome.auc_interval
        luminal = [m for m in outcome.measurements if m.what.startswith(LUMINAL)]
        rows.append(
            (
                "The slide",
                f"AUC {outcome.auc:.2f} ({low:.2f} to {high:.2f}); right in "
                f"{outcome.confusion.accuracy:.0%} if made to call everyone"
                + "".join(f"; r {m.value:.2f} in {LUMINAL} patients" for m in luminal),
            )
        )
    if baseline := outcome.clinical_baseline:
        figures = f"{measurement_text(baseline.auc)}; right in {baseline.accuracy:.0%}"
        rows.append(("Clinical data alone", figures))
    rows.append(("The paper", _PAPERS[outcome.target]))
    st.markdown("\n".join(f"- **{source}:** {literal(figures)}" for source, figures in rows))
    columns = (
        f" Clinical data: {', '.join(baseline.columns).replace('_', ' ')}." if baseline else ""
    )
    st.caption(literal(f"An AUC of 0.5 is chance, and 1 is perfect.{columns}"))
