"""Tests a frozen image model on patients that it did not learn from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erlens.core.cohorts.slide_matching import match_summary
from erlens.core.cohorts.values import plain
from erlens.core.progress import Progress
from erlens.core.reports.training_figures import Tested
from erlens.core.store.models import find_model
from erlens.core.training.bags import collect_bags
from erlens.core.training.dataset import Dataset, Target, is_feature_file, load_dataset, roster_of
from erlens.core.training.encoder_choice import require_made_for, shared_origin
from erlens.core.training.evaluation import Scored, evaluate
from erlens.core.training.extraction import Extraction
from erlens.core.training.held_out_slides import held_out_slides
from erlens.core.training.outcome import Evaluation
from erlens.core.training.recipes import Settings
from erlens.core.training.repeated_patients import ask_about_rows, require_patients
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.evidence import MIN_PATIENTS, HeldOutTest, pooled_tests, verdict_of
from erlens.models.registry import Model, save_model


def validate_job(
    workspace: Workspace,
    name: str,
    target: str,
    progress: Progress,
    inputs: str | None = None,
    labels: str | None = None,
    cohort: str | None = None,
    answers: dict[str, list[str]] | None = None,
    skip_trained: bool = False,
    tiles: int = Settings().tiles,
    mpp: float = 0,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """`verdict` is this test's alone. `evidence` is the model's level, from all of its tests."""
    model, data = (
        find_model(workspace, name),
        load_dataset(workspace, inputs, labels, cohort, answers),
    )
    card = model.card
    if card.task == "tumour":
        raise UserError("A tumour model has no patient-level score to test. Choose another model.")
    truth = data.target(target, card.task)
    require_patients(ask_about_rows(data, [truth], answers or {}))
    labelled = [item for item in data.inputs if item.patient in truth.value.index]
    known = data.known_to(card)
    fresh = [item for item in labelled if item.patient not in known]
    seen = len({item.patient for item in labelled} - {item.patient for item in fresh})
    refusal = f"'{name}' was trained on {seen} of these patients, who cannot test it."
    if seen and not fresh:
        raise UserError(f"{refusal} Choose other patients.")
    if seen and not skip_trained:
        raise UserError(f"{refusal} Leave them out.", "--skip-trained")
    if not fresh:
        raise UserError(f"No patient with a file has a value for '{truth.column}'.")
    if is_feature_file(fresh[0].name):
        require_made_for(model, shared_origin([Path(str(item.source)) for item in fresh]))
    elif not model.encoder.reads_slides:
        raise UserError(f"'{name}' learnt from feature files, and needs those.")
    wanted = Extraction(card.pooling, model.encoder, tiles, mpp)
    bags, skipped = collect_bags(workspace, fresh, wanted, progress, scheduler)
    if card.synthetic and not bags[0].synthetic:
        raise UserError(f"'{name}' learnt from synthetic slides and cannot judge real ones.")
    scored = [
        Scored.of(bag, bag.features(), model.head, card.pooling, card.calibration) for bag in bags
    ]
    evaluation, table = evaluate(scored, data, truth)
    test = HeldOutTest(cohort=data.cohort.about.name, measurements=tuple(evaluation.measurements))
    counted, pooling = _add_to_card(workspace, model, scored, data, truth, evaluation)
    current = find_model(workspace, name).card
    summary = {
        "model": name,
        "cohort": test.cohort,
        "verdict": verdict_of(test, card.tests),
        "counted": counted,
        "pooling": pooling,
        "evidence": current.evidence,
        "pooled_patients": sum(each.size for each in pooled_tests(current.tests)),
        "synthetic": bags[0].synthetic,
        "skipped": skipped,
        "trained_on": seen,
        "matched": match_summary(data.matches),
    }
    rows = {
        "patients": data.with_outcomes(table),
        "slides": held_out_slides(scored, table, data, truth),
    }
    records = {
        unit: json.loads(own.to_json(orient="records", double_precision=15))
        for unit, own in rows.items()
    }
    return evaluation.model_dump(mode="json") | summary | records


def tested_of(result: dict[str, Any]) -> Tested:
    """From what `validate_job` returned, in which a missing number is None."""
    patients, slides = (
        pd.DataFrame(
            [
                {k: np.nan if v is None else v for k, v in row.items()}
                for row in result.get(unit, ())
            ]
        )
        for unit in ("patients", "slides")
    )
    return Evaluation(**result).with_rows(
        patients, slides if len(slides) else None, result["synthetic"]
    )


def _add_to_card(
    workspace: Workspace,
    model: Model,
    scored: Sequence[Scored],
    data: Dataset,
    truth: Target,
    whole: Evaluation,
) -> tuple[int, str]:
    """Returns how many patients were added to the model's evidence, and a sentence on why."""
    name = model.card.name
    if not (workspace.models / f"{name}.json").exists():
        return 0, "Not pooled: the card of a model that comes with ERLens does not change."
    if model.card.synthetic != scored[0].bag.synthetic:
        return 0, "Not pooled: synthetic slides say nothing of a real model."
    if plain(truth.column) != plain(model.card.target):
        return 0, f"Not pooled: the model learnt '{model.card.target}', not '{truth.column}'."
    marks = data.marks(slide.bag.name for slide in scored)
    # Held throughout, so that two tests at once cannot both count a patient.
    with workspace.lock():
        current = find_model(workspace, name)
        if current.digest != model.digest:
            raise UserError(f"'{name}' was replaced during the test. Validate it again.")
        card = current.card
        # A patient's first result stands, or a bad test could be retried until it passed.
        rosters = [test.patients for test in card.tests if test.patients]
        new = {p: own for p, own in marks.items() if not any(r.includes_any(own) for r in rosters)}
        repeated = len(marks) - len(new)
        known = f"{repeated:,} of these patients have tested it before, and count only once. "
        size = int(data.patients.loc[list(new), "in_population"].sum())
        if size < MIN_PATIENTS:
            return 0, (
                f"{known * bool(repeated)}Not pooled: that takes {MIN_PATIENTS} new patients, "
                f"ER-positive where that is known, and there are {size}."
            )
        theirs = [slide for slide in scored if slide.bag.patient in new]
        evaluation = evaluate(theirs, data, truth)[0] if repeated else whole
        test = HeldOutTest(
            cohort=data.cohort.about.name,
            patients=roster_of(new),
            measurements=tuple(evaluation.measurements),
        )
        if not any(m.interval for m in test.on_patients):
            return 0, "Not pooled: the scores or the true values do not vary."
        if any(earlier.may_include(test) for earlier in card.tests):
            return 0, (
                "Not pooled: the card has a test with this cohort's name, or with these very "
                "figures, from a release that did not record its patients."
            )
        card = card.model_copy(update={"validations": (*card.validations, test)})
        save_model(Model(card, model.encoder, model.head), workspace.models)
    return size, f"{known * bool(repeated)}{size:,} patients were pooled with its other tests."
