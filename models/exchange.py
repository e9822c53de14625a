"""A model as one safetensors file, with its card in the header. It holds no code."""

import json

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from models.card import ModelCard
from models.errors import UserError
from models.registry import Head, Model, TrunkWeights
from models.storage import parse_document

SUFFIX = ".erlens"
FIELD_MICRONS = 256


def pack(model: Model) -> bytes:
    parts = {"trunk": model.trunk.tensors, "head": model.head.tensors()}
    tensors = {f"{part}/{name}": value for part in parts for name, value in parts[part].items()}
    return save(tensors, {"card": model.card.model_dump_json()})


def unpack(name: str, content: bytes) -> Model:
    try:
        tensors = load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        card = parse_document(header["__metadata__"]["card"], ModelCard, name)
        head = Head(tensors.pop("head/weight"), float(tensors.pop("head/bias")[0]))
    except (SafetensorError, KeyError, IndexError) as error:
        raise UserError(
            f"{name} is not an ERLens model. Choose a {SUFFIX} file made with Export."
        ) from error
    if not all(np.isfinite(values).all() for values in (head.weight, *tensors.values())):
        raise UserError(f"{name} holds weights that are not numbers. Train the model again.")
    if card.trunk.tile_px * card.trunk.mpp != FIELD_MICRONS:
        raise UserError(f"{name} does not work on {FIELD_MICRONS}-micron tiles, as ERLens maps do.")
    trunk = {key.removeprefix("trunk/"): value for key, value in tensors.items()}
    return Model(card, TrunkWeights(card.trunk, trunk), head)
