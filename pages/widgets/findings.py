"""What an analysis found, said no more strongly than each model's evidence allows."""

from collections.abc import Callable
from itertools import product

import streamlit as st

from core.analysis.records import SlideRecord, open_slide
from core.analysis.scoring import score
from core.analysis.stored import Analysis
from core.cohorts.vocabulary import STAGE_NAMES
from core.reports.geojson import write_regions
from core.reports.slide_files import heatmap_csv, overview_png, slide_result
from core.survival.risk import Patient, accepts, predict
from core.survival.risk_model import risk_models
from core.workspace import Workspace
from models.card import TASK_TITLES, ModelCard
from pages.widgets.model_card import evidence_badges, show_card
from pages.widgets.text import literal


def show_findings(record: SlideRecord, analysis: Analysis) -> None:
    result, cards = score(analysis, record.regions), analysis.about.models
    if analysis.about.refusal:
        st.info(f"**No score.** {result.reason}")
        return
    with st.container(horizontal=True):
        st.metric("Tissue", f"{result.tissue_mm2:.1f} mm²")
        st.metric(
            "Tumour",
            f"{result.tumour_mm2:.2f} mm²",
            help="Tissue in the 256-micron tiles that are over half tumour, found or drawn.",
        )
    if result.reason:
        st.info(f"**No score.** {result.reason}")
    if result.edited:
        st.caption(":material/edit: Includes the regions that you drew.")
    if result.damaged_tiles:
        st.warning(f"{result.damaged_tiles} damaged tiles could not be read, and are left out.")
    if any(kept.learnt for kept in record.scores):
        st.caption("A model was trained on this patient, so its score here is flattering.")
    _show_model(cards["tumour"], None)
    for task in result.scores:
        if task in cards:
            _show_model(cards[task], result.scores[task])
        else:
            with st.container(border=True, gap="xxsmall"):
                st.markdown(f"**{TASK_TITLES[task]}**")
                st.caption("This layer needs a model trained on real slides.")
                st.page_link("pages/train.py", label="Train one", icon=":material/add:")
    st.caption(
        f"{result.tiles:,} tiles in {analysis.about.seconds:.1f} s on {literal(result.device)}. "
        "Research use only."
    )


def show_risk(workspace: Workspace, record: SlideRecord) -> None:
    """Only for practice cases: a real patient's receptors are asked on the Risk page."""
    if not (record.synthetic and record.age and record.stage):
        return
    for model, kept in product(risk_models(workspace).values(), record.scores):
        if accepts(model, kept.source) and 60 in model.horizons and record.stage < 4:
            risk = predict(model, Patient(record.age, record.stage, activity=kept.value)).summary
            st.markdown(
                f"At {record.age}, stage {STAGE_NAMES[record.stage]} and this ER activity: "
                f"**{risk.risk[60]:.0%} risk of {risk.event}** in five years, at percentile "
                f"{risk.percentile} of the synthetic cohort."
            )
            return


def show_exports(record: SlideRecord, analysis: Analysis) -> None:
    files: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "Overview picture": ("overview.png", lambda: overview_png(open_slide(record), analysis)),
        "Map values": ("heatmap.csv", lambda: heatmap_csv(analysis)),
        "Scores": ("result.json", lambda: slide_result(record, analysis).model_dump_json(indent=2)),
    }
    if record.regions:
        files["Regions for QuPath"] = ("regions.geojson", lambda: write_regions(record.regions))
    for label, (name, content) in files.items():
        st.download_button(
            label, content, name, on_click="ignore", type="tertiary", icon=":material/download:"
        )


def _show_model(card: ModelCard, value: float | None) -> None:
    with st.container(border=True, gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xxsmall"):
            st.markdown(f"**{literal(card.title)}**", width="stretch")
            evidence_badges(card)
            if st.button(
                "",
                key=f"card {card.task}",
                icon=":material/info:",
                type="tertiary",
                help="How far can it be trusted?",
            ):
                _card_dialog(card)
        if card.evidence == "patient" and value is not None:
            low, high = map(literal, card.classes)
            st.markdown(
                f"**:primary[{literal(card.call(value).capitalize())}]**, score {value:.2f} "
                f"from 0 ({low}) to 1 ({high})"
            )
        else:
            st.caption(literal(card.summary))


@st.dialog("How far can it be trusted?", width="large")
def _card_dialog(card: ModelCard) -> None:
    show_card(card)
