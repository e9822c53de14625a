"""What an analysis found, said no more strongly than each model's evidence allows."""

import streamlit as st

from erlens.core.analysis.heterogeneity import Heterogeneity
from erlens.core.analysis.layers import Layer
from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.result import Provenance
from erlens.core.analysis.scores import PHENOTYPES, Scores
from erlens.core.cases.case import Case
from erlens.core.reports import findings
from erlens.core.reports.map_pictures import histogram_svg
from erlens.core.reports.palette import scale_of
from erlens.core.store.models import active_models
from erlens.core.store.slides import SlideRecord
from erlens.core.workspace import Workspace
from erlens.models.card import TASK_TITLES
from erlens.pages.widgets.build_panel import show_build
from erlens.pages.widgets.model_card import show_model_heading
from erlens.pages.widgets.text import literal


def show_findings(
    workspace: Workspace,
    record: SlideRecord,
    case: Case,
    result: Scores,
    about: Provenance,
    spreads: dict[str, Heterogeneity],
) -> None:
    if about.refusal:
        st.info(f"**No score.** {result.reason}")
        return
    with st.container(horizontal=True):
        st.metric("Tissue", f"{result.tissue_mm2:.1f} mm²")
        st.metric("Tumour", f"{result.tumour_mm2:.2f} mm²", help=_about("tumour_mm2", result))
    for name, amount in result.measurements.items():
        if name != "tumour_mm2":
            title, form, _ = QUANTITIES[name]
            st.markdown(f"{title}: **{form.format(amount)}**", help=_about(name, result))
    if result.reason:
        st.info(f"**No score.** {result.reason}")
    if doubt := findings.doubt_text(result):
        st.warning(doubt)
    if record.edits:
        st.caption(f":material/edit: Edited: {', '.join(record.edits)}.")
    if left_out := findings.left_out_text(result):
        st.caption(left_out)
    for caution in findings.cautions(record, about.models.values(), case.slides):
        st.caption(f":orange[:material/warning:] {caution}")
    if record.synthetic:
        st.caption(_on_real_slides(workspace))
    layers = about.layers
    _show_model(layers["tumour"], None, None)
    for key, value in result.scores.items():
        if key in layers:
            _show_model(layers[key], value, spreads.get(key))
        elif task := next((task for task in PHENOTYPES if task == key), None):
            with st.container(border=True, gap="xxsmall", key=f"finding-{task}"):
                st.markdown(f"**{TASK_TITLES[task]}** needs a model.")
                show_build(workspace)


def _on_real_slides(workspace: Workspace) -> str:
    models = active_models(workspace, synthetic=False)
    gives = {"patient": "a map and a score", "map-only": "a map and no score"}
    parts = (
        f"{TASK_TITLES[task]} has "
        + (gives[models[task].card.evidence] if task in models else "no model yet")
        for task in PHENOTYPES
    )
    return f"On a real slide, {', and '.join(parts)}."


def _about(name: str, result: Scores) -> str:
    if name not in result.agreement:
        return QUANTITIES[name].meaning
    return (
        f"{QUANTITIES[name].meaning} It agrees with annotators at r = {result.agreement[name]:.2f}"
        ", over small fields from a hospital that the model had not seen."
    )


def _show_model(layer: Layer, value: float | None, spread: Heterogeneity | None) -> None:
    card = layer.card
    with st.container(border=True, gap=None, key=f"finding-{layer.key}"):
        show_model_heading(layer)
        if call := findings.call_text(card, value):
            st.markdown(f"**:primary[{literal(call)}]**")
            if remark := findings.pooling_remark(card):
                st.caption(remark)
        else:
            st.caption(literal(card.summary))
        if spread:
            low, high = (literal(end) for end in scale_of(layer)[:2])
            st.image(histogram_svg(layer, spread.histogram), width="stretch")
            st.caption(
                literal(findings.shares_text(spread.shares))
                if spread.shares
                else f"The tumour's spread, from {low} to {high}"
            )
