"""Each case on one page, for the tumour board. The layout is case_report.typ."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import imagecodecs
import numpy as np
import typst

from erlens.core.analysis.heterogeneity import heterogeneity
from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.result import Analysis
from erlens.core.cases.case import Case
from erlens.core.cases.details import IncompleteError
from erlens.core.cases.worklist import STATE_TITLES
from erlens.core.reports import findings
from erlens.core.reports.annotated_pictures import field_svg, map_svg
from erlens.core.reports.case_summary import CaseSlide, CaseSummary, SavedField
from erlens.core.reports.map_pictures import panels
from erlens.core.reports.palette import scale_of
from erlens.core.reports.risk_figures import icon_array_svg
from erlens.core.slides.slide import Slide
from erlens.core.store.analyses import stored_analysis
from erlens.core.store.annotations import Annotation
from erlens.core.store.slides import open_slide
from erlens.core.survival.risk import CAVEAT
from erlens.core.version import VERSION
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

# At the size that they are printed, these give about 250 dots an inch.
_MAP_PIXELS, _FIELD_PIXELS = 1800, 810
_MOST_FIELDS = 8


def case_report(workspace: Workspace, case: Case, anonymous: bool = False) -> bytes:
    return board_report(workspace, None, [case], anonymous)


def board_report(
    workspace: Workspace, title: str | None, cases: Sequence[Case], anonymous: bool = False
) -> bytes:
    """With a title, the cases' pages follow a list of them."""
    with TemporaryDirectory() as folder:
        pages = [_Page(Path(folder), CaseSummary(workspace, case, anonymous)) for case in cases]
        content = {
            "board": title,
            "cases": [page.content() for page in pages],
            "footer": f"{CAVEAT} ERLens {VERSION}, {date.today()}.",
        }
        return _typeset(Path(folder), content)


class _Page:
    def __init__(self, folder: Path, summary: CaseSummary) -> None:
        self.folder, self.summary, self.named = folder, summary, not summary.anonymous

    def content(self) -> dict[str, Any]:
        summary, details = self.summary, self.summary.case.details
        accession = details.accession.strip() * self.named
        content = {
            "title": summary.title or "Unnamed patient",
            "name": summary.name,
            "accession": accession * (accession != summary.title),
            "review": summary.review,
            "synthetic": summary.case.synthetic,
            "facts": summary.facts,
            "findings": summary.findings,
            "cautions": summary.cautions,
            "notes": details.notes.strip() * self.named,
            "map": None,
            "heatmaps": [],
            "measurements": self._measurements(),
            "rulers": summary.rulers,
            "provenance": " ".join(self._provenance()),
            **self._risk(),
        }
        fields, lead = summary.fields, summary.lead
        try:
            slide = open_slide(lead.record)
            analysis = stored_analysis(summary.workspace, lead.record, lead.entry.models)
            content["map"] = self._map(slide, analysis)
            if analysis:
                content["heatmaps"] = self._heatmaps(slide, analysis)
                fields = fields or list(_suggested_fields(lead, analysis))
        except UserError:
            content["cautions"] = [*summary.cautions, f"{lead.label}'s file cannot be opened."]
        shown = list(self._fields(fields[:_MOST_FIELDS]))
        heading = "Fields" if summary.fields else "Fields suggested by the model"
        more = f" ({len(shown)} of {len(fields)})" * (len(shown) < len(fields))
        return content | {"fields": shown, "fields_heading": heading + more}

    def _file(self, content: str | bytes, suffix: str = "svg") -> str:
        path = self.folder / f"{sum(1 for _ in self.folder.iterdir())}.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path.name

    def _map(self, slide: Slide, analysis: Analysis | None) -> dict[str, str]:
        summary, lead = self.summary, self.summary.lead
        numbers, kinds = summary.field_numbers, {region.kind for region in lead.record.regions}
        key = [f"{lead.label}, H&E."]
        key += ["Green: the tumour, as outlined by ERLens."] * bool(lead.tumour_mm2)
        key += ["Pink: drawn as tumour."] * ("tumour" in kinds)
        key += ["Dark line: excluded."] * ("exclude" in kinds)
        key += ["Numbered boxes: the fields below."] * any(f.slide is lead for f in summary.fields)
        picture = map_svg(slide, lead.record, analysis, numbers, _MAP_PIXELS)
        return {"file": self._file(picture), "caption": " ".join(key)}

    def _heatmaps(self, slide: Slide, analysis: Analysis) -> list[dict[str, Any]]:
        """Those behind a call."""
        called = {score.layer.key for score, _ in self.summary.calls}
        return [
            scale_of(layer)._asdict()
            | {"title": title, "file": self._file(_jpeg(np.asarray(picture)), "jpg")}
            for title, picture, layer in (
                panels(slide, analysis, self.summary.lead.record) if called else ()
            )
            if layer and layer.key in called
        ]

    def _fields(self, fields: Sequence[SavedField]) -> Iterator[dict[str, str]]:
        for caption, (_, record, _), field in fields:
            # The heading counts those whose file is away.
            with suppress(UserError):
                picture = field_svg(open_slide(record), record, field, _FIELD_PIXELS, self.named)
                yield {"caption": caption, "file": self._file(picture)}

    def _measurements(self) -> list[list[str]]:
        """A row of headings, then a row for each slide. Empty if nothing was measured."""
        slides = self.summary.slides
        measured = {s.label: findings.measured(s.entry.result) for s in slides if s.entry.result}
        names = [name for name in QUANTITIES if any(name in own for own in measured.values())]
        rows = [["", *(QUANTITIES[name].title for name in names)]]
        for slide in slides:
            own = measured.get(slide.label)
            state = [STATE_TITLES[slide.entry.state]]
            rows.append([slide.label, *([own.get(name, "") for name in names] if own else state)])
        return rows if names or len(slides) > 1 else []

    def _risk(self) -> dict[str, Any]:
        if risk := self.summary.risk:
            icons = self._file(icon_array_svg(risk.affected, risk.others))
            return {"risk": risk._asdict() | {"icons": icons}, "no_risk": ""}
        # The reader is told why a patient gets none, but not what is still to be typed.
        why = self.summary.why_no_risk
        return {"risk": None, "no_risk": "" if isinstance(why, IncompleteError) else str(why)}

    def _provenance(self) -> Iterator[str]:
        summary, result = self.summary, self.summary.lead.entry.result
        if self.named:
            yield "; ".join(f"{s.label}: {s.record.name}" for s in summary.slides) + "."
        used = [summary.lead.entry.models["tumour"]] * bool(result)
        for model in (*used, *(score.model for score, _ in summary.calls)):
            yield findings.model_text(model)
        if result and result.agreement:
            agreed = (f"{QUANTITIES[n].title.lower()} {r:.2f}" for n, r in result.agreement.items())
            yield f"Correlation with annotators, on small fields: {', '.join(agreed)}."
        if summary.risk:
            yield f"Risk model: {summary.risk.model}."


def _suggested_fields(slide: CaseSlide, analysis: Analysis) -> Iterator[SavedField]:
    """Both ends of the first map's gallery, for a case that has no fields of its own."""
    spreads = heterogeneity(analysis, slide.record, 1, slide.record.rejected)
    for spread in list(spreads.values())[:1]:
        for title, ((x, y, side, _),) in spread.galleries.items():
            field = Annotation(id="0" * 32, kind="field", points=((x, y), (x + side, y + side)))
            yield SavedField(title, slide, field)


def _jpeg(pixels: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(pixels, 90, subsampling="444"))


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()


def _typeset(folder: Path, content: dict[str, Any]) -> bytes:
    layout = folder / "report.typ"
    layout.write_bytes(Path(__file__).with_suffix(".typ").read_bytes())

    def compiled(standards: list[Any]) -> bytes:
        # As data, so that nothing a user typed is read as markup.
        inputs = {"content": json.dumps(content)}
        return typst.compile(
            layout, font_paths=_fonts(), sys_inputs=inputs, pdf_standards=standards
        )

    try:
        # PDF/A refuses a character that no font has, where plain PDF would print an empty box.
        return compiled(["a-2b"])
    except typst.TypstError:
        content["footer"] += " Some characters print as boxes: install the Noto fonts."
        return compiled([])
