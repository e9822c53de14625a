"""One patient's risk."""

import hashlib
from pathlib import Path

import streamlit as st

from erlens.core.cases.case import case_of, change_details
from erlens.core.cases.details import Details
from erlens.core.cases.pooling import Pooled, activity_for, pooled_scores, risk_choices
from erlens.core.cases.worklist import entries_of
from erlens.core.reports.findings import percent
from erlens.core.reports.risk_figures import icon_array_svg, patient_figure
from erlens.core.reports.wording import years
from erlens.core.survival.risk import CAVEAT, Patient, predict
from erlens.core.survival.risk_model import (
    EVENTS,
    HIGH_RISK_PERCENTILE,
    RiskModel,
    models_by_horizon,
    risk_models,
)
from erlens.core.workspace import Workspace
from erlens.models.card import ScoreSource
from erlens.pages.widgets.downloads import show_figure
from erlens.pages.widgets.model_card import show_risk_card
from erlens.pages.widgets.open_slide import current_record
from erlens.pages.widgets.patient_details import ask_details
from erlens.pages.widgets.presenting import shown
from erlens.pages.widgets.text import explained, guarded, literal, show_notes, synthetic_badge


def show(workspace: Workspace) -> None:
    record = current_record(workspace)
    case = case_of(workspace, record) if record else None
    pooled = pooled_scores(entries_of(workspace, case.slides)) if case else {}
    models = risk_choices(workspace, case, pooled) if case else risk_models(workspace)
    saved = case.details if case else Details()
    # Each case has its own entries, so that one patient's age never carries over to the next.
    scope = hashlib.sha256(f"{case and case.key} {saved}".encode()).hexdigest()[:16]
    inputs, answer = st.columns([1, 3], gap="medium")
    with inputs.container(border=True, gap="xsmall"):
        if record:
            patient = shown("Patient", record.patient_name) if record.patient_name else None
            st.caption(literal(patient or f"Patient of {shown('Slide', Path(record.path))}"))
        details = ask_details(scope, saved)
        name = st.selectbox(
            "Risk of",
            models,
            format_func=lambda name: f"{EVENTS[models[name].endpoint].capitalize()} ({name})",
            key=f"risk model {scope}",
            persist_state="session",
        )
        activity = _activity(models[name], pooled, scope)
        changes = {field: value for field, value in details if value != getattr(saved, field)}
        # The report cannot use a typed score.
        if name != next(iter(models)) and (activity[1] or not models[name].activity):
            changes["risk_model"] = name
        if record and changes:
            save = guarded(change_details, workspace, record.id, **changes)
            st.button("Save with the case", on_click=save)
    with answer, explained(names_nobody=True):
        if details.age is None or details.stage is None:
            st.info("Enter the patient's age and stage.")
        else:
            _show_answer(
                models_by_horizon(models, name), details.patient(*activity), details.assumptions
            )


def _activity(
    model: RiskModel, pooled: dict[str, Pooled], scope: str
) -> tuple[float | None, ScoreSource | None]:
    if model.activity is None:
        return None, None
    if score := activity_for(model, pooled):
        st.write(f"ER activity, from the slides: **{score.value:.2f}**")
        return score.value, score.source
    typed = st.number_input(
        literal(f"ER activity ({model.activity.column})"),
        value=None,
        format="%.3f",
        key=f"activity {model.name} {scope}",
        help="Only this score, on its own scale: no other model's or assay's will do.",
    )
    return typed, None


def _show_answer(by_horizon: dict[int, RiskModel], patient: Patient, assumed: list[str]) -> None:
    words, picture = st.columns(2, gap="medium")
    default = max(month for month in by_horizon if month <= 60)
    month = words.segmented_control(
        "Within",
        by_horizon,
        default=default,
        required=True,
        format_func=years,
        label_visibility="collapsed",
    )
    model = by_horizon[month]
    prediction = predict(model, patient)
    risk = prediction.summary
    low, high = risk.interval[month]
    affected = round(100 * risk.risk[month])
    with words:
        if model.synthetic:
            synthetic_badge()
        st.metric(
            f"Risk of {risk.event} within {years(month)}",
            percent(risk.risk[month]),
            f"95% interval {low:.0%} to {high:.0%}",
            delta_color="off",
            delta_arrow="off",
        )
        st.image(icon_array_svg(affected), width=420)
        st.write(f"About **{affected} in 100** patients like this one.")
        st.write(
            f"**{risk.risk_group.capitalize()}-risk group**, at percentile "
            f"{risk.percentile} of the "
            f"cohort. High risk is above percentile {HIGH_RISK_PERCENTILE}."
        )
        if risk.age_and_stage_risk:
            alone = risk.age_and_stage_risk[month]
            st.write(
                f"Age and stage alone give {alone:.0%}: ER activity moves it by "
                f"**{100 * (risk.risk[month] - alone):+.0f} points**."
            )
        else:
            st.write("From age and stage alone: the slide does not enter this estimate.")
        show_notes([*risk.notes, *assumed])
    with picture:
        show_figure(patient_figure(model, prediction), "risk")
    with st.expander(literal(f"Source: {risk.n:,} {risk.population}, {risk.events:,} events")):
        show_risk_card(model)
    st.caption(CAVEAT)
