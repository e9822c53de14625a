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
from erlens.core.analysis.result import Analysis, Provenance, load_analysis, save_analysis
from erlens.core.analysis.scores import PHENOTYPES, Scores
from erlens.core.store.checkpoint import checkpoint_path
from erlens.core.store.corrections import intact_results, rescore
from erlens.core.store.models import layer_names
from erlens.core.store.slides import SlideRecord, changing_record, find_record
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
        with changing_record(workspace, slide_id) as record:
            # Carried over, as scoring a result of an earlier release again could move its numbers.
            known = {key: scores for key, scores in record.results.items() if scores.complete}
            for path in old:
                if (key := _save_without(path, name)) and path.stem in known:
                    known.setdefault(key, _scores_without(known[path.stem], path, name))
            rescore(record, [p for p in intact_results(workspace, slide_id) if p not in old], known)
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


def _save_without(path: Path, name: str) -> str | None:
    """Under the key of the remaining models, which it returns, so that they need not run again."""
    analysis, written = load_analysis(path), path.stat().st_mtime_ns
    # Every other score was pooled over the tumour model's map.
    if analysis.about.models["tumour"].name == name:
        return None
    rest = _without(analysis, name)
    # A result of an earlier method must not pass for a current one.
    key = _key(rest.about) if _key(analysis.about) == path.stem else stage_key(path.stem, name)
    target = path.with_stem(key)
    if not target.exists() or target.stat().st_mtime_ns < written:
        save_analysis(rest, target)
        # The newest result gives a model's score, so this one keeps its place in the order.
        os.utime(target, ns=(written, written))
    return key


def _key(about: Provenance) -> str:
    versions = [model_version(about.digests[layer], card) for layer, card in about.models.items()]
    return stage_key(about.grid.mpp, about.tissue_threshold, versions)


def _new_layers(about: Provenance, name: str) -> dict[str, str]:
    """By old layer. The next model of its task takes the deleted one's."""
    kept = {layer: card for layer, card in about.models.items() if card.name != name}
    names = layer_names(kept.values())
    return {layer: names[card.name] for layer, card in kept.items()}


def _moved(by_layer: Mapping[str, Value], layers: Mapping[str, str]) -> dict[str, Value]:
    return {layers[layer]: value for layer, value in by_layer.items() if layer in layers}


def _without(analysis: Analysis, name: str) -> Analysis:
    about, maps, layers = analysis.about, analysis.maps, _new_layers(analysis.about, name)
    layered = ("models", "digests", "whole_slide_scores")
    return replace(
        analysis,
        about=about.model_copy(
            update={key: _moved(getattr(about, key), layers) for key in layered}
        ),
        maps=replace(
            maps,
            logits=_moved(maps.logits, layers),
            attention=_moved(maps.attention, layers),
            fields=_moved(maps.fields, layers),
        ),
    )


def _scores_without(result: Scores, path: Path, name: str) -> Scores:
    layers = _new_layers(load_analysis(path).about, name)
    scores = dict.fromkeys(PHENOTYPES) | _moved(result.scores, layers)
    return result.model_copy(update={"scores": scores, "models": _moved(result.models, layers)})
