"""The image models of a workspace, and which of them analyse a slide."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from erlens.core.workspace import Settings, Workspace
from erlens.models.card import TASKS, ModelCard, Task
from erlens.models.errors import UserError
from erlens.models.registry import (
    STARTER_FOLDER,
    Model,
    ModelSet,
    card_files,
    encoder_path,
    load_model,
    load_models,
    model_files,
    save_model,
)


def library(workspace: Workspace) -> dict[str, Model]:
    return load_models([STARTER_FOLDER]) | own_models(workspace)


def own_models(workspace: Workspace) -> dict[str, Model]:
    """Those that were trained or imported here."""
    found = {path.stem: workspace.intact(path, load_model) for path in card_files(workspace.models)}
    return {name: model for name, model in found.items() if model}


def find_model(workspace: Workspace, name: str) -> Model:
    models = library(workspace)
    if name not in models:
        raise UserError(f"There is no model '{name}'. Choose from: {', '.join(models)}.")
    return models[name]


def active_models(workspace: Workspace, synthetic: bool, names: Sequence[str] = ()) -> ModelSet:
    """The starter models, replaced by the user's choices and then by those in `names`."""
    settings, models = workspace.settings(), library(workspace)
    starters = load_models([STARTER_FOLDER]).values()

    def usable(stored: Iterable[str]) -> list[Model]:
        found = [models[name] for name in stored if name in models]
        return [
            m for m in found if m.card.evidence != "failed" and (synthetic or not m.card.synthetic)
        ]

    chosen = usable(
        [
            *(model.card.name for model in starters if not model.card.synthetic),
            *settings.active_models.values(),
            *(model.card.name for model in starters if model.card.synthetic),
            *settings.active_practice_models.values(),
        ]
    )
    named = [_usable(find_model(workspace, name)) for name in names]
    for model in named:
        if model.card.synthetic and not synthetic:
            raise UserError(
                f"'{model.card.name}' learnt from synthetic slides and cannot judge a real one. "
                "Leave it out."
            )
    first = {model.card.task: model for model in (*chosen, *named)}
    # "Other" models answer different questions, so none takes another's place.
    others = [model for model in chosen if model.card.task == "other"]
    return _as_layers(first, [*others, *usable(settings.models_beside), *named])


def names_in_use(workspace: Workspace) -> list[str]:
    """On real slides, or on synthetic ones for a synthetic model."""
    return [
        model.card.name
        for synthetic in (False, True)
        for model in active_models(workspace, synthetic).values()
        if model.card.synthetic == synthetic
    ]


def _as_layers(first: dict[Task, Model], beside: Sequence[Model]) -> ModelSet:
    models = {model.card.name: model for model in (*first.values(), *beside)}
    names = layer_names(model.card for model in models.values())
    layers = {layer: models[name] for name, layer in names.items()}
    if sum(model.card.task == "tumour" for model in layers.values()) > 1:
        raise UserError("One tumour model decides what is scored. Choose only one.")
    return layers


def layer_names(cards: Iterable[ModelCard]) -> dict[str, str]:
    """By the model's name, in the order of the tasks."""
    names: dict[str, str] = {}
    for card in sorted(cards, key=lambda card: TASKS.index(card.task)):
        names[card.name] = f"{card.task}_{card.name}" if card.task in names.values() else card.task
    return names


def activate(workspace: Workspace, name: str, beside: bool = False) -> None:
    """In place of its task's model, or `beside` it. Any number of "other" models run together."""
    card = _usable(find_model(workspace, name)).card
    if beside and card.task == "tumour":
        raise UserError("One tumour model decides what is scored. Use it in place of the other.")
    with workspace.changing_settings() as settings:
        _forget(settings, name)
        if beside or card.task == "other":
            settings.models_beside.append(name)
        else:
            active = settings.active_practice_models if card.synthetic else settings.active_models
            active[card.task] = name


def activate_where_unchosen(workspace: Workspace, cards: Iterable[ModelCard]) -> list[str]:
    """Each for whose task the user has chosen no model. Returns their names."""
    with workspace.lock():
        models = library(workspace)
        chosen = [models[n].card for n in workspace.settings().chosen_models if n in models]
        # "Other" models answer different questions, so none stands in another's way.
        settled = {(card.task, card.synthetic) for card in chosen if card.task != "other"}
        wanted = [card.name for card in cards if (card.task, card.synthetic) not in settled]
        for name in wanted:
            activate(workspace, name)
    return wanted


def deactivate(workspace: Workspace, name: str) -> None:
    """Where its task has a starter model, that one returns."""
    find_model(workspace, name)
    with workspace.changing_settings() as settings:
        if name not in settings.chosen_models:
            raise UserError(f"'{name}' was not switched on, so it cannot be switched off.")
        _forget(settings, name)


def _forget(settings: Settings, name: str) -> None:
    settings.models_beside = [other for other in settings.models_beside if other != name]
    for active in (settings.active_models, settings.active_practice_models):
        for task in [task for task, other in active.items() if other == name]:
            del active[task]


def _usable(model: Model) -> Model:
    if model.card.evidence == "failed":
        raise UserError(
            f"'{model.card.name}' did not beat chance on held-out data. Choose another model."
        )
    if not model.encoder.reads_slides:
        raise UserError(
            f"'{model.card.name}' learnt from feature files of an unknown encoder, and cannot "
            "read a slide. Train it again with the setting 'encoder'."
        )
    return model


def add_model(workspace: Workspace, model: Model) -> None:
    name = model.card.name
    with workspace.lock():
        if name in library(workspace):
            raise UserError(f"There is already a model '{name}'. Give this one another name.")
        for path in (*model_files(name, workspace.models), _encoder_file(workspace, model)):
            if not path.exists():
                workspace.history.keep(path)
        save_model(model, workspace.models)


def remove_model(workspace: Workspace, model: Model) -> None:
    """A published encoder stays, and so does one that another model uses."""
    for path in model_files(model.card.name, workspace.models):
        workspace.history.remove(path)
    file = _encoder_file(workspace, model)
    others = own_models(workspace).values()
    if model.encoder.spec.source or any(other.encoder.weights == file for other in others):
        workspace.history.rely_on(file)
    else:
        workspace.history.remove(file)


def _encoder_file(workspace: Workspace, model: Model) -> Path:
    return encoder_path(workspace.models, model.encoder.digest)
