"""The shipped risk models and the workspace's own, each with the tests that it has had here."""

from functools import partial
from pathlib import Path

from pydantic import BaseModel

from erlens.core.survival.risk import Patient
from erlens.core.survival.risk_model import RiskModel, Validation, receptor_name
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.errors import UserError
from erlens.models.registry import STARTER_FOLDER
from erlens.models.storage import read_document, until_changed, write_atomically

STARTER_RISK_FOLDER = STARTER_FOLDER / "risk"
_read_model = until_changed(64)(partial(read_document, kind=RiskModel))


class _Validations(BaseModel):
    format_version: int = FORMAT_VERSION
    validations: list[Validation] = []


def risk_models(workspace: Workspace) -> dict[str, RiskModel]:
    shipped = map(_read_model, sorted(STARTER_RISK_FOLDER.glob("*.json"), reverse=True))
    return {m.name: _with_validations(workspace, m) for m in shipped} | own_risk_models(workspace)


def own_risk_models(workspace: Workspace) -> dict[str, RiskModel]:
    """Those that were fitted or imported here."""
    return {
        path.stem: _with_validations(workspace, model)
        for path in sorted(workspace.risk_models.glob("[!.]*.json"))
        if (model := workspace.intact(path, _read_model))
    }


def find_risk_model(
    workspace: Workspace,
    name: str | None,
    endpoint: str | None = None,
    patient: Patient | None = None,
) -> RiskModel:
    """By name, or else the default for the endpoint and for what is known of the patient."""
    models, endpoint = risk_models(workspace), endpoint and endpoint.lower()
    if name is None:
        return default_risk_model(models, endpoint, patient)
    if name not in models:
        raise UserError(f"There is no risk model '{name}'. Choose from: {', '.join(models)}.")
    if endpoint not in (None, models[name].endpoint):
        raise UserError(f"'{name}' is for {models[name].endpoint}, not {endpoint}. Give only one.")
    return models[name]


def default_risk_model(
    models: dict[str, RiskModel], endpoint: str | None = None, patient: Patient | None = None
) -> RiskModel:
    """The first that fits, which is a shipped one where there is one."""
    refined = bool(patient and patient.has_refining)
    fitting = [m for m in models.values() if m.is_refined == refined]
    fitting = [m for m in fitting if not (m.activity or m.synthetic)]
    if patient and refined:
        fitting = [m for m in fitting if m.covers(patient.er, patient.her2)]
        if not fitting:
            group = receptor_name(patient.er, patient.her2)
            raise UserError(f"There is no estimate for {group} disease. Give ER and HER2.")
    for model in fitting:
        if model.endpoint == (endpoint or ("rfs" if refined else "pfs")):
            return model
    inputs = "size, nodes and grade" if refined else "age and stage"
    endpoints = ", ".join(dict.fromkeys(model.endpoint for model in fitting))
    raise UserError(f"No risk model on {inputs} is for '{endpoint}'. Choose from: {endpoints}.")


def save_risk_model(model: RiskModel, folder: Path) -> None:
    write_atomically(folder / f"{model.name}.json", model.model_dump_json() + "\n")


def remove_risk_model(workspace: Workspace, name: str) -> None:
    workspace.history.remove(workspace.risk_models / f"{name}.json")
    workspace.history.remove(_validations_folder(workspace, name))


def replace_risk_model(workspace: Workspace, model: RiskModel) -> None:
    workspace.history.keep(workspace.risk_models / f"{model.name}.json")
    save_risk_model(model, workspace.risk_models)


def add_risk_model(workspace: Workspace, model: RiskModel) -> None:
    with workspace.lock():
        if model.name in risk_models(workspace):
            raise UserError(f"There is already a risk model '{model.name}'. Choose another name.")
        replace_risk_model(workspace, model)


def record_validation(workspace: Workspace, model: RiskModel, validation: Validation) -> None:
    """Beside the model, as a shipped one cannot be written to."""
    with workspace.lock():
        stored = _stored_validations(workspace, model)
        if validation not in stored:
            document = _Validations(validations=_latest([*stored, validation]))
            write_atomically(_validations_path(workspace, model), document.model_dump_json())


def _latest(validations: list[Validation]) -> list[Validation]:
    """A subgroup's test replaces another subgroup's, but never that of the whole cohort."""
    keyed = {(v.cohort, v.endpoint, bool(v.chosen), v.era, v.by_site): v for v in validations}
    return list(keyed.values())


def _with_validations(workspace: Workspace, model: RiskModel) -> RiskModel:
    # A test that repeats one of the card's own is not listed twice.
    known = {(v.endpoint, v.n, v.events) for v in model.validations}
    stored = _stored_validations(workspace, model)
    new = [v for v in stored if (v.endpoint, v.n, v.events) not in known]
    return model.model_copy(update={"validations": _latest([*model.validations, *new])})


def _stored_validations(workspace: Workspace, model: RiskModel) -> list[Validation]:
    read = partial(read_document, kind=_Validations)
    document = workspace.intact(_validations_path(workspace, model), read)
    return document.validations if document else []


def _validations_folder(workspace: Workspace, name: str) -> Path:
    return workspace.risk_models / "validations" / name


def _validations_path(workspace: Workspace, model: RiskModel) -> Path:
    """Each fit has a salt of its own, so another model under this name starts with no tests."""
    fit = model.trained_on.salt.encode().hex()[:64]
    return _validations_folder(workspace, model.name) / f"{fit}.json"
