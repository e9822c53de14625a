"""Takes one model out of a slide's stored results, and keeps what the other models found."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np

from erlens.core.analysis.kept import stage_key
from erlens.core.analysis.result import Analysis, Provenance, read_analysis, save_analysis
from erlens.core.store.checkpoint import checkpoint_path
from erlens.core.store.corrections import rescore
from erlens.core.store.models import layer_names
from erlens.core.store.slides import SlideRecord, changing_record, find_record, result_files
from erlens.core.workspace import Workspace
from erlens.models.registry import model_version

Value = TypeVar("Value")


def has_results_of(workspace: Workspace, record: SlideRecord, name: str) -> bool:
    listed = [model.name for result in record.results.values() for model in result.models.values()]
    listed += [kept.source.model for kept in record.scores]
    # The record lists only the results at the slide's present scale and tissue threshold.
    return name in listed or bool(_files_with(workspace, record.id, name, "[!.]*.npz"))


def drop_results_of(workspace: Workspace, slide_id: str, name: str) -> None:
    """The old files go last: while one is there, a second call finds it and finishes."""
    with workspace.lock():
        for live in _files_with(workspace, slide_id, name, checkpoint_path(Path("*.npz")).name):
            live.unlink(missing_ok=True)
        found = find_record(workspace, slide_id)
        if not (found and has_results_of(workspace, found, name)):
            return
        old = _files_with(workspace, slide_id, name, "[!.]*.npz")
        for path in old:
            _save_without(path, name)
        with changing_record(workspace, slide_id) as record:
            rescore(record, [p for p in result_files(workspace, slide_id) if p not in old])
        for path in old:
            path.unlink()


def _files_with(workspace: Workspace, slide_id: str, name: str, pattern: str) -> list[Path]:
    return [path for path in (workspace.slides / slide_id).glob(pattern) if name in _names(path)]


def _names(path: Path) -> list[str]:
    """Reads no maps. A damaged file gives no scores, so it need not hold a deletion up."""
    try:
        with np.load(path) as stored:
            cards = json.loads(stored["about"].tobytes())["models"]
    except (FileNotFoundError, BadZipFile, ValueError, EOFError):
        return []
    return [card["name"] for card in cards.values()]


def _save_without(path: Path, name: str) -> None:
    """Under the key of the remaining models, so that they need not analyse the slide again."""
    analysis, written = read_analysis(path), path.stat().st_mtime_ns
    # Every other score was pooled over the tumour model's map.
    if analysis.about.models["tumour"].name == name:
        return
    rest = _without(analysis, name)
    # A result of an earlier method must not pass for a current one.
    key = _key(rest.about) if _key(analysis.about) == path.stem else stage_key(path.stem, name)
    target = path.with_stem(key)
    if not target.exists() or target.stat().st_mtime_ns < written:
        save_analysis(rest, target)
        # The newest result gives a model's score, so this one keeps its place in the order.
        os.utime(target, ns=(written, written))


def _key(about: Provenance) -> str:
    versions = [model_version(about.digests[layer], card) for layer, card in about.models.items()]
    return stage_key(about.grid.mpp, about.tissue_threshold, versions)


def _without(analysis: Analysis, name: str) -> Analysis:
    about, maps = analysis.about, analysis.maps
    kept = {layer: card for layer, card in about.models.items() if card.name != name}
    names = layer_names(kept.values())

    def moved(by_layer: Mapping[str, Value]) -> dict[str, Value]:
        return {names[kept[layer].name]: v for layer, v in by_layer.items() if layer in kept}

    layered = ("models", "digests", "whole_slide_scores")
    return replace(
        analysis,
        about=about.model_copy(update={field: moved(getattr(about, field)) for field in layered}),
        maps=replace(
            maps,
            logits=moved(maps.logits),
            attention=moved(maps.attention),
            fields=moved(maps.fields),
        ),
    )
