"""Models as one safetensors file, with their cards in the header. It holds no code."""

import json
from collections.abc import Sequence
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from erlens.models.card import ModelCard
from erlens.models.encoder import TILE_MICRONS
from erlens.models.errors import UserError
from erlens.models.registry import STARTER_FOLDER, Encoder, Head, Model, encoder_path, model_digest
from erlens.models.storage import parse_document

SUFFIX = ".erlens"
_ENCODER, _HEAD = "trunk/", "head/"


class Exported(NamedTuple):
    card: ModelCard
    head: Head
    encoder_digest: str
    # None where the file only names its encoder.
    encoder: Encoder | None

    @property
    def digest(self) -> str:
        return model_digest(self.card, self.encoder_digest, self.head)


class Bundle(NamedTuple):
    # Of the run that gave the models, or of the only one.
    name: str
    models: list[Exported]
    # Each as its JSON document.
    risk_models: list[str]


def pack(*models: Model, name: str = "", risk_models: Sequence[str] = ()) -> bytes:
    header = {"name": name or models[0].card.name, "risk_models": json.dumps(list(risk_models))}
    parts, included = {}, set()
    for index, model in enumerate(models):
        prefix, encoder = _prefix(index), model.encoder
        header[f"{prefix}card"] = model.card.model_dump_json()
        parts[prefix + _HEAD] = model.head.tensors()
        if travels_by_name(encoder) or encoder.digest in included:
            header[f"{prefix}encoder"] = encoder.digest
        else:
            parts[prefix + _ENCODER] = encoder.tensors
            included.add(encoder.digest)
    return save({part + key: v for part in parts for key, v in parts[part].items()}, header)


def travels_by_name(encoder: Encoder) -> bool:
    """A published or shipped encoder is only named: it is large, and may not be ours to pass on."""
    return bool(encoder.spec.source) or encoder_path(STARTER_FOLDER, encoder.digest).exists()


def unpack(file: str, content: bytes) -> Bundle:
    try:
        tensors = load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
        models: list[Exported] = []
        for prefix in takewhile(lambda p: f"{p}card" in header, map(_prefix, count())):
            models.append(_model(file, header, tensors, prefix, models))
        first, risk_models = models[0], list(json.loads(header.get("risk_models", "[]")))
    except (SafetensorError, KeyError, IndexError, TypeError, json.JSONDecodeError) as error:
        raise UserError(
            f"{file} is not an ERLens model. Choose a {SUFFIX} file made with Export."
        ) from error
    if not all(np.isfinite(values).all() for values in tensors.values()):
        raise UserError(f"{file} holds weights that are not numbers. Train the model again.")
    return Bundle(header.get("name", first.card.name), models, risk_models)


def _model(
    file: str,
    header: dict[str, str],
    tensors: dict[str, np.ndarray],
    prefix: str,
    earlier: Sequence[Exported],
) -> Exported:
    card = parse_document(header[f"{prefix}card"], ModelCard, file)
    head = Head.of(_part(tensors, prefix + _HEAD))
    on_tiles = not card.encoder.costly and card.encoder.field_microns == TILE_MICRONS
    if not on_tiles and (card.task == "tumour" or not card.encoder.costly):
        raise UserError(f"{file} does not work on {TILE_MICRONS}-micron tiles, as ERLens maps do.")
    encoder = Encoder(card.encoder, _part(tensors, prefix + _ENCODER))
    # Published weights are known by their hash, so no file may bring others under that name.
    if card.encoder.source:
        return Exported(card, head, encoder.digest, None)
    if digest := header.get(f"{prefix}encoder"):
        shared = next((m.encoder for m in earlier if m.encoder_digest == digest), None)
        return Exported(card, head, digest, shared)
    return Exported(card, head, encoder.digest, encoder)


def _prefix(index: int) -> str:
    return f"{index}/" if index else ""


def _part(tensors: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
