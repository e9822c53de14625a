"""A multivariable Cox analysis of a cohort's columns."""

from collections.abc import Sequence

from pydantic import BaseModel

from erlens.core.cohorts.selection import Sample
from erlens.core.survival.concordance import concordance
from erlens.core.survival.cox import CoxFit
from erlens.core.survival.design import Design, hazard_ratio
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.nested import Added, Nested, compare_nested
from erlens.core.survival.subgroups import Interaction, effect_term, interaction
from erlens.models.errors import UserError

EVENTS_PER_TERM = 10


class Term(BaseModel):
    # Per unit of the column, as R reports them.
    coef: float
    se: float
    p: float
    # Per the step that the label names: [value, low, high].
    label: str
    hazard_ratio: Estimate
    proportional_hazards_p: float
    # With its column alone in the model, on the same patients.
    univariable: Estimate
    univariable_p: float


class Regression(BaseModel):
    endpoint: str
    n: int
    events: int
    concordance: float | None
    concordance_interval: tuple[float | None, float | None]
    terms: dict[str, Term]
    proportional_hazards_p: float
    left_out: dict[str, int]
    notes: list[str]
    added: Added | None = None
    nested: Nested | None = None
    # The titles of the columns.
    strata: list[str] = []
    # The term whose ratio is given by subgroup.
    effect: str | None = None
    interactions: list[Interaction] = []


def regress(
    sample: Sample,
    endpoint: str,
    columns: Sequence[str],
    limit: float | None = None,
    add: Sequence[str] = (),
    strata: Sequence[str] = (),
    subgroups: Sequence[str] = (),
) -> tuple[Regression, Sample]:
    """With `add`, the model holds those columns too, and is compared with the one without them.

    `subgroups` are for the added column or, without one, for the only covariate.
    """
    columns, add, strata = (list(dict.fromkeys(names)) for names in (columns, add, strata))
    if not columns:
        raise UserError("Choose at least one variable.")
    every, title = [*columns, *add, *strata], sample.cohort.title
    for column in every:
        if every.count(column) > 1:
            role = "a covariate" if column in columns else "added"
            other = "be added" if column in columns and column in add else "be a stratum"
            raise UserError(
                f"'{title(column)}' is {role} already, so it cannot {other}. Give it once."
            )
    follow_up = sample.having(*every).followed(endpoint, limit)
    design = Design.of(follow_up, [*columns, *add], strata)
    fit = design.fit(list(design.x))
    terms, events = _terms(design, fit, [*columns, *add]), int(follow_up.event.sum())
    notes = [
        f"{term.label}: the effect changes with time (p = {term.proportional_hazards_p:.2g}), "
        "so its ratio is an average."
        for term in terms.values()
        if term.proportional_hazards_p < 0.05
    ]
    if events < EVENTS_PER_TERM * len(terms):
        notes.append(f"{events} events are few for {len(terms)} terms: expect overfitting.")
    effect = effect_term(design, add or columns) if subgroups else None
    interactions = [interaction(design, effect, c) for c in dict.fromkeys(subgroups) if effect]
    index = concordance(follow_up.months, follow_up.event, design.risk(fit), design.strata)
    added, nested = compare_nested(design, fit, columns, add) if add else (None, None)
    regression = Regression(
        endpoint=endpoint,
        n=len(design.x),
        events=events,
        concordance=index.value,
        concordance_interval=(index.low, index.high),
        terms=terms,
        proportional_hazards_p=fit.proportional_hazards_p()[1],
        left_out=follow_up.sample.left_out_counts,
        notes=notes + [tested.note for tested in interactions if tested.note],
        added=added,
        nested=nested,
        strata=list(map(title, strata)),
        effect=effect,
        interactions=interactions,
    )
    return regression, follow_up.sample


def _terms(design: Design, fit: CoxFit, columns: Sequence[str]) -> dict[str, Term]:
    alone = {column: design.fit(design.terms_of([column])) for column in columns}
    terms = {}
    for at, drift in enumerate(fit.proportional_hazards_p()[0]):
        column, label, step = design.meanings[name := fit.names[at]]
        ratio, p = hazard_ratio(fit, name, step)
        univariable, univariable_p = hazard_ratio(alone[column], name, step)
        terms[name] = Term(
            coef=fit.coef[at],
            se=fit.se[at],
            p=p,
            label=label,
            hazard_ratio=ratio,
            proportional_hazards_p=drift,
            univariable=univariable,
            univariable_p=univariable_p,
        )
    return terms
