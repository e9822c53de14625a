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
from erlens.pages.cohort_views import address
from erlens.pages.cohort_views.reporting import Presenter, on_each_cohort
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.remembered import choose_many, choose_pill
from erlens.pages.widgets.text import explained, literal, show_notes

_ADD = "Does this add to them?"
_NOT_COMPARABLE = (
    "Patients who lack a variable are left out, so this C-index cannot be compared with another "
    f"model's. To compare two, move a variable to '{_ADD}'"
)
_PARTS = {"forest": "Hazard ratios", "subgroups": "By subgroup", "auc": "Without and with it"}
_TABLES = {"forest": "cox", "subgroups": "subgroups", "auc": "nested-models"}
_ROLES = {
    "covariates": ("Variables", None),
    "add": (_ADD, "The model is fitted with and without it, on the same patients."),
    "strata": ("Stratify by", "Each value has its own baseline hazard, and no hazard ratio."),
    "subgroups": ("Subgroups", "The added variable's hazard ratio in each, with a test."),
}


@st.fragment
def show(selection: Selection) -> None:
    """A fragment, so that a new model redraws only this tab."""
    with explained():
        _show(selection)
    address.show(selection)


def _show(selection: Selection) -> None:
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
    # A subgroup that was just chosen is what the user wants to see.
    state, last = st.session_state, selection.key("last subgroups")
    if len(chosen["subgroups"]) > len(state.get(last, chosen["subgroups"])):
        state[selection.key("part")] = state[selection.key("part-beside")] = "subgroups"
    state[last] = chosen["subgroups"]
    request = CoxRequest(endpoint=selection.required_endpoint(), limit=selection.limit, **chosen)
    on_each_cohort(selection, request, partial(_show_model, selection))


def _show_model(selection: Selection, sample: Sample, request: CoxRequest, suffix: str) -> None:
    report = CoxReport(selection.workspace, sample, request)
    result, presenter = report.regression, Presenter(selection, report, suffix)
    if result.added and result.nested:
        _show_answer(result.added, result.nested)
    parts = ["forest", *["subgroups"] * bool(result.interactions), *["auc"] * bool(result.added)]
    part = parts[0]
    if len(parts) > 1:
        key, titles = selection.key(f"part{suffix}"), _PARTS.__getitem__
        part = choose_pill("Show", parts, titles, key, True, label_visibility="collapsed") or part
    if part in presenter.figures:
        presenter.figure(part)
    if part == "forest":
        _show_fit(result)
    if not result.added and result.n < len(sample.followed(request.endpoint).months):
        show_notes([_NOT_COMPARABLE])
    if result.strata:
        st.caption(literal(f"Stratified by {listing(result.strata)}."))
    show_notes(result.notes)
    presenter.table(_TABLES[part])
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
    with st.container(horizontal=True, gap="large"):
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
