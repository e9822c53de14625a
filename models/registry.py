"""Models on disk. A model is a card and a head; heads on one encoder share its file."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from pathvalidate import sanitize_filename
from pydantic_core import to_json
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from erlens.models.card import ModelCard
from erlens.models.encoder import FEATURE_FILES, EncoderSpec
from erlens.models.errors import DamagedError
from erlens.models.storage import read_document, until_changed, write_atomically

STARTER_FOLDER = Path(__file__).parent / "starter"


@dataclass(frozen=True, eq=False)
class Encoder:
    spec: EncoderSpec
    # A file is read only when a network is built, as it may hold gigabytes.
    weights: dict[str, np.ndarray] | Path

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return load_file(self.weights) if isinstance(self.weights, Path) else self.weights

    @property
    def is_stored(self) -> bool:
        return isinstance(self.weights, Path) and self.weights.exists()

    @property
    def reads_slides(self) -> bool:
        return self.spec.architecture != FEATURE_FILES

    @cached_property
    def digest(self) -> str:
        """Published weights count by their file, as converting them rounds by the computer."""
        source = self.spec.source
        weights = source.sha256.encode() if source else self.serialised()
        return hashlib.sha256(to_json(self.spec.identity()) + weights).hexdigest()

    def serialised(self) -> bytes:
        return self.weights.read_bytes() if isinstance(self.weights, Path) else save(self.weights)


@dataclass(frozen=True, eq=False)
class Head:
    """Applied in float64: features that barely vary get large weights, whose sums cancel."""

    weight: np.ndarray
    bias: float
    # For attention-MIL: a hidden layer's weights, with its bias as the last row, and the output's.
    attention: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of(cls, tensors: Mapping[str, np.ndarray]) -> "Head":
        attention = (tensors["hidden"], tensors["attend"]) if "hidden" in tensors else None
        return cls(tensors["weight"], float(tensors["bias"][0]), attention)

    def attend(self, tile_features: np.ndarray) -> np.ndarray:
        """The logarithm of each tile's weight in its slide's score."""
        if self.attention is None:
            return np.zeros(tile_features.shape[:-1], np.float32)
        hidden, output = self.attention
        return np.tanh(tile_features @ hidden[:-1].astype(float) + hidden[-1]) @ output

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features @ self.weight.astype(float) + self.bias).astype(np.float32)

    def tensors(self) -> dict[str, np.ndarray]:
        parts = {"weight": self.weight, "bias": np.array([self.bias])}
        parts |= dict(zip(("hidden", "attend"), self.attention or (), strict=False))
        return {name: np.ascontiguousarray(part, np.float32) for name, part in parts.items()}


@dataclass(frozen=True, eq=False)
class Model:
    card: ModelCard
    encoder: Encoder
    head: Head

    @cached_property
    def digest(self) -> str:
        return model_digest(self.card, self.encoder.digest, self.head)

    @cached_property
    def version(self) -> str:
        return model_version(self.digest, self.card)


def model_digest(card: ModelCard, encoder_digest: str, head: Head) -> str:
    """Changes whenever the model's output would."""
    # Any other pooling is implied by the encoder or the head.
    by_choice = card.pooling.over == "tissue" and card.encoder.architecture != FEATURE_FILES
    parts = encoder_digest.encode() + save(head.tensors()) + b"tissue" * by_choice
    return hashlib.sha256(parts).hexdigest()


def model_version(digest: str, card: ModelCard) -> str:
    """Changes with the card too, of which a stored result keeps a copy."""
    return hashlib.sha256(digest.encode() + to_json(card.identity())).hexdigest()


# By layer: a task's name for its first model, and TASK_NAME for each one beside it.
ModelSet = dict[str, Model]


def encoder_path(folder: Path, digest: str) -> Path:
    return folder / "trunks" / f"{sanitize_filename(digest[:16])}.safetensors"


def save_encoder(encoder: Encoder, folder: Path) -> Encoder:
    path = encoder_path(folder, encoder.digest)
    if encoder.weights != path:
        write_atomically(path, encoder.serialised())
    return Encoder(encoder.spec, path)


def save_model(model: Model, folder: Path) -> None:
    """The card goes last: a model without one is not listed."""
    name, encoder_file = model.card.name, encoder_path(folder, model.encoder.digest).name
    save_encoder(model.encoder, folder)
    write_atomically(
        folder / f"{name}.safetensors", save(model.head.tensors(), {"trunk": encoder_file})
    )
    write_atomically(folder / f"{name}.json", model.card.model_dump_json(indent=2) + "\n")


def model_files(name: str, folder: Path) -> list[Path]:
    """Without its encoder's, which other models may share."""
    return [folder / f"{name}.json", folder / f"{name}.safetensors"]


def card_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.json"))


def load_models(folders: Iterable[Path]) -> dict[str, Model]:
    return {path.stem: load_model(path) for folder in folders for path in card_files(folder)}


def starter_encoder() -> Encoder:
    return load_models([STARTER_FOLDER])["starter-tumour"].encoder


@until_changed(256)
def load_model(card_path: Path) -> Model:
    card = read_document(card_path, ModelCard)
    try:
        with safe_open(card_path.with_suffix(".safetensors"), "numpy") as stored:
            head = Head.of({name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118
            path = card_path.parent / "trunks" / stored.metadata()["trunk"]
        return Model(card, _load_encoder(path, card.encoder.model_dump_json()), head)
    except (SafetensorError, FileNotFoundError, KeyError) as error:
        raise DamagedError(
            f"The weights of {card_path} are damaged or missing. Restore them, or delete that file."
        ) from error


@lru_cache(maxsize=64)
def _load_encoder(path: Path, spec: str) -> Encoder:
    """Opening the file checks its header and its length."""
    with safe_open(path, "numpy"):
        return Encoder(EncoderSpec.model_validate_json(spec), path)
