"""A stored score names its model's evidence level at the time, which later tests can change."""

from erlens.core.cohorts.cohort import Cohort
from erlens.core.store.models import library
from erlens.core.workspace import Workspace


def with_current_levels(workspace: Workspace, cohort: Cohort) -> Cohort:
    """The scores of a deleted model keep the level that they were stored with."""
    about = cohort.about
    models = library(workspace) if about.scores else {}
    current = {
        column: model.card.source(stored.digest)
        for column, stored in about.scores.items()
        if (model := models.get(stored.model)) and model.digest == stored.digest
    }
    titles = {column: source.title for column, source in current.items()}
    update = {"scores": about.scores | current, "titles": about.titles | titles}
    return Cohort(about.model_copy(update=update), cohort.patients)
