"""A risk as it is said aloud, the same on a page, at the board and in the report."""

from typing import NamedTuple

from erlens.core.reports.wording import percent, years
from erlens.core.survival.risk import Risk
from erlens.core.survival.risk_model import USUAL_HORIZON

INPUT_TITLES = {
    "age": "age",
    "stage": "stage",
    "activity": "ER activity",
    "size": "size",
    "nodes": "nodes",
    "grade": "grade",
    "pr": "PR",
}
_VERBS = {
    "os": "die, from any cause",
    "pfs": "have their cancer progress",
    "dss": "die of breast cancer",
    "dfs": "have a recurrence",
    "rfs": "relapse",
}


class RiskStatement(NamedTuple):
    title: str
    value: str
    interval: str
    sentence: str
    # The model's other horizons.
    later: str
    source: str
    model: str
    notes: list[str]
    # Of a hundred patients: those who have the event, and those who first die of something else.
    affected: int
    others: int


def usual_month(months: list[int]) -> int:
    """Five years, or as near as the model gets."""
    return max(month for month in months if month <= USUAL_HORIZON)


def risk_statement(risk: Risk, month: int | None = None) -> RiskStatement:
    month = month or usual_month(list(risk.risk))
    low, high = risk.interval[month]
    affected = round(100 * risk.risk[month])
    others = min(round(100 * risk.other_deaths[month]), 100 - affected) if risk.other_deaths else 0
    count = f"about {affected}" if affected else "fewer than 1"
    sentence = f"Of 100 similar patients, {count} would {_VERBS[risk.endpoint]}"
    # The colours are those of the icon array.
    sentence += f" (orange), and {others} would first die of something else (blue)" * bool(others)
    later = [f"{percent(v).lower()} within {years(m)}" for m, v in risk.risk.items() if m > month]
    titles = INPUT_TITLES | {"stage": f"{risk.staging} stage"}
    *first, last = (titles[name] for name in risk.effects)
    era = f", diagnosed {risk.era}" * bool(risk.era)
    return RiskStatement(
        title=f"Risk of {risk.event} within {years(month)}",
        value=percent(risk.risk[month]),
        interval=f"95% interval {low:.0%} to {high:.0%}",
        sentence=f"{sentence}.",
        later=f"Later: {', '.join(later)}." * bool(later),
        source=f"From {', '.join(first)} and {last}, in {risk.n:,} {risk.population}{era}."
        + " The patients are synthetic." * risk.synthetic,
        model=risk.model,
        notes=risk.notes,
        affected=affected,
        others=others,
    )
