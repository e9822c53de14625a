"""Keeps each slide's current scores in its record, so that lists and cohorts need open no maps."""

from collections.abc import Iterable

from core.analysis.records import SlideScore, changing_record
from core.analysis.regions import Region
from core.analysis.scoring import score
from core.analysis.stored import load_analysis
from core.cohorts.vocabulary import possible_owners
from core.slides.units import checked_mpp
from core.workspace import Workspace


def edit_regions(
    workspace: Workspace, slide_id: str, add: Iterable[Region] = (), remove: Iterable[Region] = ()
) -> None:
    with changing_record(workspace, slide_id) as record:
        gone = set(remove)
        record.regions = list(dict.fromkeys(r for r in (*record.regions, *add) if r not in gone))
    refresh_scores(workspace, slide_id)


def set_mpp(workspace: Workspace, slide_id: str, mpp: float) -> None:
    with changing_record(workspace, slide_id) as record:
        record.supplied_mpp = checked_mpp(mpp)
    refresh_scores(workspace, slide_id)


def refresh_scores(workspace: Workspace, slide_id: str) -> None:
    """One score for each model that has analysed the slide at its scale; the newest wins."""
    with changing_record(workspace, slide_id) as record:
        paths = (workspace.slides / slide_id).glob("[!.]*.npz")
        mpp = record.supplied_mpp or record.file_mpp
        scores: dict[str, SlideScore] = {}
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
            analysis = load_analysis(path)
            if mpp not in (None, analysis.about.grid.mpp):
                continue
            result = score(analysis, record.regions)
            for task, value in result.scores.items():
                scores.pop(analysis.about.digests.get(task, ""), None)
                if value is not None:
                    source = analysis.about.source(task)
                    scores[source.digest] = SlideScore(
                        source=source,
                        value=value,
                        tumour_mm2=result.tumour_mm2,
                        learnt=any(
                            map(
                                analysis.about.models[task].learnt_from,
                                possible_owners(record.stem),
                            )
                        ),
                    )
        record.scores = list(scores.values())
