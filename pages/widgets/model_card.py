"""Where a number comes from: an image model's card, and a risk model's."""

from collections.abc import Iterable

import pandas as pd
import streamlit as st

from erlens.core.analysis.layers import Layer
from erlens.core.reports.wording import (
    calibration_sentence,
    measurement_text,
    p_phrase,
    validation_sentence,
    with_limits,
)
from erlens.core.survival.risk_model import RiskModel
from erlens.models.card import EVIDENCE_MEANINGS, ModelCard
from erlens.models.evidence import Measurement, pooled_tests
from erlens.pages.widgets.text import literal, synthetic_badge

_PLAINLY = {"failed": "failed", "map-only": "a map, no score", "patient": "tested on patients"}


def evidence_badges(card: ModelCard, plainly: bool = False) -> None:
    colours = {"failed": "red", "map-only": "gray", "patient": "green"}
    level = "patient-level" if card.evidence == "patient" else card.evidence
    label = _PLAINLY[card.evidence] if plainly else level
    if card.synthetic and plainly:
        why = "This model reads a pattern planted in generated slides. It never sees a real one."
        st.badge("synthetic: practice only", color="orange", help=why)
        return
    st.badge(label, color=colours[card.evidence], help=EVIDENCE_MEANINGS[card.evidence])  # type: ignore[arg-type]
    if card.synthetic:
        synthetic_badge()


def show_model_heading(layer: Layer) -> None:
    card = layer.card
    with st.container(horizontal=True, vertical_alignment="center", gap="xxsmall"):
        st.markdown(f"**{literal(layer.title)}**", width="stretch")
        evidence_badges(card, plainly=True)
        about = {"icon": ":material/info:", "help": "How far can it be trusted?"}
        if st.button("", key=f"card {layer.key}", type="tertiary", **about):  # type: ignore[arg-type]
            st.dialog(about["help"], width="large")(show_card)(card)


def show_measurements(measurements: Iterable[Measurement]) -> None:
    rows = [(m.what, measurement_text(m), f"{m.n:,} {m.unit}") for m in measurements]
    table = pd.DataFrame(rows, columns=["Tested on", "Result (95% CI)", "Size"])
    st.table(table.map(literal), hide_index=True)


def evidence_text(card: ModelCard) -> str:
    tests = pooled_tests(card.tests)
    pooled = f" Pooled from {len(tests)} tests on {sum(test.size for test in tests):,} patients."
    return EVIDENCE_MEANINGS[card.evidence] + pooled * (len(tests) > 1)


def show_card(card: ModelCard) -> None:
    st.markdown(f"**Evidence: {card.evidence}.** {evidence_text(card)}")
    st.markdown(f"**Learnt from:** {literal(card.population)}")
    if card.task != "tumour":
        st.markdown(f"**A slide's score:** {card.pooling.description}.")
    show_measurements(card.measurements)
    st.markdown("\n".join(f"- {literal(limit)}" for limit in card.limits))
    st.caption(literal(f"{card.name}, on {card.encoder.title}. {card.credit} {card.licence}"))


def show_risk_card(model: RiskModel) -> None:
    follow_up = f", followed for a median of {(model.median_follow_up or 0) / 12:.1f} years"
    era = f"diagnosed {model.era}" if model.era else "whose years of diagnosis are not recorded"
    lines = [
        f"Learnt from {model.n:,} {model.population}, {era}: {model.events:,} events"
        f"{follow_up * bool(model.median_follow_up)}.",
        *(
            f"{'Each site judged by the others' if test.by_site else 'Tested elsewhere'}: "
            f"{validation_sentence(test)} {calibration_sentence(test)}"
            for test in model.validations
        ),
    ]
    if all(test.by_site for test in model.validations):
        lines.append("It has not been tested on another cohort.")
    if model.is_refined:
        lines.append("Deaths from other causes are kept apart, as a competing risk.")
    else:
        lines.append(f"On its own patients: C-index {with_limits(model.equation.concordance)}.")
    lines.append(
        f"It answers up to month {model.last_month}, while 30 or more patients are followed."
    )
    if added := model.activity:
        lines.append(
            f"Age and stage alone: C-index {with_limits(added.age_and_stage.concordance)}. "
            f"Adding {added.column}: likelihood-ratio {p_phrase(added.added_p)}."
        )
    st.markdown("\n".join(f"- {literal(line)}" for line in lines))
    st.caption(
        "The C-index is how often the patient with the higher risk has the event first; 0.5 is "
        + literal(f"chance. Cox model '{model.name}'. {model.credit}")
    )
