"""The fields of a case's record: what each is called, and what it may hold."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from erlens.core.cohorts.pathology import FEMALE, LARGEST_MM, MALE, MOST_NODES
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE, STAGE_NAMES
from erlens.core.survival.risk import AGES

MAX_NOTES = 2000


@dataclass(frozen=True)
class DetailField:
    # In a sentence, and on the form.
    title: str
    label: str
    kind: Literal["choice", "number", "text", "date"] = "choice"
    options: Mapping[Any, str] = field(default_factory=dict)
    # Of a number, or of a text's length.
    limits: tuple[float, float] = (0, 100)
    whole: bool = False
    # What an empty box shows.
    placeholder: str = ""
    # It may name someone, so it is hidden from an audience and is not quoted in the history.
    private: bool = False

    @property
    def rule(self) -> str:
        low, high = self.limits
        number = f"a {'whole ' * self.whole}number from {low:g} to {high:g}"
        rules = {"number": number, "text": f"text of up to {high:,g} characters", "date": "a date"}
        return f"{self.label} takes {rules.get(self.kind, 'one of its choices')}."

    def allows(self, value: object) -> bool:
        low, high = self.limits
        if self.kind == "text":
            return isinstance(value, str) and len(value) <= high
        if value is None or self.kind == "choice":
            return value is None or value in self.options
        if self.kind == "date":
            with suppress(ValueError):
                return date.fromisoformat(str(value)).isoformat() == value
        elif isinstance(value, int | float):
            return low <= value <= high and not (self.whole and value % 1)
        return False

    def words(self, value: Any) -> str:
        if self.kind == "date":
            return f"{date.fromisoformat(value):%d %b %Y}".lstrip("0")
        return self.options.get(value) or (f"{value:g}" if self.kind == "number" else str(value))


def _named(*values: str) -> dict[str, str]:
    return {value: value[0].upper() + value[1:] for value in values}


_STATUS = _named(POSITIVE, NEGATIVE)
_SPECIMENS = ("core biopsy", "vacuum-assisted biopsy", "excision", "mastectomy", "other")
_TYPES = (
    "no special type (ductal)",
    "lobular",
    "mixed ductal and lobular",
    "tubular",
    "cribriform",
    "mucinous",
    "micropapillary",
    "apocrine",
    "metaplastic",
    "other",
)
_PREFIXES = {"c": "Clinical (c)", "yp": "After treatment (yp)", "yc": "After treatment (yc)"}
FIELDS = {
    "age": DetailField("age", "Age at diagnosis", "number", {}, AGES, True, "Years"),
    "sex": DetailField("sex", "Sex", options=_named(FEMALE, MALE)),
    "stage": DetailField("stage", "Stage", options=STAGE_NAMES),
    "stage_prefix": DetailField(
        "kind of stage", "Kind of stage", options=_PREFIXES, placeholder="Pathological"
    ),
    "er": DetailField("ER", "ER", options=_STATUS),
    "er_percent": DetailField("ER percentage", "ER, %", "number"),
    "pr": DetailField("PR", "PR", options=_STATUS),
    "pr_percent": DetailField("PR percentage", "PR, %", "number"),
    "her2": DetailField("HER2", "HER2", options=_STATUS),
    "her2_score": DetailField("HER2 score", "HER2 score", options=_named("0", "1+", "2+", "3+")),
    "size": DetailField("size", "Size, mm", "number", limits=(0.1, LARGEST_MM)),
    "nodes": DetailField("positive nodes", "Positive nodes", "number", {}, (0, MOST_NODES), True),
    "grade": DetailField("grade", "Grade", options={1: "1", 2: "2", 3: "3"}),
    "ki67": DetailField("Ki-67", "Ki-67, %", "number"),
    "tumour_type": DetailField("type", "Type", options=_named(*_TYPES), placeholder="Not given"),
    "specimen": DetailField(
        "specimen", "Specimen", options=_named(*_SPECIMENS), placeholder="Not given"
    ),
    "side": DetailField("side", "Side", options=_named("left", "right")),
    "accession": DetailField("accession", "Accession", "text", private=True),
    "reviewer": DetailField("reviewer", "Reviewed by", "text", private=True),
    "reviewed_on": DetailField("date of review", "Reviewed on", "date", private=True),
    "notes": DetailField("notes", "Notes", "text", limits=(0, MAX_NOTES), private=True),
}
DETAIL_TITLES = {name: each.title for name, each in FIELDS.items()} | {"risk_model": "risk model"}
