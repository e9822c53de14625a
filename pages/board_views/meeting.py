"""The view that a meeting looks at."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

import streamlit as st

from erlens.core.reports.case_summary import CaseSummary
from erlens.core.reports.risk_figures import icon_array_svg
from erlens.core.reports.risk_statement import RiskStatement
from erlens.pages.widgets.components import component_parts
from erlens.pages.widgets.viewer.routes import picture_url

_PARTS = component_parts(__file__, "meeting")


def show_meeting(board_id: str, summaries: Sequence[CaseSummary]) -> None:
    meeting = st.components.v2.component("meeting", **_PARTS, isolate_styles=False)
    meeting(key="meeting", data={"board": board_id, "cases": list(map(_case, summaries))})


def _case(summary: CaseSummary) -> dict[str, Any]:
    rulers = [f"{what}: {length}." for what, length in summary.rulers]
    return {
        "name": summary.name,
        "synthetic": summary.case.synthetic,
        "facts": summary.facts,
        "findings": summary.findings + rulers,
        "cautions": summary.cautions,
        "risk": summary.risk and summary.risk._asdict(),
        "icons": summary.risk and _icons(summary.risk),
        "why": str(summary.why_no_risk or ""),
        "steps": [
            dict(zip(("id", "caption", "url", "link"), s, strict=True)) for s in _steps(summary)
        ],
    }


def _icons(risk: RiskStatement) -> str:
    svg = icon_array_svg(risk.affected, risk.others)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def _steps(summary: CaseSummary) -> Iterator[tuple[str, str, str, str]]:
    """Each slide that has something to show, with its fields after it, and then the risk."""
    for slide in summary.slides:
        fields = [saved for saved in summary.fields if saved.slide is slide]
        if fields or slide.tumour_mm2 or slide is summary.lead:
            link = f"/slide?slide={slide.record.id}"
            caption = f"{slide.label}, H&E." + " Green: the tumour." * bool(slide.tumour_mm2)
            yield slide.record.id, caption, picture_url(summary, slide.record), link
            for caption, _, field in fields:
                yield field.id, caption, picture_url(summary, slide.record, field.id), link
    if risk := summary.risk:
        caption = f"{risk.title}. {risk.sentence}"
        yield f"risk {summary.lead.record.id}", caption, _icons(risk), ""
