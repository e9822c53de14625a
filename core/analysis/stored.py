"""An analysis as it is kept: maps, their coordinates and their sources in one file."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from core.analysis.maps import Maps
from core.slides.grid import Grid
from core.slides.tissue import Tissue
from core.workspace import FORMAT_VERSION
from models.card import ModelCard, ScoreSource, Task
from models.storage import parse_document, replacing


class Refusal(BaseModel):
    status: Literal["no_tissue", "not_he", "too_coarse"]
    reason: str


class Provenance(BaseModel):
    format_version: int = FORMAT_VERSION
    grid: Grid
    mask_downsample: int
    models: dict[Task, ModelCard]
    digests: dict[Task, str]
    # Of whole-slide models, whose map is an attribution and does not give the score.
    whole_slide_scores: dict[Task, float] = {}
    device: str | None = None
    seconds: float
    refusal: Refusal | None = None

    def source(self, task: Task) -> ScoreSource:
        card = self.models[task]
        return ScoreSource(
            model=card.name, digest=self.digests[task], task=task, evidence=card.evidence
        )


@dataclass(frozen=True)
class Analysis:
    about: Provenance
    tissue: Tissue
    maps: Maps


def save_analysis(analysis: Analysis, path: Path) -> None:
    maps = analysis.maps
    arrays = {f"logits_{task}": values for task, values in maps.logits.items()} | {
        "about": np.frombuffer(analysis.about.model_dump_json().encode(), np.uint8),
        "mask": analysis.tissue.mask,
        "tissue_share": maps.tissue_share,
        "damaged": maps.damaged,
    }
    arrays |= {f"attention_{task}": values for task, values in maps.attention.items()}
    with replacing(path) as partial:
        np.savez_compressed(partial, allow_pickle=False, **arrays)


@lru_cache(maxsize=8)
def load_analysis(path: Path) -> Analysis:
    with np.load(path) as arrays:
        about = parse_document(arrays["about"].tobytes(), Provenance, path.name)
        logits = {task: arrays[f"logits_{task}"] for task in about.models}
        attention = {
            t: arrays[f"attention_{t}"] for t in about.models if f"attention_{t}" in arrays
        }
        maps = Maps(about.grid, arrays["tissue_share"], arrays["damaged"], logits, attention)
        return Analysis(about, Tissue(arrays["mask"], about.mask_downsample), maps)
