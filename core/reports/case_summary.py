"""A case in words and numbers. The case page, the board and the report all draw on this."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from erlens.core.cases.case import Case
from erlens.core.cases.detail_fields import FIELDS
from erlens.core.cases.details import Details
from erlens.core.cases.pooling import Pooled, case_risk, pooled_scores
from erlens.core.cases.worklist import STATE_TITLES, Entry, entries_of
from erlens.core.reports import findings
from erlens.core.reports.risk_statement import RiskStatement, risk_statement
from erlens.core.reports.stand_ins import stand_in
from erlens.core.reports.wording import length_text
from erlens.core.store.annotations import Annotation
from erlens.core.store.slides import SlideRecord
from erlens.core.survival.risk import Risk
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

_NONE_OUTLINED = "No tumour is outlined, which does not rule one out."


class CaseSlide(NamedTuple):
    # Such as "Slide 2".
    label: str
    record: SlideRecord
    entry: Entry

    @property
    def tumour_mm2(self) -> float:
        return self.entry.result.tumour_mm2 if self.entry.result else 0


class SavedField(NamedTuple):
    caption: str
    slide: CaseSlide
    field: Annotation


@dataclass(frozen=True)
class CaseSummary:
    """An `anonymous` one holds no name, and nothing that was typed freely."""

    workspace: Workspace
    case: Case
    anonymous: bool

    @cached_property
    def slides(self) -> list[CaseSlide]:
        records = self.case.slides
        slides: list[CaseSlide] = []
        for record, entry in zip(records, entries_of(self.workspace, records), strict=True):
            label = f"Slide {len(slides) + 1}"
            if self.anonymous:
                label = stand_in(self.workspace, "Slide", entry.path)
            slides.append(CaseSlide(label, record, entry))
        return slides

    @property
    def lead(self) -> CaseSlide:
        """The one with most tumour."""
        return max(self.slides, key=lambda slide: (slide.tumour_mm2, bool(slide.entry.result)))

    @property
    def title(self) -> str:
        """Empty for a case that only its file's name stands for."""
        if not self.anonymous:
            return self.case.patient or self.case.details.accession.strip()
        patient = self.case.patient
        return stand_in(self.workspace, "Patient", patient) if patient else self.slides[0].label

    @property
    def name(self) -> str:
        return self.title or self.case.slides[0].name

    @property
    def facts(self) -> list[tuple[str, str]]:
        return list(facts_of(self.case.details))

    @property
    def review(self) -> str:
        details = self.case.details
        who = f" by {details.reviewer.strip()}" * bool(details.reviewer.strip())
        when = details.reviewed_on and f" on {FIELDS['reviewed_on'].words(details.reviewed_on)}"
        return f"Reviewed{who}{when or ''}" if (who or when) and not self.anonymous else ""

    @cached_property
    def pooled(self) -> dict[str, Pooled]:
        return pooled_scores([slide.entry for slide in self.slides])

    @property
    def calls(self) -> list[tuple[Pooled, str]]:
        """Only a model that was tested on patients makes one."""
        made = ((s, findings.call_text(s.model.card, s.value)) for s in self.pooled.values())
        return [(score, call) for score, call in made if call]

    @property
    def tumour_sentence(self) -> str:
        analysed = [slide for slide in self.slides if slide.entry.result]
        outlined = [slide for slide in analysed if slide.tumour_mm2]
        if len(self.slides) == 1 and self.lead.entry.state not in ("scored", "too_little_tumour"):
            return f"{STATE_TITLES[self.lead.entry.state]}."
        if not outlined:
            return _NONE_OUTLINED if analysed else "No slide has been analysed."
        area = f"{sum(slide.tumour_mm2 for slide in outlined):.2f} mm²"
        if len(self.slides) > 1:
            return (
                f"Tumour is outlined on {len(outlined)} of {len(self.slides)} slides, over {area}."
            )
        assert self.lead.entry.result
        tissue = self.lead.entry.result.tissue_mm2
        return f"Tumour is outlined over {area}, in {tissue:.1f} mm² of tissue."

    @property
    def findings(self) -> list[str]:
        return [self.tumour_sentence] + [
            f"{findings.layer_words(score.layer)}: {call}. {findings.agreement_text(score)}"
            for score, call in self.calls
        ]

    @property
    def cautions(self) -> list[str]:
        found = []
        for slide in self.slides:
            record, entry, result = slide.record, slide.entry, slide.entry.result
            # Why there is no score matters only where there could have been one.
            scoring = any(model.card.evidence == "patient" for model in entry.models.values())
            unscored = result and (scoring or result.status != "too_little_tumour")
            remarks = [result.reason if result and unscored else None]
            remarks += [findings.doubt_text(result) if result else None]
            remarks += [f"Edited: {', '.join(record.edits)}."] * bool(record.edits)
            remarks += [
                findings.left_out_text(result) if result else None,
                findings.scale_text(record),
            ]
            cards = (model.card for model in entry.models.values())
            remarks += findings.cautions(record, cards, self.case.slides)
            if text := " ".join(filter(None, remarks)):
                found.append(self._of(slide, text))
        return found

    @cached_property
    def fields(self) -> list[SavedField]:
        return [
            SavedField(self._caption(number, slide, field), slide, field)
            for number, (slide, field) in enumerate(self._annotations("field"), 1)
        ]

    @property
    def field_numbers(self) -> dict[str, int]:
        return {saved.field.id: number for number, saved in enumerate(self.fields, 1)}

    @property
    def rulers(self) -> list[tuple[str, str]]:
        """What each measures, and its length."""
        return [
            (self._of(slide, self._name(ruler) or "Length"), length_text(ruler.length * mpp))
            for slide, ruler in self._annotations("ruler")
            if (mpp := slide.record.mpp)
        ]

    @cached_property
    def _risk(self) -> Risk | UserError:
        try:
            return case_risk(self.workspace, self.case, self.pooled)
        except UserError as error:
            return error

    @cached_property
    def risk(self) -> RiskStatement | None:
        return risk_statement(self._risk) if isinstance(self._risk, Risk) else None

    @property
    def why_no_risk(self) -> UserError | None:
        return self._risk if isinstance(self._risk, UserError) else None

    def _annotations(self, kind: str) -> Iterator[tuple[CaseSlide, Annotation]]:
        for slide in self.slides:
            yield from ((slide, each) for each in slide.record.annotations if each.kind == kind)

    def _name(self, annotation: Annotation) -> str:
        return "" if self.anonymous else annotation.name.strip()

    def _caption(self, number: int, slide: CaseSlide, field: Annotation) -> str:
        caption = f"{number}. {self._name(field)}" if self._name(field) else f"Field {number}"
        return caption + f" ({slide.label})" * (len(self.slides) > 1)

    def _of(self, slide: CaseSlide, text: str) -> str:
        return f"{slide.label}: {text}" if len(self.slides) > 1 else text


def facts_of(details: Details) -> Iterator[tuple[str, str]]:
    """Each label with its value, for what has been entered."""

    def words(name: str, form: str = "{}") -> str:
        value = details.known(name)
        return "" if value is None else form.format(FIELDS[name].words(value))

    prefix = f"{details.stage_prefix} " if details.stage_prefix else ""
    parts = {
        "Age": [words("age")],
        "Sex": [words("sex")],
        "Side": [words("side")],
        "Specimen": [words("specimen")],
        "Type": [words("tumour_type")],
        "Grade": [words("grade")],
        "Size": [words("size", "{} mm")],
        "Positive nodes": [words("nodes")],
        "Stage": [words("stage", prefix + "{}")],
        "ER": [words("er"), words("er_percent", "{}%")],
        "PR": [words("pr"), words("pr_percent", "{}%")],
        "HER2": [words("her2"), words("her2_score")],
        "Ki-67": [words("ki67", "{}%")],
    }
    yield from ((label, ", ".join(filter(None, own))) for label, own in parts.items() if any(own))
