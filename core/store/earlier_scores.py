"""Records of earlier releases, whose scores say neither their method nor their tumour model."""

from contextlib import suppress

from erlens.core.store.corrections import intact_results, rescore
from erlens.core.store.slides import SlideRecord, find_record, save_migrated
from erlens.core.workspace import Workspace


def with_methods(workspace: Workspace, record: SlideRecord) -> SlideRecord:
    """The slide's results are asked once. Scores at a scale that it does not have then go."""
    if all(kept.method for kept in record.scores):
        return record
    with workspace.lock():
        found, results = find_record(workspace, record.id), intact_results(workspace, record.id)
        if not (found and results):
            return record
        rescore(found, results, known=found.results)
        # A full disk leaves the saving for another time.
        with suppress(OSError):
            save_migrated(workspace, found)
    return found
