"""Choosing a cohort and narrowing it."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.identifiers import without_identifiers
from erlens.core.cohorts.library import GBSG2, cohort_names, open_cohort
from erlens.core.cohorts.selection import Filter, Sample, is_continuous, level_name, levels
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.widgets.choices import steady_selectbox
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.text import literal, synthetic_badge


@dataclass(frozen=True)
class Selection:
    workspace: Workspace
    cohort: Cohort
    filters: list[Filter]
    endpoint: str | None
    limit: float | None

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
    name = steady_selectbox("Cohort", cohort_names(workspace), "cohort", width=220)
    cohort = open_cohort(workspace, name)
    if presenting() and name != GBSG2:
        cohort = without_identifiers(cohort)
    endpoint = limit = None
    if with_endpoint:
        endpoint = st.selectbox(
            "Endpoint",
            cohort.endpoints,
            format_func=ENDPOINTS.__getitem__,
            key=f"endpoint {name}",
            persist_state="session",
            width=240,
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
    return Selection(workspace, cohort, filters, endpoint, limit)


def _filters(cohort: Cohort) -> list[Filter]:
    name = cohort.about.name
    filters = []
    chosen = st.multiselect(
        "Filter by",
        cohort.variables,
        format_func=cohort.title,
        key=f"filters {name}",
        persist_state="session",
        width=380,
    )
    for column in chosen:
        values, title, key = (
            cohort.patients[column],
            literal(cohort.title(column)),
            f"filter {name} {column}",
        )
        if is_continuous(values):
            whole = (float(values.min()), float(values.max()))
            low, high = st.slider(title, *whole, whole, key=key, persist_state="session")
            if (low, high) != whole:
                filters += [Filter(column, ">=", (low,)), Filter(column, "<=", (high,))]
        elif kept := st.multiselect(
            title,
            levels(values),
            format_func=partial(level_name, column),
            key=key,
            placeholder="All",
            persist_state="session",
        ):
            filters.append(Filter(column, "=", tuple(kept)))
    return filters
