"""A multivariable Cox model, and what a variable adds to it."""

from functools import partial

import streamlit as st

from erlens.core.cohorts.selection import Sample
from erlens.core.reports.survival_reports import CoxReport
from erlens.core.reports.wording import listing, p_phrase, with_limits
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.nested import Added, Nested
from erlens.core.survival.regression import Regression
from erlens.core.survival.requests import CoxRequest
from erlens.pages.cohort_views.reporting import Presenter, on_each_cohort
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.remembered import choose_many
from erlens.pages.widgets.text import literal, show_notes

_ADD = "Does this add to them?"
_ROLES = {
    "covariates": ("Variables", None),
    "add": (_ADD, "The model is fitted with and without it, on the same patients."),
    "strata": ("Stratify by", "Each value has its own baseline hazard, and no hazard ratio."),
    "subgroups": ("Subgroups", "The added variable's hazard ratio in each, with a test."),
}


def show(selection: Selection) -> None:
    cohort, chosen = selection.cohort, {}
    for place, (role, (label, meaning)) in zip(st.columns(4), _ROLES.items(), strict=True):
        usual = ("age", "stage") if role == "covariates" else ()
        with place:
            chosen[role] = choose_many(
                label,
                cohort.variables,
                cohort.title,
                selection.key(role),
                usual,
                help=meaning,
                placeholder="None",
            )
    request = CoxRequest(endpoint=selection.required_endpoint(), limit=selection.limit, **chosen)
    on_each_cohort(selection, request, partial(_show_model, selection))


def _show_model(selection: Selection, sample: Sample, request: CoxRequest, suffix: str) -> None:
    report = CoxReport(selection.workspace, sample, request)
    result, presenter = report.regression, Presenter(selection, report, suffix)
    if result.added and result.nested:
        _show_answer(result.added, result.nested)
    presenter.figure("forest")
    _show_fit(result)
    if not result.added and result.n < len(sample.followed(request.endpoint).months):
        show_notes(
            [
                "Patients who lack a variable are left out, so this C-index cannot be compared "
                f"with another model's. To compare two, move a variable to '{_ADD}'"
            ]
        )
    if result.strata:
        st.caption(literal(f"Stratified by {listing(result.strata)}."))
    show_notes(result.notes)
    presenter.table("cox")
    if result.interactions:
        st.subheader("Subgroups", anchor=False)
        presenter.figure("subgroups")
        with st.expander("As a table", type="compact"):
            presenter.table("subgroups")
    if result.added:
        st.subheader("Without and with it", anchor=False)
        if "auc" in presenter.figures:
            presenter.figure("auc")
        presenter.table("nested-models")
    presenter.finish()


def _show_answer(added: Added, nested: Nested) -> None:
    new, old = listing(nested.added), listing(nested.covariates)
    verb = "adds" if len(nested.added) == 1 else "add"
    answer = (
        f"{new} {verb} to {old}" if added.lr_p < 0.05 else f"No evidence that {new} {verb} to {old}"
    )
    st.subheader(literal(f"{answer}: {p_phrase(added.lr_p)}"), anchor=False)
    index = nested.concordance
    before, after = (format(one.value or 0, ".3f") for one in (index.before, index.after))
    st.write(
        literal(
            f"By the likelihood-ratio test, on the same {added.n:,} patients with {added.events:,} "
            f"events. The C-index goes from {before} to {after}, a gain of "
            f"{with_limits(index.gain, '+z.3f', 'unknown size')}. That gain is optimistic, as "
            "it is measured on the patients that were fitted."
        )
    )


def _show_fit(result: Regression) -> None:
    index = with_limits(Estimate(result.concordance, *result.concordance_interval))
    within = " Pairs are compared within their stratum." * bool(result.strata)
    with st.container(horizontal=True):
        st.metric("Patients", f"{result.n:,}", width="content")
        st.metric("Events", f"{result.events:,}", width="content")
        meaning = f"On the patients that it was fitted on. 0.5 is chance.{within}"
        st.metric("C-index", index, help=meaning, width="content")
        st.metric(
            "Proportional hazards",
            p_phrase(result.proportional_hazards_p),
            help="A small p means that some effect changes with time.",
            width="content",
        )
