"""The controls that narrow a cohort."""

import math
from collections.abc import Sequence
from functools import partial

import streamlit as st

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.identifiers import value_codes
from erlens.core.cohorts.selection import (
    Filter,
    filter_parts,
    is_continuous,
    is_numeric,
    level_name,
    levels,
)
from erlens.core.cohorts.values import parse_number
from erlens.models.errors import UserError
from erlens.pages.widgets.remembered import choose_many, choose_number
from erlens.pages.widgets.text import literal

_ENDS = {">=": "from", "<=": "up to"}


def pick_filters(cohort: Cohort) -> list[Filter]:
    filters = []
    for column in choose_many("Filter by", cohort.variables, cohort.title, _key(cohort), width=380):
        values, title = cohort.patients[column], literal(cohort.title(column))
        ends = [st.session_state.get(_key(cohort, column, sign)) for sign in _ENDS]
        key = _key(cohort, column, "=")
        kept = st.session_state.get(key, ())
        # A choice stays in force if a new table gives its column more values, or fewer.
        if is_numeric(values) and (ends != [None, None] or is_continuous(values) and not kept):
            filters += _ends(cohort, column, title)
            continue
        # A value that nobody has any more stays chosen, or the filter would let everyone through.
        options = list(dict.fromkeys([*levels(values), *kept]))
        if kept := choose_many(title, options, partial(level_name, column), key, placeholder="All"):
            filters.append(Filter(column, "=", tuple(kept)))
    return filters


def set_filters(cohort: Cohort, texts: Sequence[str]) -> list[str]:
    """From an address. Returns those that this cohort cannot take."""
    state, refused = st.session_state, []
    for key in [key for key in state if str(key).startswith(_key(cohort))]:
        del state[key]
    columns = state[_key(cohort)] = []
    for text in texts:
        try:
            column, sign, value = _read(cohort, text)
        except UserError:
            refused.append(text)
            continue
        columns += [column] * (column not in columns)
        key = _key(cohort, column, sign)
        state[key] = list(dict.fromkeys([*state.get(key, ()), value])) if sign == "=" else value
    return refused


def _read(cohort: Cohort, text: str) -> tuple[str, str, str | float]:
    name, sign, given = filter_parts(cohort, text)
    values = cohort.patients[column := cohort.column(name)]
    decoded = {code: value for value, code in value_codes(cohort, column, levels(values)).items()}
    if sign == "=" and (given in decoded or not is_numeric(values)):
        return column, sign, decoded.get(given, given)
    if (
        sign in ("=", *_ENDS)
        and is_numeric(values)
        and not math.isnan(number := parse_number(given))
    ):
        return column, sign, number
    raise UserError(f"'{text}' is not a filter that the page can show.")


def _ends(cohort: Cohort, column: str, title: str) -> list[Filter]:
    filters, values = [], cohort.patients[column]
    with st.container(horizontal=True):
        for (sign, word), edge in zip(_ENDS.items(), (values.min(), values.max()), strict=True):
            key = _key(cohort, column, sign)
            end = choose_number(f"{title} {word}", key, placeholder=f"{edge:.4g}", width=180)
            filters += [] if end is None else [Filter(column, sign, (end,))]
    return filters


def _key(cohort: Cohort, *parts: str) -> str:
    return " ".join([f"filter {cohort.about.name!r}", *parts])
