"""Imports the models of an exported file: all of them, or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from erlens.core.progress import Progress, silent
from erlens.core.store.encoders import held_encoder
from erlens.core.store.models import add_model, library
from erlens.core.survival.risk_library import add_risk_model, risk_models
from erlens.core.survival.risk_model import EVENTS, RiskModel
from erlens.core.workspace import Workspace
from erlens.models.card import model_name
from erlens.models.catalogue import CATALOGUE
from erlens.models.encoder import EncoderSpec
from erlens.models.errors import UserError
from erlens.models.exchange import Bundle, Exported, unpack
from erlens.models.registry import Model
from erlens.models.storage import parse_document


class NameTakenError(UserError):
    """Another name would let the import go ahead."""


@dataclass(frozen=True)
class Arrivals:
    """What a file would add to the workspace, under the names that it would have there."""

    models: list[Exported]
    risk_models: list[RiskModel]

    @property
    def description(self) -> str:
        risks = (f"the risk model {risk.name}" for risk in self.risk_models)
        *rest, last = [*(model.card.name for model in self.models), *risks]
        return f"{', '.join(rest)} and {last}" if rest else last


def opened_export(workspace: Workspace, file: str, content: bytes, name: str = "") -> Arrivals:
    """`name` replaces the file's own at the start of each name.

    What the workspace holds already is left out, so importing again finishes a killed import.
    """
    models, risks = _renamed(file, unpack(file, content), name)
    held, held_risks = library(workspace), risk_models(workspace)
    taken = [m.card.name for m in models if m.card.name in held]
    taken_risks = [risk.name for risk in risks if risk.name in held_risks]
    clashes = [
        *(
            f"a model '{m.card.name}'"
            for m in models
            if m.card.name in taken and held[m.card.name].digest != m.digest
        ),
        *(
            f"a risk model '{risk.name}'"
            for risk in risks
            if risk.name in taken_risks and held_risks[risk.name].equation != risk.equation
        ),
    ]
    if clashes:
        raise NameTakenError(
            f"There is already {' and '.join(clashes)}, not the same as in {file}. "
            "Give the import another name."
        )
    arrivals = Arrivals(
        with_held_encoders(workspace, file, [m for m in models if m.card.name not in taken]),
        [risk for risk in risks if risk.name not in taken_risks],
    )
    if not (arrivals.models or arrivals.risk_models):
        raise NameTakenError(
            f"There is already a model '{taken[0]}', and {file} holds nothing new. "
            "For a copy, give the import another name."
        )
    return arrivals


def _renamed(file: str, bundle: Bundle, name: str) -> tuple[list[Exported], list[RiskModel]]:
    start = model_name(name) if name.strip() else ""

    def renamed(own: str) -> str:
        ending = own.removeprefix(bundle.name) if own.startswith(bundle.name) else f"-{own}"
        return model_name(start + ending) if start else own

    models = [
        model._replace(card=model.card.model_copy(update={"name": renamed(model.card.name)}))
        for model in bundle.models
    ]
    names, risks = {model.digest: model.card.name for model in models}, []
    for document in bundle.risk_models:
        risk = parse_document(document, RiskModel, file)
        if risk.image_digest not in names or risk.endpoint not in EVENTS:
            raise UserError(f"The risk model in {file} is damaged. Export the file again.")
        risks.append(risk.naming(names[risk.image_digest]))
        risks[-1].name = renamed(risk.name)
    return models, risks


def with_held_encoders(
    workspace: Workspace, file: str, models: Sequence[Exported]
) -> list[Exported]:
    """A model that is still without its encoder needs a download."""
    found = []
    for model in models:
        spec = model.card.encoder
        encoder = model.encoder or held_encoder(workspace, spec, model.encoder_digest)
        if not (encoder or spec.source):
            raise UserError(f"{file} needs the starter encoder of a newer ERLens. Upgrade ERLens.")
        found.append(model._replace(encoder=encoder))
    return found


def download_notice(models: Sequence[Exported]) -> str | None:
    notices = []
    for spec in _missing_encoders(models).values():
        source = spec.source
        assert source is not None
        known = next((e for e in CATALOGUE.values() if e.repository == source.repository), None)
        notices.append(
            f"It needs the encoder {spec.title}: {source.size / 1e6:,.0f} MB from "
            f"huggingface.co/{source.repository}. Licence: {(known or spec).licence}."
            + " It is gated: you need its authors' permission."
            * bool(known and known.gated)
        )
    return " ".join(notices) or None


def _missing_encoders(models: Sequence[Exported]) -> dict[str, EncoderSpec]:
    return {model.encoder_digest: model.card.encoder for model in models if not model.encoder}


def import_models(
    workspace: Workspace,
    file: str,
    content: bytes,
    name: str = "",
    progress: Progress = silent,
    weights: Path | None = None,
) -> Arrivals:
    """`weights` is a copy of the encoder's published file, in place of a download."""
    arrivals, fetched = opened_export(workspace, file, content, name), {}
    for digest, spec in _missing_encoders(arrivals.models).items():
        from erlens.models.pretrained import fetch_encoder

        fetched[digest] = fetch_encoder(spec, weights, progress)
    with workspace.transaction():
        for card, head, digest, encoder in arrivals.models:
            add_model(workspace, Model(card, encoder or fetched[digest], head))
        for risk in arrivals.risk_models:
            add_risk_model(workspace, risk)
    return arrivals


def import_job(workspace: Workspace, path: str, name: str, progress: Progress) -> str:
    """Of an upload, whose copy is then deleted."""
    arrivals = import_models(workspace, Path(path).name, Path(path).read_bytes(), name, progress)
    Path(path).unlink()
    return arrivals.description
