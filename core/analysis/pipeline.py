"""The one function that takes a slide through its stages, whoever asks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.kept import METHOD_VERSION
from erlens.core.analysis.maps import Maps, fill_maps, start_maps
from erlens.core.analysis.provisional import first_look
from erlens.core.analysis.regions import UNCORRECTED, Corrections
from erlens.core.analysis.result import Analysis, Provenance
from erlens.core.analysis.scores import wanted_fields
from erlens.core.analysis.squares import score_and_attribute
from erlens.core.analysis.tissue import tissue_stage
from erlens.core.analysis.tumour import extend_tumour_map, start_tumour_map
from erlens.core.progress import Progress, part_of, silent
from erlens.core.slides.slide import Slide
from erlens.models.registry import ModelSet
from erlens.models.runtime import Precision

_OTHER_PASS_COST = 4


def analyse_slide(
    slide: Slide,
    models: ModelSet,
    progress: Progress = silent,
    precision: Precision = "auto",
    cache: Path | None = None,
    kept: Path | None = None,
    corrections: Sequence[Corrections] = (UNCORRECTED,),
    watch: Callable[[Analysis], None] | None = None,
) -> Analysis:
    """What the folder `kept` holds is not computed again. `watch` sees the maps as they fill.

    The result can be scored under any of `corrections`. The first sets the tissue threshold.
    """
    started, threshold = time.perf_counter(), corrections[0].tissue_threshold
    progress(0, "Finding the tissue")
    encoders = (model.encoder.spec for model in models.values())
    tissue, maps, refusal = tissue_stage(slide, encoders, threshold, kept)
    used = {} if refusal else models
    about = Provenance(
        method=METHOD_VERSION,
        grid=maps.grid,
        mask_downsample=tissue.downsample,
        tissue_threshold=threshold,
        models={layer: model.card for layer, model in used.items()},
        digests={layer: model.digest for layer, model in used.items()},
        seconds=0,
        refusal=refusal,
    )

    def show(so_far: Maps) -> None:
        if watch:
            watch(Analysis(about, tissue, so_far))

    embedder_of = partial(Embedder, slide, precision=precision, cache=cache, kept=kept)
    passes = _by_encoder(used)
    # The tumour's pass is quick beside another encoder's, and is often kept already.
    ends = np.cumsum([0, 1, *[_OTHER_PASS_COST] * (len(passes) - 1)]).tolist()
    for index, sharing in enumerate(passes):
        step = part_of(progress, ends[index] / ends[-1], ends[index + 1] / ends[-1])
        encoder = next(iter(sharing.values())).encoder
        if encoder.spec.whole_slide:
            step(0, "Scoring the whole slide")
            for layer, model in sharing.items():
                scored = score_and_attribute(slide, model)
                about.whole_slide_scores[layer], maps.logits[layer] = scored
            continue
        step(0, "Loading the model")
        embedder = embedder_of(encoder)
        heads = {layer: model.head for layer, model in sharing.items()}
        if "tumour" in sharing:
            about.device = embedder.device
            tiles = maps.tiles.sum()
            maps = start_tumour_map(maps, embedder, heads)
            if watch:
                begun = Analysis(about, tissue, maps)
                maps = first_look(begun, used, embedder, embedder_of, corrections[0], step, show)
            rest = part_of(step, 1 - maps.pending.sum() / tiles, 1)
            maps = extend_tumour_map(maps, embedder, heads, maps.pending.copy(), rest, show)
            continue
        so_far = Analysis(about, tissue, maps)
        needs = [wanted_fields(so_far, layer, each) for layer in sharing for each in corrections]
        wanted = np.asarray(np.any(needs, axis=0))
        start_maps(maps, embedder, heads, wanted)
        for _ in fill_maps(maps, embedder, heads, wanted, step):
            show(maps)
        maps = replace(maps)
    slide.verify()
    about.provisional = {}
    about.seconds = time.perf_counter() - started
    return Analysis(about, tissue, maps)


def _by_encoder(models: ModelSet) -> list[ModelSet]:
    """The tumour model's comes first, as it decides what the others read."""
    groups: dict[str, ModelSet] = {}
    for layer in sorted(models, key=lambda layer: layer != "tumour"):
        groups.setdefault(models[layer].encoder.digest, {})[layer] = models[layer]
    return list(groups.values())
