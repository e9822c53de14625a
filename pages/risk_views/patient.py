"""One patient's risk."""

import hashlib
from collections.abc import Container
from pathlib import Path

import streamlit as st

from erlens.core.cases.case import case_of, change_details
from erlens.core.cases.details import Details, IncompleteError
from erlens.core.cases.pooling import Pooled, activity_for, pooled_scores, risk_choices
from erlens.core.cases.worklist import entries_of
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE
from erlens.core.reports.risk_figures import effects_figure, icon_array_svg, patient_figure
from erlens.core.reports.risk_statement import risk_statement, usual_month
from erlens.core.reports.wording import years
from erlens.core.survival.risk import CAVEAT, Prediction, predict
from erlens.core.survival.risk_library import own_risk_models
from erlens.core.survival.risk_model import EVENTS, RiskModel
from erlens.core.workspace import Workspace
from erlens.models.card import ScoreSource
from erlens.pages.case_views.from_cohorts import offer_cohort_details
from erlens.pages.widgets.downloads import show_figure
from erlens.pages.widgets.model_card import show_risk_card
from erlens.pages.widgets.open_slide import current_record
from erlens.pages.widgets.patient_details import ask_details, require_allowed
from erlens.pages.widgets.presenting import shown
from erlens.pages.widgets.text import explained, guarded, literal, show_notes, synthetic_badge


def show(workspace: Workspace) -> None:
    record = current_record(workspace)
    case = case_of(workspace, record) if record else None
    pooled = pooled_scores(entries_of(workspace, case.slides)) if case else {}
    # A real patient's receptors are never assumed.
    saved = case.details if case else Details(er=POSITIVE, her2=NEGATIVE)
    # Each case has its own entries, so that one patient's age never carries over to the next.
    scope = hashlib.sha256(f"{case and case.key} {saved}".encode()).hexdigest()[:16]
    inputs, answer = st.columns([3, 10], gap="medium")
    with inputs.container(border=True, gap="xxsmall"):
        if record:
            patient = shown("Patient", record.patient_name) if record.patient_name else None
            st.caption(literal(patient or f"Patient of {shown('Slide', Path(record.path))}"))
        changes = ask_details(scope, saved)
    with answer, explained(names_nobody=True):
        if case:
            offer_cohort_details(workspace, case)
        require_allowed(changes)
        details, sources = saved.model_copy(update=changes), [s.source for s in pooled.values()]
        models = risk_choices(workspace, details, sources, case is None or case.synthetic)
        row = st.container(horizontal=True, vertical_alignment="bottom")
        with row:
            model = _choose_model(models, own_risk_models(workspace), scope)
            month = _choose_month(model)
            activity = _activity(model, pooled, scope)
        # The report cannot use a typed score.
        if model.name != next(iter(models)) and (activity[1] or not model.activity):
            changes["risk_model"] = model.name
        if record and changes:
            save = guarded(change_details, workspace, record.id, **changes)
            row.button("Save with the case", on_click=save)
        try:
            prediction = predict(model, details.patient(model, *activity))
        except IncompleteError as error:
            st.info(str(error))
        else:
            prediction.summary.notes += details.cautions
            _show_answer(model, prediction, month)


def _choose_model(models: dict[str, RiskModel], own: Container[str], scope: str) -> RiskModel:
    def title(name: str) -> str:
        model = models[name]
        inputs = "size, nodes and grade" if model.is_refined else "age and stage"
        source = name if name in own or model.synthetic else f"{model.cohort}, by {inputs}"
        return f"{EVENTS[model.endpoint].capitalize()} ({source})"

    # A new key when the details call for another model, so that the box shows which one answers.
    key = f"risk model {scope} {next(iter(models))}"
    name = st.selectbox("Risk of", models, 0, title, key=key, persist_state="session", width=430)
    return models[name]


def _choose_month(model: RiskModel) -> int:
    """Only the model's own horizons, so that one answer never mixes two models."""
    return st.segmented_control(
        "Within",
        model.horizons,
        default=usual_month(model.horizons),
        required=True,
        format_func=years,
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
        width=220,
    )
    return typed, None


def _show_answer(model: RiskModel, prediction: Prediction, month: int) -> None:
    risk = prediction.summary
    said = risk_statement(risk, month)
    words, pictures = st.columns(2, gap="medium")
    with words.container(gap="xsmall"):
        if model.synthetic:
            synthetic_badge()
        st.metric(said.title, said.value, said.interval, delta_color="off", delta_arrow="off")
        st.image(icon_array_svg(said.affected, said.others), width=400)
        st.write(f"**{said.sentence}**")
        if risk.age_and_stage_risk:
            alone = risk.age_and_stage_risk[month]
            st.write(
                f"Age and stage alone give {alone:.0%}: ER activity moves it by "
                f"**{100 * (risk.risk[month] - alone):+.0f} points**."
            )
        else:
            st.write("The slide does not enter this estimate.")
        show_notes(risk.notes)
        st.caption(literal(f"{said.source} Of them, {risk.percentile}% had a lower estimate."))
    with pictures.container(gap=None):
        show_figure(patient_figure(model, prediction), "risk")
        st.markdown(f"**What moves this patient's risk at {years(month)}**")
        st.plotly_chart(effects_figure(risk, month), key="effects", config={"staticPlot": True})
    with st.expander("How well this model does"):
        show_risk_card(model)
    st.caption(CAVEAT)
