"""Choosing a cohort and narrowing it."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from erlens.core.cohorts.cohort import Cohort, cohort_revision
from erlens.core.cohorts.identifiers import without_identifiers
from erlens.core.cohorts.library import GBSG2, cohort_names, open_cohort
from erlens.core.cohorts.selection import Filter, Sample, is_continuous, level_name, levels
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.widgets.choices import steady_selectbox
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.remembered import choose_many, choose_one, choose_range
from erlens.pages.widgets.text import literal, synthetic_badge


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
        """A widget's choices belong to one cohort."""
        return f"{name} {self.cohort.about.name}"


def pick_cohort(
    workspace: Workspace, with_endpoint: bool = True, with_limit: bool = True
) -> Selection:
    """Lays its controls into the current row."""
    names = cohort_names(workspace)
    if (chosen := st.session_state.get("cohort")) and chosen not in names:
        st.session_state["lost cohort"] = chosen
    forget = partial(st.session_state.pop, "lost cohort", None)
    name = steady_selectbox("Cohort", names, "cohort", on_change=forget, width=220)
    # Read first, so that it is never newer than what is shown.
    revision = cohort_revision(workspace, name)
    cohort = open_cohort(workspace, name)
    if presenting() and name != GBSG2:
        cohort = without_identifiers(cohort)
    endpoint = limit = None
    if with_endpoint:
        endpoint = choose_one(
            "Endpoint", cohort.endpoints, ENDPOINTS.__getitem__, f"endpoint {name}", width=240
        )
    if with_limit:
        limit = st.number_input(
            "Time limit, months",
            1,
            1200,
            None,
            12,
            key=f"limit {name}",
            placeholder="None",
            persist_state="session",
            width=170,
        )
    with st.popover("Filter", icon=":material/filter_list:"):
        filters = _filters(cohort)
    if filters:
        st.badge(
            literal(", ".join(cohort.title(f.column) for f in filters if f.comparison != "<=")),
            icon=":material/filter_list:",
        )
    if cohort.about.synthetic:
        synthetic_badge()
    return Selection(workspace, cohort, filters, endpoint, limit, revision)


def lost_cohort() -> str | None:
    """The chosen cohort that was no longer there, until the user chooses another."""
    return st.session_state.get("lost cohort")


def _filters(cohort: Cohort) -> list[Filter]:
    name = cohort.about.name
    filters = []
    for column in choose_many(
        "Filter by", cohort.variables, cohort.title, f"filters {name}", width=380
    ):
        values, title = cohort.patients[column], literal(cohort.title(column))
        if is_continuous(values):
            whole = (float(values.min()), float(values.max()))
            if ends := choose_range(title, *whole, f"range {name} {column}"):
                filters += [Filter(column, ">=", ends[:1]), Filter(column, "<=", ends[1:])]
            continue
        key = f"levels {name} {column}"
        # A value that nobody has any more stays chosen, or the filter would let everyone through.
        options = list(dict.fromkeys([*levels(values), *st.session_state.get(key, ())]))
        if kept := choose_many(title, options, partial(level_name, column), key, placeholder="All"):
            filters.append(Filter(column, "=", tuple(kept)))
    return filters
