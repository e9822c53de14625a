"""One variable's hazard ratio within subgroups, and the test of whether it differs between them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.selection import FollowUp, groups_of, is_continuous
from erlens.core.survival.cox import MIN_EVENTS
from erlens.core.survival.design import Design, hazard_ratio
from erlens.core.survival.kaplan_meier import Estimate
from erlens.models.errors import UserError


class Subgroup(BaseModel):
    name: str
    n: int
    events: int
    # None with too few events.
    hazard_ratio: Estimate | None = None


class Interaction(BaseModel):
    title: str
    subgroups: list[Subgroup]
    # Of the likelihood-ratio test against one ratio for all. None where `note` says why not.
    p: float | None = None
    note: str = ""


def effect_term(design: Design, columns: Sequence[str]) -> str:
    terms = design.terms_of(columns)
    if len(terms) != 1:
        raise UserError(
            "Subgroups show one hazard ratio. Add exactly one variable: a number, or one with two "
            "values."
        )
    return terms[0]


def interaction(design: Design, term: str, column: str) -> Interaction:
    """From one model, in which each subgroup has a level and a slope of its own."""
    follow_up, meaning = design.follow_up, design.meanings[term]
    values, title = follow_up.sample.rows[column], follow_up.sample.cohort.title(column)
    if column == meaning.column:
        raise UserError(f"'{title}' cannot make subgroups for itself. Choose another column.")
    known = values.notna().to_numpy()
    if not known.any():
        raise UserError(f"None of these patients has a value for {title}. Choose another column.")
    groups, members = groups_of(values[known]), {}
    for name in groups.categories:
        members[name] = known.copy()
        members[name][known] = groups == name
    subgroups = [
        Subgroup(name=name, n=rows.sum(), events=follow_up.event[rows].sum())
        for name, rows in members.items()
    ]
    effect = design.x[term].to_numpy()
    usable = [s for s in subgroups if s.events >= MIN_EVENTS and np.ptp(effect[members[s.name]])]
    result = Interaction(title=title, subgroups=subgroups)
    if len(usable) < 2:
        result.note = f"No test by {title}: fewer than two subgroups have {MIN_EVENTS} events."
        return result
    # The subgroups' levels take the place of a covariate that they are made of.
    repeated = [] if is_continuous(values) else design.terms_of([column])
    others = design.x.drop(columns=[term, *repeated])
    levels = {f"{title}: {s.name}": members[s.name] for s in usable[1:]}
    slopes = {f"{meaning.label} in {s.name}": effect * members[s.name] for s in usable}
    x = pd.concat([others, pd.DataFrame({**levels, **slopes, term: effect})], axis=1)
    rows = np.any([members[s.name] for s in usable], axis=0)
    narrowed = _narrowed(design, x, rows)
    shared = _independent(narrowed, [*others, *levels])
    try:
        apart, together = narrowed.fit([*shared, *slopes]), narrowed.fit([*shared, term])
    except UserError as error:
        result.note = f"No test by {title}. {error}"
        return result
    for subgroup, slope in zip(usable, slopes, strict=True):
        subgroup.hazard_ratio = hazard_ratio(apart, slope, meaning.step)[0]
    result.p = apart.likelihood_ratio(together)[2]
    if unused := int((~rows).sum()):
        result.note = (
            f"The test by {title} leaves out {unused:,} of the patients, who have no value or are "
            "in too small a subgroup."
        )
    return result


def _narrowed(design: Design, x: pd.DataFrame, rows: np.ndarray) -> Design:
    whole = design.follow_up
    sample = whole.sample.keeping(pd.Series(rows, whole.sample.rows.index), "In no subgroup")
    follow_up = FollowUp(sample, whole.endpoint, whole.months[rows], whole.event[rows])
    strata = None if design.strata is None else design.strata[rows]
    return Design(follow_up, x[rows].astype(float), design.meanings, strata)


def _independent(design: Design, terms: Sequence[str]) -> list[str]:
    """Those that the earlier terms and the strata do not already explain, in these patients."""
    x = design.x[list(terms)]
    strata = np.zeros(len(x)) if design.strata is None else design.strata
    within, kept = x - x.groupby(strata).transform("mean"), list[str]()
    for term in terms:
        if np.linalg.matrix_rank(within[[*kept, term]], 1e-8) > len(kept):
            kept.append(term)
    return kept
