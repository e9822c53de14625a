"""One patient's risk."""

import streamlit as st

from core.analysis.records import SlideRecord
from core.cohorts.vocabulary import NEGATIVE, POSITIVE, STAGE_NAMES
from core.reports.risk_figures import icon_array_svg, patient_figure
from core.reports.wording import years
from core.survival.risk import AGES, CAVEAT, Patient, accepts, predict
from core.survival.risk_model import (
    EVENTS,
    HIGH_RISK_PERCENTILE,
    RiskModel,
    models_by_horizon,
    risk_models,
)
from core.workspace import Workspace
from models.card import ScoreSource
from pages.widgets.downloads import show_figure
from pages.widgets.model_card import show_risk_card
from pages.widgets.open_slide import current_record
from pages.widgets.text import explained, literal, show_notes, synthetic_badge


def show(workspace: Workspace) -> None:
    models, record = risk_models(workspace), current_record(workspace)
    if record and not record.synthetic:
        models = {name: model for name, model in models.items() if not model.synthetic}
    scores = record.scores if record else []
    fitted_for_slide = [
        m.name for m in models.values() if any(accepts(m, s.source) for s in scores)
    ]
    # Each slide has its own entries, so that one patient's age never carries over to the next.
    case = record.id if record else ""
    inputs, answer = st.columns([1, 3], gap="medium")
    with inputs.container(border=True):
        if record:
            st.caption(literal(f"Patient of {record.name}"))
        age = st.number_input(
            "Age at diagnosis",
            *AGES,
            record.age if record else None,
            key=f"age {case}",
            placeholder="Years",
            persist_state="session",
        )
        stage = st.segmented_control(
            "Pathological stage",
            STAGE_NAMES,
            format_func=STAGE_NAMES.__getitem__,
            default=record.stage if record else None,
            key=f"stage {case}",
            persist_state="session",
        )
        er, her2 = (
            st.segmented_control(
                name,
                [POSITIVE, NEGATIVE],
                default=usual,
                required=True,
                format_func=str.capitalize,
                key=f"{name} {case}",
                persist_state="session",
            )
            for name, usual in (("ER", POSITIVE), ("HER2", NEGATIVE))
        )
        name = st.selectbox(
            "Risk of",
            list(dict.fromkeys([*fitted_for_slide, *models])),
            format_func=lambda name: f"{EVENTS[models[name].endpoint].capitalize()} ({name})",
            key=f"risk model {case}",
            persist_state="session",
        )
        activity, source = _activity(models[name], record)
    with answer, explained():
        if age is None or stage is None:
            st.info("Enter the patient's age and stage.")
        else:
            _show_answer(
                models_by_horizon(models, name), Patient(age, stage, er, her2, activity, source)
            )


def _activity(
    model: RiskModel, record: SlideRecord | None
) -> tuple[float | None, ScoreSource | None]:
    if model.activity is None:
        return None, None
    for kept in record.scores if record else []:
        if accepts(model, kept.source):
            st.metric("ER activity, from the slide", f"{kept.value:.2f}")
            return kept.value, kept.source
    typed = st.number_input(
        literal(f"ER activity ({model.activity.column})"),
        value=None,
        format="%.3f",
        key=f"activity {model.name} {record.id if record else ''}",
        help="Only this score, on its own scale: no other model's or assay's will do.",
    )
    return typed, None


def _show_answer(by_horizon: dict[int, RiskModel], patient: Patient) -> None:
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
            f"{risk.risk[month]:.0%}" if affected else "Under 1%",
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
        show_notes(risk.notes)
    with picture:
        show_figure(patient_figure(model, prediction), "risk")
    with st.expander(literal(f"Source: {risk.n:,} {risk.population}, {risk.events:,} events")):
        show_risk_card(model)
    st.caption(CAVEAT)
