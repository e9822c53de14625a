"""The one function that analyses a slide, whoever asks."""

import hashlib
import time
from dataclasses import replace
from pathlib import Path

from core import jobs
from core.analysis.active_models import ModelSet, active_models
from core.analysis.maps import Maps, compute_maps
from core.analysis.records import SlideRecord, load_record, open_slide
from core.analysis.slide_scores import refresh_scores
from core.analysis.stored import Analysis, Provenance, Refusal, load_analysis, save_analysis
from core.analysis.whole_slide import score_and_attribute
from core.progress import Progress, part_of, silent
from core.slides.grid import Grid
from core.slides.slide import Slide
from core.slides.stain import why_not_he
from core.slides.tissue import find_tissue
from core.workspace import Workspace
from models.runtime import Precision, runner_for

# Part of a result's key: raise it when the same slide and models would give other maps.
METHOD_VERSION = 1
# Enlarging further would show a model detail that the scan does not hold.
MAX_ENLARGEMENT = 1.5


def analyse_slide(
    slide: Slide,
    models: ModelSet,
    progress: Progress = silent,
    precision: Precision = "auto",
    cache: Path | None = None,
) -> Analysis:
    started = time.perf_counter()
    progress(0, "Finding the tissue")
    grid, tissue = Grid.over(slide), find_tissue(slide)
    maps = Maps.unread(grid, tissue)
    refusal = refusal_of(slide, models, maps)
    used = {} if refusal else models
    trunks = {
        model.trunk.digest: model.trunk
        for model in used.values()
        if not model.card.trunk.whole_slide
    }
    device = None
    for index, trunk in enumerate(trunks.values()):
        step = part_of(progress, index / len(trunks), (index + 1) / len(trunks))
        step(0, "Loading the model")
        runner = runner_for(trunk, precision, cache)
        heads = {task: m.head for task, m in used.items() if m.trunk.digest == trunk.digest}
        more = compute_maps(slide, tissue, heads, trunk.spec.tile_px, runner, step)
        maps, device = (
            replace(
                more, logits=maps.logits | more.logits, attention=maps.attention | more.attention
            ),
            runner.device,
        )
    whole_slide_scores = {}
    for task, model in used.items():
        if model.card.trunk.whole_slide:
            progress(1, "Scoring the whole slide")
            whole_slide_scores[task], maps.logits[task] = score_and_attribute(slide, model)
    about = Provenance(
        grid=grid,
        mask_downsample=tissue.downsample,
        models={task: model.card for task, model in used.items()},
        digests={task: model.digest for task, model in used.items()},
        whole_slide_scores=whole_slide_scores,
        device=device,
        seconds=time.perf_counter() - started,
        refusal=refusal,
    )
    return Analysis(about, tissue, maps)


def analysis_path(workspace: Workspace, record: SlideRecord, models: ModelSet) -> Path:
    sources = [(m.digest, m.card.model_dump_json()) for m in models.values()]
    key = repr((METHOD_VERSION, open_slide(record).known_mpp(), sources))
    return workspace.slides / record.id / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"


def stored_or_analysed(
    workspace: Workspace, record: SlideRecord, models: ModelSet, progress: Progress = silent
) -> Analysis:
    path = analysis_path(workspace, record, models)
    if not path.exists():
        analysis = analyse_slide(open_slide(record), models, progress, cache=workspace.cache)
        save_analysis(analysis, path)
        refresh_scores(workspace, record.id)
    return load_analysis(path)


def job_key(path: Path) -> str:
    return f"analyse/{path.parent.name}/{path.stem}"


def analyse_in_background(workspace: Workspace, record: SlideRecord, models: ModelSet) -> None:
    key = job_key(analysis_path(workspace, record, models))
    names = [model.card.name for model in models.values()]
    jobs.submit(workspace, key, analysis_job, slide_id=record.id, names=names)


def analysis_job(workspace: Workspace, slide_id: str, names: list[str], progress: Progress) -> None:
    record = load_record(workspace, slide_id)
    stored_or_analysed(
        workspace, record, active_models(workspace, record.synthetic, names), progress
    )


def load_models_job(workspace: Workspace, progress: Progress) -> None:
    """Readies the worker while the user is still choosing a slide."""
    for model in active_models(workspace, synthetic=False).values():
        if not model.card.trunk.whole_slide:
            runner_for(model.trunk, "auto", workspace.cache)


def refusal_of(slide: Slide, models: ModelSet, maps: Maps) -> Refusal | None:
    coarsest = MAX_ENLARGEMENT * min(model.card.trunk.mpp for model in models.values())
    if maps.grid.mpp > coarsest:
        return Refusal(
            status="too_coarse",
            reason=f"At {maps.grid.mpp:.3g} microns per pixel the scan is too coarse: the models "
            f"need {coarsest:g} or finer. Scan at 20x or 40x.",
        )
    if reason := why_not_he(slide.overview):
        return Refusal(status="not_he", reason=reason)
    if not maps.tissue.any():
        return Refusal(
            status="no_tissue",
            reason="The tissue mask found no stained tissue, only glass, ink or specks.",
        )
    return None
