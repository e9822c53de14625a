"""A slide's result in the workspace: found by what it depends on, and never computed twice."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from erlens.core.analysis.kept import stage_key
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import (
    Analysis,
    Estimate,
    load_analysis,
    read_analysis,
    read_provenance,
    save_analysis,
)
from erlens.core.analysis.scores import Scores, as_wanted, is_complete, score
from erlens.core.progress import Progress, silent
from erlens.core.store.checkpoint import checkpoint_path, checkpoint_writer
from erlens.core.store.corrections import intact_results, note_result, rescore
from erlens.core.store.model_results import drop_results_of
from erlens.core.store.models import library
from erlens.core.store.slides import (
    SlideRecord,
    changing_record,
    delete_folders,
    load_record,
    open_slide,
    record_path,
)
from erlens.core.store.stages import kept_stages
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.registry import ModelSet
from erlens.models.storage import despite_readers


def result_key(record: SlideRecord, models: ModelSet) -> str:
    versions = [model.version for model in models.values()]
    return stage_key(record.mpp, record.tissue_threshold, versions)


def result_path(workspace: Workspace, record: SlideRecord, key: str) -> Path:
    return workspace.slides / record.id / f"{key}.npz"


def stored_analysis(workspace: Workspace, record: SlideRecord, models: ModelSet) -> Analysis | None:
    key = result_key(record, models)
    if key not in record.results:
        return None
    if found := workspace.intact(result_path(workspace, record, key), load_analysis):
        return as_wanted(found, record)
    # The slide then counts as not analysed, and its maps are made again.
    with changing_record(workspace, record.id) as stored:
        rescore(stored, intact_results(workspace, record.id), stored.results)
    return None


def analysis_so_far(workspace: Workspace, record: SlideRecord, key: str) -> Analysis:
    """The result, or the checkpoint of one under way."""
    if not key.isalnum():
        raise UserError("There is no such analysis.")
    # The maps show the slide as surely as its tiles do, so the same checks hold.
    open_slide(record)
    path = result_path(workspace, record, key)
    return load_analysis(path) if path.exists() else read_analysis(checkpoint_path(path))


def provisional_scores(
    workspace: Workspace, record: SlideRecord, models: ModelSet
) -> dict[str, Estimate]:
    """By layer, of an analysis under way."""
    path = checkpoint_path(result_path(workspace, record, result_key(record, models)))
    with suppress(FileNotFoundError):
        return read_provenance(path).provisional
    return {}


def stored_or_analysed(
    workspace: Workspace, record: SlideRecord, models: ModelSet, progress: Progress = silent
) -> Analysis:
    slide = open_slide(record)
    slide.known_mpp()
    key = result_key(record, models)
    path = result_path(workspace, record, key)

    def require_present() -> None:
        if not record_path(workspace, record.id).exists():
            raise UserError("The slide was removed during its analysis.")

    def step(fraction: float, message: str) -> None:
        require_present()
        progress(fraction, message)

    with _analysing(workspace, record.id):
        # A run may bring corrections of its own, and the result must serve the stored ones too.
        stored = load_record(workspace, record.id)
        corrections = [record] if _corrected_alike(record, stored) else [record, stored]
        analysis = workspace.intact(path, load_analysis)
        if not (analysis and all(is_complete(analysis, each) for each in corrections)):
            with kept_stages(workspace, record.id) as kept:
                analysis = analyse_slide(
                    slide,
                    models,
                    step,
                    cache=workspace.cache,
                    kept=kept,
                    corrections=corrections,
                    watch=checkpoint_writer(path),
                )
            save_analysis(analysis, path)
        with workspace.lock():
            require_present()
            # A deletion may have taken the file already.
            if path.exists():
                note_result(workspace, record.id, path)
                analysis = load_analysis(path)
            for name in _deleted(workspace, models):
                drop_results_of(workspace, record.id, name)
        despite_readers(lambda: checkpoint_path(path).unlink(missing_ok=True))
    return as_wanted(analysis, record)


@contextmanager
def _analysing(workspace: Workspace, slide_id: str) -> Iterator[None]:
    """Whoever asks second waits for the first one's result. A removed slide gets nothing back."""
    try:
        with FileLock(workspace.locks / slide_id):
            yield
    finally:
        with workspace.lock():
            if not record_path(workspace, slide_id).exists():
                delete_folders(workspace, slide_id)


def _deleted(workspace: Workspace, models: ModelSet) -> list[str]:
    """Those deleted since the work began, whose scores must not return with its result."""
    digests = {name: model.digest for name, model in library(workspace).items()}
    return [m.card.name for m in models.values() if digests.get(m.card.name) != m.digest]


def current_scores(
    workspace: Workspace, record: SlideRecord, models: ModelSet, analysis: Analysis
) -> Scores:
    """Those that the pages show, unless `record` brings corrections of its own."""
    stored = load_record(workspace, record.id)
    known = stored.results.get(result_key(record, models))
    return known if known and _corrected_alike(record, stored) else score(analysis, record)


def _corrected_alike(one: Corrections, other: Corrections) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in Corrections.model_fields)
