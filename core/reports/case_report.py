"""A case on one page, for the tumour board. The layout is case_report.typ."""

import json
from collections.abc import Sequence
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import imagecodecs
import numpy as np
import typst

from erlens.core.analysis.heterogeneity import Heterogeneity, heterogeneity
from erlens.core.cases.case import Case
from erlens.core.cases.pooling import Pooled, case_risk, pooled_scores
from erlens.core.cases.worklist import Entry, entries_of
from erlens.core.reports import findings
from erlens.core.reports.map_pictures import histogram_svg, panels
from erlens.core.reports.palette import scale_of
from erlens.core.reports.stand_ins import stand_in
from erlens.core.reports.wording import measurement_text
from erlens.core.slides.deepzoom import field_jpeg
from erlens.core.store.analyses import stored_analysis
from erlens.core.store.slides import SlideRecord, open_slide
from erlens.core.survival.risk import CAVEAT
from erlens.core.version import VERSION
from erlens.core.workspace import Workspace
from erlens.models.card import EVIDENCE_MEANINGS
from erlens.models.errors import UserError
from erlens.models.registry import Model

# Beyond these, a slide has its line and no pictures.
_MOST_PICTURED = 3
_FIELDS = 3


class _Page:
    """The files that the layout reads."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._count = folder, 0

    def add(self, content: bytes, suffix: str = "jpg") -> str:
        self._count += 1
        (self.folder / f"{self._count}.{suffix}").write_bytes(content)
        return f"{self._count}.{suffix}"


def case_report(workspace: Workspace, case: Case, anonymous: bool = False) -> bytes:
    entries = entries_of(workspace, case.slides)
    pooled = pooled_scores(entries)
    largest = sorted(entries, key=lambda e: -e.result.tumour_mm2 if e.result else 1)
    with TemporaryDirectory() as folder:
        page, extremes = _Page(Path(folder)), _Extremes()
        slides = []
        for number, (record, entry) in enumerate(zip(case.slides, entries, strict=True), 1):
            label = stand_in(workspace, "Slide", entry.path) if anonymous else f"Slide {number}"
            name = label if anonymous else f"{label}: {record.name}"
            slides.append(_slide(case, record, entry, name))
            if entry.result and any(entry is other for other in largest[:_MOST_PICTURED]):
                slides[-1] |= _pictures(workspace, page, record, entry, label, extremes)
        patient = case.patient
        if anonymous and patient:
            patient = stand_in(workspace, "Patient", patient)
        content = {
            "title": patient or (slides[0]["name"] if anonymous else case.slides[0].name),
            "details": findings.details_text(case.details),
            "notes": "" if anonymous else case.details.notes,
            "synthetic": case.synthetic,
            "edited": any(record.edits for record in case.slides),
            "scores": [_score(score) for score in pooled.values()],
            "risk": _risk(workspace, case, pooled),
            "slides": slides,
            "galleries": extremes.galleries(page),
            "models": [_model(model) for model in entries[0].models.values()],
            "footer": f"{CAVEAT} ERLens {VERSION}, {date.today()}.",
        }
        return _typeset(page.folder, content)


def _slide(case: Case, record: SlideRecord, entry: Entry, name: str) -> dict[str, Any]:
    remarks = []
    if result := entry.result:
        remarks = [result.reason, findings.doubt_text(result), findings.left_out_text(result)]
    if record.edits:
        remarks.append(f"Edited: {', '.join(record.edits)}.")
    if record.regions:
        remarks.append("Pink lines are drawn tumour, and dark ones are excluded.")
    remarks.append(findings.scale_text(record))
    remarks += findings.cautions(
        record, (model.card for model in entry.models.values()), case.slides
    )
    return {
        "name": name,
        "findings": findings.entry_lines(entry),
        "measurements": findings.measurement_rows(entry.result) if entry.result else [],
        "remarks": [remark for remark in remarks if remark],
        "panels": [],
    }


class _Extremes:
    """The most extreme fields over all of a case's slides."""

    def __init__(self) -> None:
        self._found: dict[str, list[tuple[float, str, SlideRecord, tuple[int, int, int]]]] = {}

    def add(self, record: SlideRecord, label: str, spread: Heterogeneity, comparable: bool) -> None:
        """A map-only model's level differs from slide to slide, so its fields are from one."""
        for sign, (title, fields) in zip((-1, 1), spread.galleries.items(), strict=False):
            if title in self._found and not comparable:
                continue
            self._found.setdefault(title, []).extend(
                (sign * field.value, label, record, field[:3]) for field in fields
            )

    def galleries(self, page: _Page) -> list[dict[str, Any]]:
        return [
            {
                "title": title,
                "fields": [
                    {
                        "caption": caption,
                        "file": page.add(field_jpeg(open_slide(record), *box, 384)),
                    }
                    for _, caption, record, box in sorted(fields, key=lambda f: f[0])[:_FIELDS]
                ],
            }
            for title, fields in self._found.items()
        ]


def _pictures(
    workspace: Workspace,
    page: _Page,
    record: SlideRecord,
    entry: Entry,
    label: str,
    extremes: _Extremes,
) -> dict[str, Any]:
    try:
        slide, analysis = open_slide(record), stored_analysis(workspace, record, entry.models)
    except UserError:
        return {"name": f"{label} (its file cannot be opened, so it has no pictures)"}
    spreads = heterogeneity(analysis, record, _FIELDS) if analysis else {}
    for key, found in spreads.items():
        extremes.add(record, label, found, entry.models[key].card.evidence == "patient")
    shown = []
    he, _, *maps = panels(slide, analysis, record) if analysis else [None, None]
    for title, picture, layer in filter(None, (he, *maps)):
        jpeg = imagecodecs.jpeg8_encode(np.asarray(picture), 90, subsampling="444")
        shown.append({"title": title, "file": page.add(bytes(jpeg))})
        if layer is None:
            outlined = ". Green: the tumour" * bool(entry.result and entry.result.tumour_mm2)
            width = slide.width * slide.known_mpp() / 1000
            shown[-1]["caption"] = f"{width:.1f} mm across{outlined}"
            continue
        shown[-1] |= scale_of(layer)._asdict()
        if spread := spreads.get(layer.key):
            shown[-1]["histogram"] = page.add(
                histogram_svg(layer, spread.histogram).encode(), "svg"
            )
            shown[-1]["caption"] = findings.shares_text(spread.shares) if spread.shares else ""
    return {"panels": shown}


def _score(pooled: Pooled) -> dict[str, Any]:
    card = pooled.model.card
    call = findings.call_text(card, pooled.value)
    return {
        "title": pooled.layer.title,
        "evidence": card.evidence,
        "call": call,
        "remark": findings.agreement_text(pooled) if call else findings.NO_PATIENT_SCORE,
        "discordant": bool(call) and pooled.discordant,
    }


def _risk(workspace: Workspace, case: Case, pooled: dict[str, Pooled]) -> Sequence[str]:
    try:
        risk = case_risk(workspace, case, pooled)
    except UserError as error:
        return ("Risk", "", "", str(error))
    *answer, source = findings.risk_texts(risk)
    return (*answer, " ".join([source, *risk.notes]))


def _model(model: Model) -> list[str]:
    card = model.card
    tested = [m for m in card.performance if m.chance is not None][:1]
    results = "".join(f" {measurement_text(m)} on {m.n:,} {m.unit}." for m in tested)
    return [
        card.title,
        f"{card.name}, version {model.digest[:8]}{', synthetic' * card.synthetic}",
        card.evidence,
        f"{EVIDENCE_MEANINGS[card.evidence]}{results} {card.summary}",
    ]


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()


def _typeset(folder: Path, content: dict[str, Any]) -> bytes:
    layout = folder / "report.typ"
    layout.write_bytes(Path(__file__).with_suffix(".typ").read_bytes())

    def compiled(standards: list[Any]) -> bytes:
        # As data, so that nothing a user typed is read as markup.
        inputs = {"case": json.dumps(content)}
        return typst.compile(
            layout, font_paths=_fonts(), sys_inputs=inputs, pdf_standards=standards
        )

    try:
        # PDF/A refuses a character that no font has, where plain PDF would print an empty box.
        return compiled(["a-2b"])
    except typst.TypstError:
        content["footer"] += " Some characters print as boxes: install the Noto fonts."
        return compiled([])
