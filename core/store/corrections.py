"""Changes to a slide's record. Its scores are kept in step, so that lists need open no maps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from erlens.core.analysis.regions import Region
from erlens.core.analysis.result import load_analysis
from erlens.core.analysis.scores import Scores, score
from erlens.core.history import Change
from erlens.core.slides.units import checked_mpp
from erlens.core.store.annotations import Annotation
from erlens.core.store.slides import (
    SlideRecord,
    SlideScore,
    changing_record,
    load_record,
    open_slide,
    result_files,
)
from erlens.core.workspace import Workspace


@contextmanager
def correcting(workspace: Workspace, slide_id: str, action: str) -> Iterator[SlideRecord]:
    """A change and the scores that follow from it are written together, or not at all."""
    slide = load_record(workspace, slide_id)
    with (
        workspace.transaction(Change(action=action, subject=slide.name, slides=(slide.path,))),
        changing_record(workspace, slide_id) as record,
    ):
        yield record
        rescore(record, intact_results(workspace, slide_id), known={})


def edit_regions(
    workspace: Workspace, slide_id: str, add: Iterable[Region] = (), remove: Iterable[Region] = ()
) -> None:
    added, gone = list(add), set(remove)
    with correcting(workspace, slide_id, "Added regions" if added else "Erased regions") as record:
        record.regions = list(dict.fromkeys(r for r in (*record.regions, *added) if r not in gone))


def edit_annotations(
    workspace: Workspace,
    slide_id: str,
    add: Sequence[Annotation],
    remove: Sequence[Annotation] = (),
) -> None:
    """One with a known id takes the earlier one's place."""
    slide, gone = load_record(workspace, slide_id), {each.id for each in remove}
    action = "Changed a field, arrow or measurement"
    with (
        workspace.transaction(Change(action=action, subject=slide.name, slides=(slide.path,))),
        changing_record(workspace, slide_id) as record,
    ):
        added = {each.id: each for each in add}
        kept = {
            each.id: each for each in record.annotations if each.id in added or each.id not in gone
        }
        record.annotations = list((kept | added).values())


def set_mpp(workspace: Workspace, slide_id: str, mpp: float | None) -> None:
    """None returns to the file's own scale."""
    with correcting(workspace, slide_id, "Changed the scale") as record:
        record.supplied_mpp = None
        if mpp is not None:
            record.supplied_mpp = checked_mpp(mpp, open_slide(record).longest_side)


def set_thresholds(workspace: Workspace, slide_id: str, **thresholds: float | None) -> None:
    with correcting(workspace, slide_id, "Changed a threshold") as record:
        for name, value in thresholds.items():
            setattr(record, name, value)


def set_all_tissue(workspace: Workspace, slide_id: str, wanted: bool) -> None:
    with correcting(workspace, slide_id, "Changed what is mapped") as record:
        record.all_tissue = wanted


def intact_results(workspace: Workspace, slide_id: str) -> list[Path]:
    """Oldest first."""
    return [p for p in result_files(workspace, slide_id) if workspace.intact(p, load_analysis)]


def note_result(workspace: Workspace, slide_id: str, path: Path) -> None:
    with changing_record(workspace, slide_id) as record:
        if not (path.stem in record.results and record.results[path.stem].complete):
            _add_scores(record, path)


def rescore(record: SlideRecord, results: Iterable[Path], known: Mapping[str, Scores]) -> None:
    """`known` holds, by key, the scores that still stand and are not computed again."""
    record.results, record.scores = {}, []
    for path in results:
        _add_scores(record, path, known.get(path.stem))


def _add_scores(record: SlideRecord, path: Path, known: Scores | None = None) -> None:
    """A score for each version that has analysed the slide as it is now set; the newest wins."""
    about = (analysis := load_analysis(path)).about
    if (about.grid.mpp, about.tissue_threshold) != (record.mpp, record.tissue_threshold):
        return
    result = record.results[path.stem] = known or score(analysis, record)
    scores = {kept.version: kept for kept in record.scores}
    tumour = about.digests.get("tumour", "")
    for layer, digest in about.digests.items():
        value, version = result.scores.get(layer), (digest, about.method, tumour)
        # A result that waits for fields says nothing against another's score.
        if value is not None or result.complete:
            scores.pop(version, None)
        if value is not None:
            scores[version] = SlideScore(
                source=about.source(layer),
                value=value,
                tumour_mm2=result.tumour_mm2,
                learnt=about.models[layer].learnt_from(record.marks),
                method=about.method,
                tumour_digest=tumour,
            )
    record.scores = list(scores.values())
