"""Where a table's scores go in a cohort that may already have scores."""

from dataclasses import dataclass
from itertools import count

import pandas as pd

from erlens.core.cohorts.classes import with_classes, with_own_classes, would_lose
from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.questions import Questions, require_answers
from erlens.models.errors import UserError

KEEP_BOTH, REPLACE = "keep both", "replace"
BATCHES = (
    "GSVA scores such as EERES rank each sample within its own table, so those of two tables do "
    "not compare; EMT scores do only if measured alike. For one scale, score one joint table."
)
_PUBLISHED = {"eeres", "emt", "esr1"}


@dataclass(frozen=True)
class Placing:
    cohort: Cohort
    # The columns that now hold this table's scores: anew, or as they already did.
    changed: list[str]
    confirmed: list[str]
    cautions: list[str]


def place_scores(cohort: Cohort, scores: pd.DataFrame, questions: Questions) -> Placing:
    """`scores` has the cohort's rows. No stored score is changed or lost unless the user says."""
    patients, ours = cohort.patients, _PUBLISHED | set(cohort.about.signature_columns)
    for name in set(scores) & set(patients) - ours:
        raise UserError(f"The cohort has a column '{name}' of its own. Rename that signature.")
    taken = [name for name in scores if would_lose(patients.get(name), scores[name])]
    confirmed = [name for name in scores if name in patients and name not in taken]
    titles, cautions = dict(cohort.about.titles), []
    if taken and _ask(cohort, scores[taken], questions) == KEEP_BOTH:
        number = next(
            number
            for number in count(2)
            if not any(would_lose(patients.get(f"{n}_{number}"), scores[n]) for n in taken)
        )
        beside = with_own_classes(patients, scores[taken])
        titles |= {f"{name}_{number}": f"{cohort.title(name)}, table {number}" for name in beside}
        beside = beside.add_suffix(f"_{number}")
        scores = scores.drop(columns=taken).join(beside)
        cautions = [f"The scores of {questions.file} are in {', '.join(beside)}. {BATCHES}"]
    elif not confirmed and ours & set(patients) - set(scores) and cohort.about.expression:
        cautions = [f"{questions.file} was scored apart from the earlier table. {BATCHES}"]
    if "emt" in scores and "er" in patients:
        # Or the old classes would stay where no ER-positive patient has a new score.
        patients = patients.drop(columns="emt_class", errors="ignore")
    about = cohort.about.model_copy(
        update={"signature_columns": sorted(ours | set(scores)), "titles": titles}
    )
    placed = Cohort(about, with_classes(patients.assign(**dict(scores.items()))))
    return Placing(placed, [name for name in scores if name not in confirmed], confirmed, cautions)


def _ask(cohort: Cohort, scores: pd.DataFrame, questions: Questions) -> str:
    earlier, new = (part.notna().any(axis=1) for part in (cohort.patients[list(scores)], scores))
    text = (
        f"{earlier.sum():,} patients already have {', '.join(map(cohort.title, scores))}. This "
        f"table scores {new.sum():,} patients, {(earlier & new).sum():,} of them among those. "
        "Scores of two tables do not compare, so they are never mixed in one column. Keep both, in "
        "separate columns, or replace all the earlier ones?"
    )
    answer = questions.ask("scores", text, [KEEP_BOTH, REPLACE])
    require_answers(questions)
    return answer
