"""What an import understood, in the figures that would give a misreading away."""

from collections import Counter

from pydantic import BaseModel

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.importing import Draft
from erlens.core.cohorts.vocabulary import EQUIVOCAL, NEGATIVE, POSITIVE, STAGE_NAMES
from erlens.core.survival.kaplan_meier import Curve

_CALLS = (POSITIVE, NEGATIVE, EQUIVOCAL)
_TITLES = FIELD_TITLES | {"receptor_group": "Receptor groups"}


class Outcome(BaseModel):
    n: int
    events: int
    # In months, by the reverse Kaplan-Meier method.
    median_follow_up: float | None
    at_5_years: float | None

    def __str__(self) -> str:
        parts = [f"{self.n:,} patients, {self.events:,} events"]
        if self.median_follow_up is not None:
            parts.append(f"median follow-up {self.median_follow_up:.0f} months")
        if self.at_5_years is not None:
            parts.append(f"{self.at_5_years:.0%} at 5 years")
        return "; ".join(parts)


class ImportSummary(BaseModel):
    name: str
    n: int
    endpoints: list[str]
    outcomes: dict[str, Outcome]
    # Receptors and stage, to the patients with each value.
    counts: dict[str, dict[str, int]]
    # Table, then field, to the column that it was read from.
    matched: dict[str, dict[str, str]]
    notes: list[str]
    # Counts, by reason.
    left_out: dict[str, int]
    unused_values: dict[str, int]

    @classmethod
    def of(cls, draft: Draft) -> "ImportSummary":
        cohort, about = draft.cohort, draft.cohort.about
        fields = ("er", "pr", "her2", "receptor_group", "stage")
        return cls(
            name=about.name,
            n=len(cohort.patients),
            endpoints=cohort.endpoints,
            outcomes={endpoint: _outcome(cohort, endpoint) for endpoint in cohort.endpoints},
            counts={field: _counts(cohort, field) for field in fields if field in cohort.patients},
            matched=draft.matched,
            notes=draft.notes,
            left_out=Counter(remark.reason for remark in about.left_out),
            unused_values=Counter(f"{r.column}: {r.reason}" for r in about.unused_values),
        )

    def count_lines(self) -> list[str]:
        lines = [
            f"{_TITLES[field]}: " + ", ".join(f"{value} {n:,}" for value, n in counts.items())
            for field, counts in self.counts.items()
        ]
        absent = [
            _TITLES[field] for field in ("er", "pr", "her2", "stage") if field not in self.counts
        ]
        return lines + [f"Not found: {', '.join(absent)}"] * bool(absent)


def endpoint_curve(cohort: Cohort, endpoint: str, reverse: bool = False) -> Curve:
    known = cohort.patients[[f"{endpoint}_months", f"{endpoint}_event"]].dropna()
    months, event = known.to_numpy(float).T
    return Curve.fit(months, 1 - event if reverse else event)


def _outcome(cohort: Cohort, endpoint: str) -> Outcome:
    curve = endpoint_curve(cohort, endpoint)
    return Outcome(
        n=curve.at_risk[0],
        events=curve.events.sum(),
        median_follow_up=endpoint_curve(cohort, endpoint, reverse=True).median().value,
        at_5_years=curve.at(60).value,
    )


def _counts(cohort: Cohort, field: str) -> dict[str, int]:
    values = cohort.patients[field]
    values = values.map(STAGE_NAMES) if field == "stage" else values
    counts = values.value_counts()
    order = [value for value in (*_CALLS, *STAGE_NAMES.values()) if value in counts] or counts.index
    unknown = {"unknown": int(values.isna().sum())} if values.isna().any() else {}
    return {value: int(counts[value]) for value in order} | unknown
