"""Choices for several tabs: more variables, a second cohort, and how curves are drawn."""

import streamlit as st

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.library import cohort_names
from erlens.core.cohorts.selection import Sample
from erlens.core.survival.risk_library import risk_models
from erlens.core.survival.variables import with_variables
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.widgets.cohort_picker import cohort_key
from erlens.pages.widgets.remembered import choose_many, choose_one, choose_pill
from erlens.pages.widgets.text import explained


def pick_options(workspace: Workspace, cohort: Cohort) -> Cohort:
    """Returns the cohort with the variables that were added."""
    with st.popover("Options", icon=":material/tune:"):
        cohort = _pick_variables(workspace, cohort)
        choose_one(
            "Repeat beside it on another cohort",
            [name for name in cohort_names(workspace) if name != cohort.about.name],
            str,
            cohort_key(cohort, "beside"),
            optional=True,
            placeholder="None",
            help="On the Survival and Cox model tabs, with the same filters.",
        )
        with st.container(horizontal=True):
            choose_pill(
                "Time", ["months", "years"], str.capitalize, cohort_key(cohort, "time"), True
            )
            choose_pill(
                "95% bands", ["on", "off"], str.capitalize, cohort_key(cohort, "bands"), True
            )
    return cohort


def _pick_variables(workspace: Workspace, cohort: Cohort) -> Cohort:
    """A gene is typed, as a list of twenty thousand would slow every click."""
    key, genes = cohort_key(cohort, "variables"), bool(cohort.about.expression)
    names = choose_many(
        "Add a gene or a risk model's score as a variable",
        list(dict.fromkeys([*risk_models(workspace), *st.session_state.get(key, ())])),
        str,
        key,
        accept_new_options=genes,
        placeholder="Type a gene, or choose a model" if genes else "Choose a model",
        help=None if genes else "For genes, add expression on the Molecular tab.",
        width=380,
    )
    for name in names:
        with explained():
            cohort = with_variables(workspace, Sample.of(cohort), [name]).cohort
            if not cohort.find(name):
                raise UserError(f"'{name}' is neither a gene of this cohort's table nor a model.")
    return cohort
