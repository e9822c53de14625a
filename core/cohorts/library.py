"""The cohorts that can be opened, each with the scores of its patients' analysed slides."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

from erlens.core.analysis.scores import Scores
from erlens.core.cohorts.cohort import About, Cohort, stored_cohort, stored_names
from erlens.core.cohorts.measurement_columns import with_measurements
from erlens.core.cohorts.score_columns import with_slide_scores
from erlens.core.cohorts.score_levels import with_current_levels
from erlens.core.cohorts.slide_matching import Match, match_slides, of_primary_tumours
from erlens.core.cohorts.values import DAYS_PER_MONTH
from erlens.core.cohorts.vocabulary import LEAST_POSITIVE_FMOL, NEGATIVE, POSITIVE
from erlens.core.patient_ids import patient_keys, patient_marks
from erlens.core.store.earlier_scores import with_methods
from erlens.core.store.models import library
from erlens.core.store.slides import SlideScore, all_records, is_replaced
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

GBSG2 = "GBSG2"


@dataclass(frozen=True)
class CohortSlide:
    match: Match
    # Those that join the cohort, and those that do not because their model learnt from the patient.
    scores: list[SlideScore]
    learnt: list[SlideScore]
    # The newest of its results that has measurements.
    measured: Scores | None


def cohort_names(workspace: Workspace) -> list[str]:
    return list(dict.fromkeys([*stored_names(workspace), GBSG2]))


def open_cohort(workspace: Workspace, name: str) -> Cohort:
    if cohort := stored_cohort(workspace, name):
        slides = cohort_slides(workspace, cohort)
        scores = [(slide.match.patient, kept) for slide in slides for kept in slide.scores]
        measured = [(s.match.patient, s.measured) for s in slides if s.match.patient and s.measured]
        scored = with_slide_scores(workspace, with_current_levels(workspace, cohort), scores)
        return with_measurements(scored, measured)
    if name.upper() == GBSG2:
        return gbsg2()
    raise UserError(
        f"There is no cohort '{name}'. Choose from: {', '.join(cohort_names(workspace))}."
    )


def cohort_slides(workspace: Workspace, cohort: Cohort) -> list[CohortSlide]:
    """Every slide that has a score, matched to the cohort's patients or not."""
    records = [
        with_methods(workspace, record)
        for record in all_records(workspace)
        if record.scores and record.synthetic == cohort.about.synthetic and not is_replaced(record)
    ]
    scored = [record for record in records if record.scores]
    if not scored:
        return []
    paths, grouped = [Path(r.path) for r in scored], [r.patient for r in scored]
    matches = of_primary_tumours(match_slides(paths, cohort.patients, grouped))
    cards = {model.digest: model.card for model in library(workspace).values()}
    # A patient is known by all of their slides, but not by a file's name that is another patient's.
    names = set(patient_keys(cohort.patients["patient"]))
    marks = {match.patient: patient_marks(match.patient) for match in matches}
    for record, match in zip(scored, matches, strict=True):
        marks[match.patient] += [mark for mark in record.marks if mark not in names]
    slides = []
    for record, match in zip(scored, matches, strict=True):
        measured = [result for result in record.results.values() if result.measurements]
        slides.append(slide := CohortSlide(match, [], [], measured[-1] if measured else None))
        for kept in record.scores if match.patient else ():
            card = cards.get(kept.source.digest)
            learnt = card.learnt_from(marks[match.patient]) if card else kept.learnt
            (slide.learnt if learnt else slide.scores).append(kept)
    return slides


def cohort_matches(workspace: Workspace, cohort: Cohort) -> list[Match]:
    """Each says which of its slide's scores are not used."""
    return [
        slide.match.remarking(
            *(
                f"Not used for {model}, which learnt from this patient"
                for model in dict.fromkeys(kept.source.model for kept in slide.learnt)
            )
        )
        for slide in cohort_slides(workspace, cohort)
    ]


@cache
def gbsg2() -> Cohort:
    # Read in place: importing lifelines for one small file would delay the page by a second.
    path = distribution("lifelines").locate_file("lifelines/datasets/gbsg2.csv")
    trial = pd.read_csv(Path(str(path)))

    def status(fmol_per_mg: pd.Series) -> pd.Series:
        return (fmol_per_mg >= LEAST_POSITIVE_FMOL).map({True: POSITIVE, False: NEGATIVE})

    patients = pd.DataFrame(
        {
            "patient": [f"GBSG2-{row}" for row in trial.index + 1],
            "Hormone therapy": trial["horTh"],
            "age": trial["age"],
            "Grade": trial["tgrade"],
            "Menopause": trial["menostat"],
            "Tumour size (mm)": trial["tsize"],
            "Positive nodes": trial["pnodes"],
            "ER (fmol/mg)": trial["estrec"],
            "PR (fmol/mg)": trial["progrec"],
            "er": status(trial["estrec"]),
            "pr": status(trial["progrec"]),
            "rfs_months": trial["time"] / DAYS_PER_MONTH,
            "rfs_event": trial["cens"],
        }
    )
    source = "German Breast Cancer Study Group 2, node-positive disease (Schumacher et al. 1994)"
    return Cohort(About(name=GBSG2, source=source), patients)
