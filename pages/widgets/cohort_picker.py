"""Choosing a cohort and narrowing it."""

import textwrap
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from erlens.core.cohorts.cohort import Cohort, cohort_revision
from erlens.core.cohorts.identifiers import without_identifiers
from erlens.core.cohorts.library import GBSG2, cohort_names, open_cohort
from erlens.core.cohorts.selection import Filter, Sample
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.widgets.choices import steady_selectbox
from erlens.pages.widgets.filters import pick_filters, set_filters
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.remembered import choose_number, choose_one
from erlens.pages.widgets.text import literal, synthetic_badge

# Filters as an address gives them, until their cohort is open and they can be read.
WANTED_FILTERS = "wanted filters"
_BADGE_LETTERS = 60


@dataclass(frozen=True)
class Selection:
    workspace: Workspace
    cohort: Cohort
    filters: list[Filter]
    endpoint: str | None
    limit: float | None
    # Of the stored cohort that is shown; empty for one that is not stored.
    revision: str

    def sample(self) -> Sample:
        return Sample.of(self.cohort, self.filters)

    def required_endpoint(self) -> str:
        if self.endpoint is None:
            raise UserError(
                "This cohort has no survival data. Import it again with a time and a status column."
            )
        return self.endpoint

    def key(self, name: str) -> str:
        return cohort_key(self.cohort, name)


def cohort_key(cohort: Cohort, name: str) -> str:
    """A widget's choices belong to one cohort."""
    return f"{name} {cohort.about.name}"


def shown_cohort(workspace: Workspace, name: str) -> Cohort:
    cohort = open_cohort(workspace, name)
    return without_identifiers(cohort) if presenting() and name != GBSG2 else cohort


def pick_cohort(
    workspace: Workspace,
    with_endpoint: bool = True,
    with_limit: bool = True,
    widen: Callable[[Cohort], Cohort] = lambda cohort: cohort,
    badges: DeltaGenerator | None = None,
) -> Selection:
    """Lays its controls into the current row. `widen` may add controls, and variables by them."""
    names = cohort_names(workspace)
    wanted = st.session_state.pop(WANTED_FILTERS, None)
    if (chosen := st.session_state.get("cohort")) and chosen not in names:
        st.session_state["lost cohort"], wanted = chosen, None
    forget = partial(st.session_state.pop, "lost cohort", None)
    name = steady_selectbox("Cohort", names, "cohort", on_change=forget, width=200)
    # Read first, so that it is never newer than what is shown.
    revision = cohort_revision(workspace, name)
    cohort = shown_cohort(workspace, name)
    key, endpoint, limit = partial(cohort_key, cohort), None, None
    if with_endpoint:
        titles = ENDPOINTS.__getitem__
        endpoint = choose_one("Endpoint", cohort.endpoints, titles, key("endpoint"), width=240)
    if with_limit:
        label, within = "Time limit, months", (1, 1200)
        limit = choose_number(label, key("limit"), None, within, 12, placeholder="None", width=160)
    filtering = st.popover("Filter", icon=":material/filter_list:")
    cohort = widen(cohort)
    refused = [] if wanted is None else set_filters(cohort, wanted)
    with filtering:
        filters = pick_filters(cohort)
    with badges or nullcontext():
        _show_badges(cohort, filters, refused)
    return Selection(workspace, cohort, filters, endpoint, limit, revision)


def _show_badges(cohort: Cohort, filters: list[Filter], refused: list[str]) -> None:
    for one in filters:
        words = textwrap.shorten(one.in_words(cohort), _BADGE_LETTERS, placeholder=" …")
        st.badge(literal(words), icon=":material/filter_list:")
    if refused:
        st.badge(f"{len(refused)} of the link's filters could not be applied", color="red")
    if cohort.about.synthetic:
        synthetic_badge()


def lost_cohort() -> str | None:
    """The chosen cohort that was no longer there, until the user chooses another."""
    return st.session_state.get("lost cohort")
