"""The models, what each can tell, and which are in use."""

from functools import partial

import streamlit as st

from erlens.core.analysis.scores import PHENOTYPES
from erlens.core.model_library.deletion import plan_deletion, plan_risk_deletion
from erlens.core.model_library.exporting import export_model
from erlens.core.store.models import (
    activate,
    active_models,
    deactivate,
    library,
    names_in_use,
    own_models,
)
from erlens.core.survival.risk_library import own_risk_models, risk_models
from erlens.core.survival.risk_model import EVENTS, RiskModel
from erlens.core.workspace import Workspace
from erlens.models.card import TASK_TITLES, TASKS
from erlens.models.exchange import SUFFIX
from erlens.models.registry import Model
from erlens.pages.model_views import catalogue, deleting, importing
from erlens.pages.widgets.model_card import evidence_badges, show_card, show_risk_card
from erlens.pages.widgets.text import guarded, literal


def show_model(model: Model) -> None:
    card = model.card
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{literal(card.name)}**", width="content")
            evidence_badges(card)
            st.space("stretch")
            if card.name in in_use:
                st.badge(
                    "In use for practice slides" if card.synthetic else "In use",
                    icon=":material/check:",
                    color="green",
                )
                if card.name in workspace.settings().chosen_models:
                    switch_off = guarded(deactivate, workspace, card.name)
                    st.button("Switch off", key=f"off {card.name}", on_click=switch_off)
            elif card.evidence != "failed":
                st.button(
                    "Use", key=f"use {card.name}", on_click=guarded(activate, workspace, card.name)
                )
                if card.task in PHENOTYPES and card.task in active_models(
                    workspace, card.synthetic
                ):
                    st.button(
                        "Use as well",
                        key=f"beside {card.name}",
                        on_click=guarded(activate, workspace, card.name, True),
                        help="Keeps the model in use, and gives this one a layer of its own.",
                    )
            st.download_button(
                "Export",
                partial(export_model, workspace, card.name),
                card.name + SUFFIX,
                key=f"export {card.name}",
                on_click="ignore",
                type="tertiary",
                help="One file, with your risk models that take its scores.",
            )
            if card.name in own:
                deleting.show_button(workspace, plan_deletion, card.name, f"delete {card.name}")
        st.write(literal(card.summary))
        with st.expander("How it was trained and tested", type="compact"):
            show_card(card)


def show_risk_model(model: RiskModel) -> None:
    name, marked = model.name, " (synthetic)" * model.synthetic
    with st.expander(literal(f"{name}: {EVENTS[model.endpoint]} in {model.population}{marked}")):
        show_risk_card(model)
        if name in own_risks:
            deleting.show_button(workspace, plan_risk_deletion, name, f"drop risk {name}")


workspace = Workspace()
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Models")
    with st.popover("Import a model", icon=":material/upload:"):
        importing.show_form(workspace)
importing.show_download(workspace)

models, in_use = library(workspace).values(), names_in_use(workspace)
own, own_risks = own_models(workspace), own_risk_models(workspace)
for task in (task for task in TASKS if any(model.card.task == task for model in models)):
    st.subheader(TASK_TITLES[task], anchor=False)
    if task == "er_activity" and task not in active_models(workspace, synthetic=False):
        st.info(
            "No model for real slides is installed: it has to learn from slides with matched RNA, "
            "and the paper published no weights. Build or import one."
        )
        st.page_link("pages/train.py", label="Build the models", icon=":material/arrow_forward:")
    for model in models:
        if model.card.task == task:
            show_model(model)

st.subheader("Risk", anchor=False)
risks = list(risk_models(workspace).values())
for risk_model in (model for model in risks if not model.is_refined):
    show_risk_model(risk_model)
if st.toggle("Show the models refined by size, nodes and grade"):
    for risk_model in (model for model in risks if model.is_refined):
        show_risk_model(risk_model)

st.subheader("Encoders", anchor=False)
catalogue.show()
deleting.show_question(workspace)
