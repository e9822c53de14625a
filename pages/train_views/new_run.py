"""A run on the user's own slides: data, target, recipe, then a check before it starts."""

import json
from typing import Any

import streamlit as st

from erlens.core.access import typed_path
from erlens.core.training.check import check
from erlens.core.training.recipes import RECIPES, Settings, setting_names, settings_for
from erlens.core.training.runs import Request
from erlens.core.workspace import Workspace
from erlens.models.card import TASK_TITLES, TASKS, model_name
from erlens.models.catalogue import CATALOGUE
from erlens.pages.train_views.labels import Labels, ask_labels, settled_dataset
from erlens.pages.train_views.results import start
from erlens.pages.widgets.matches import offer_matches
from erlens.pages.widgets.text import guarded, literal


def show(workspace: Workspace) -> None:
    recipe = st.selectbox(
        "Recipe",
        RECIPES,
        format_func=lambda name: RECIPES[name][0],
        key="train recipe",
        persist_state="session",
    )
    typed = st.text_input(
        "Folder of slides, tiles or feature files",
        placeholder="Empty for the slides that a TCGA cohort lists",
        key="train folder",
        persist_state="session",
    )
    labelled = recipe != "tumour-filter"
    labels = ask_labels(workspace, "train") if labelled else None
    learning = _what_to_learn(labels) if labels else {}
    name = st.text_input("Name of the model", key="train name", persist_state="session")
    chosen = _encoder() if recipe == "features" else {}
    with st.expander("Settings"):
        changes = _changes(recipe) | chosen
    if (labelled and not labels) or not name.strip():
        st.info("Choose the data and name the model, to see what will be done.")
        return
    request = Request(
        name=model_name(name),
        recipe=recipe,
        inputs=str(typed_path(typed)) if typed.strip() else None,
        changes=changes,
        **learning,
    )
    targets = request.targets
    if (
        labels
        and targets
        and not settled_dataset(workspace, labels, request.inputs, targets, "train")
    ):
        return
    checked = check(workspace, request)
    st.markdown("\n".join(f"- {literal(line)}" for line in checked.lines()))
    offer_matches(checked.matches, "training-slides")

    def begin() -> None:
        start(workspace, request)
        st.session_state.update({"train tab": "Runs", "run": request.name})

    st.button("Start", type="primary", on_click=guarded(begin))


def _what_to_learn(labels: Labels) -> dict[str, Any]:
    """As fields of the request."""
    with st.container(horizontal=True):
        targets = st.multiselect(
            "Learn",
            labels.columns,
            format_func=labels.cohort.title,
            key=f"train targets {labels.scope}",
            persist_state="session",
        )
        task = st.selectbox(
            "Task",
            [task for task in TASKS if task != "tumour"],
            None,
            TASK_TITLES.__getitem__,
            key="train task",
            help="A Mes/Epi or ER-activity model can take the place of the active one. "
            "Any other gets a layer of its own.",
            placeholder="From the column's name",
            persist_state="session",
        )
        split_by = st.selectbox(
            "Split by",
            labels.columns,
            None,
            labels.cohort.title,
            key=f"train split {labels.scope}",
            placeholder="Site, or else patient",
            persist_state="session",
        )
    return labels.arguments | {"targets": targets, "task": task, "split_by": split_by}


def _encoder() -> dict[str, Any]:
    name = st.selectbox(
        "Encoder",
        CATALOGUE,
        None,
        placeholder="The starter, or the one that the feature files name",
        accept_new_options=True,
        key="train encoder",
        persist_state="session",
        help="It turns tissue into numbers for the model to learn from. The Models page compares "
        "them. You can also type a timm name, hf-hub:OWNER/NAME or local-dir:FOLDER.",
    )
    return {"encoder": name} if name else {}


def _changes(recipe: str) -> dict[str, Any]:
    defaults, grid, changes = settings_for(recipe, {}), st.grid(4), {}
    for name in setting_names(recipe):
        if name == "encoder" and recipe == "features":
            continue
        usual = getattr(defaults, name)
        shown = usual if isinstance(usual, str) else "" if usual is None else json.dumps(usual)
        typed = grid.text_input(
            literal(name),
            shown,
            key=f"{recipe} {name}",
            help=Settings.model_fields[name].description,
            persist_state="session",
        )
        if typed.strip() != shown:
            changes[name] = typed.strip()
    return changes
