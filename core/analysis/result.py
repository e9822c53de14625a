"""An analysis as it is kept: maps, their coordinates and their sources in one file."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from erlens.core.analysis.layers import Layer, layers_of
from erlens.core.analysis.maps import Maps
from erlens.core.analysis.nuclei import Nuclei
from erlens.core.analysis.tissue import Refusal
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import Grid
from erlens.core.slides.tissue import Tissue
from erlens.core.workspace import FORMAT_VERSION
from erlens.models.card import ModelCard, ScoreSource
from erlens.models.errors import DamagedError
from erlens.models.storage import parse_document, replacing, until_changed


class Estimate(BaseModel):
    score: float
    low: float
    high: float


class Provenance(BaseModel):
    format_version: int = FORMAT_VERSION
    method: int = 1
    grid: Grid
    mask_downsample: int
    tissue_threshold: float = 1.0
    # By layer.
    models: dict[str, ModelCard]
    digests: dict[str, str]
    # Of whole-slide models, whose map is an attribution and does not give the score.
    whole_slide_scores: dict[str, float] = {}
    # By layer, and only while a large slide is under way.
    provisional: dict[str, Estimate] = {}
    device: str | None = None
    seconds: float
    refusal: Refusal | None = None

    @property
    def layers(self) -> dict[str, Layer]:
        return layers_of(self.models)

    def source(self, layer: str) -> ScoreSource:
        return self.models[layer].source(self.digests[layer])


@dataclass(frozen=True)
class Analysis:
    about: Provenance
    tissue: Tissue
    maps: Maps


_ARRAYS = ("tissue_share", "ink_share", "detail", "damaged", "pending")


def save_analysis(analysis: Analysis, path: Path, finished: bool = True) -> None:
    """One under way is written often, so it has no nuclei and is not compressed."""
    maps = analysis.maps
    arrays = {
        "about": np.frombuffer(analysis.about.model_dump_json().encode(), np.uint8),
        **analysis.tissue.packed(),
        **{name: getattr(maps, name) for name in _ARRAYS},
        **{f"logits_{layer}": values for layer, values in maps.logits.items()},
        **{f"attention_{layer}": values for layer, values in maps.attention.items()},
    }
    if finished:
        arrays |= {f"nuclei_{name}": column for name, column in maps.nuclei._asdict().items()}
    with replacing(path) as partial:
        (np.savez_compressed if finished else np.savez)(partial, allow_pickle=False, **arrays)


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with np.load(path) as stored:
            yield stored
    except (BadZipFile, ValueError, EOFError, zlib.error) as error:
        raise DamagedError(f"{path} is damaged. Delete it, and analyse the slide again.") from error


def _provenance(arrays: Mapping[str, np.ndarray], path: Path) -> Provenance:
    return parse_document(arrays["about"].tobytes(), Provenance, str(path))


def read_provenance(path: Path) -> Provenance:
    with _opened(path) as stored:
        return _provenance(stored, path)


def read_analysis(path: Path) -> Analysis:
    with _opened(path) as stored:
        arrays = dict(stored)
    about = _provenance(arrays, path)
    if "mask" in arrays:
        # Before 0.3 the masks were not packed, and results of method 1 have no ink or focus.
        ink = arrays.get("ink", np.zeros_like(arrays["mask"]))
        tissue = Tissue(arrays["mask"], about.mask_downsample, ink)
    else:
        tissue = Tissue.unpacked(arrays, about.mask_downsample)
    fields: dict[str, Any] = {name: arrays[name] for name in _ARRAYS if name in arrays}
    for kind in ("logits", "attention"):
        fields[kind] = {t: arrays[f"{kind}_{t}"] for t in about.models if f"{kind}_{t}" in arrays}
    fields["fields"] = {
        layer: Fields.over(about.grid, about.models[layer].encoder)
        for layer in fields["logits"]
        if about.models[layer].encoder.costly
    }
    if "nuclei_x" in arrays:
        fields["points"] = [Nuclei(*(arrays[f"nuclei_{name}"] for name in Nuclei._fields)).points()]
    maps = Maps(about.grid, **fields) if "detail" in arrays else None
    return Analysis(about, tissue, maps or replace(Maps.unread(about.grid, tissue), **fields))


# A result is replaced when a correction adds fields to it.
load_analysis = until_changed(4)(read_analysis)
