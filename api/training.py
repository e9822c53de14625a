"""Training image models, and testing frozen ones."""

from collections.abc import Mapping
from typing import Any, Literal, overload

import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt

from erlens.api.arguments import Answers, FilePath, Names, as_answers, as_list, as_path, checked
from erlens.api.cohorts import Cohort, stored_name
from erlens.api.evaluations import Training, Validation
from erlens.core.cohorts.slide_matching import match_table
from erlens.core.progress import Progress, silent
from erlens.core.training.dataset import load_dataset
from erlens.core.training.launching import absolute_path, make_request, plan_run, run_request
from erlens.core.training.runs import Preset, tested
from erlens.core.training.validation import tested_of, validate_job
from erlens.core.workspace import Workspace

Task = Literal["mes_epi", "er_activity", "other"]


@overload
def train(name: str, *, check: Literal[True], **options: Any) -> list[str]: ...


@overload
def train(
    name: str,
    *,
    recipe: str = ...,
    inputs: FilePath | None = ...,
    labels: FilePath | None = ...,
    cohort: str | Cohort | None = ...,
    target: Names | None = ...,
    task: Task | None = ...,
    split_by: str | None = ...,
    settings: Mapping[str, Any] | None = ...,
    preset: Preset | None = ...,
    answers: Answers | None = ...,
    scheduler: str | None = ...,
    check: Literal[False] = ...,
    progress: Progress | None = ...,
) -> Training: ...


@checked  # type: ignore[misc]
def train(
    name: str,
    *,
    recipe: str = "features",
    inputs: FilePath | None = None,
    labels: FilePath | None = None,
    cohort: str | Cohort | None = None,
    target: Names | None = None,
    task: Task | None = None,
    split_by: str | None = None,
    settings: Mapping[str, Any] | None = None,
    preset: Preset | None = None,
    answers: Answers | None = None,
    scheduler: str | None = None,
    check: bool = False,
    progress: Progress | None = None,
) -> Training | list[str]:
    """Trains a model, and measures it on held-out patients. The same call again resumes it.

    `inputs` is a folder of slides or HDF5 feature files. `target` is a column of the table `labels`
    or of a stored `cohort`. `settings` changes the recipe's, as in {"tiles": 100}. A `preset`
    gets its own data. With `check`, nothing is trained and the plan's lines are returned.
    """
    workspace = Workspace()
    request = make_request(
        name,
        recipe=recipe,
        inputs=inputs and as_path(inputs),
        labels=labels and as_path(labels),
        cohort=stored_name(cohort),
        targets=as_list(target),
        task=task,
        split_by=split_by,
        changes=settings or {},
        answers=as_answers(answers),
        preset=preset,
    )
    if check:
        return plan_run(workspace, request, preset)[0]
    done = run_request(workspace, request, preset, progress or silent, scheduler)
    result = Training(**done["outcomes"][0] | done)
    for outcome in (result, *result.outcomes):
        outcome._tested = tested(workspace, request.name, outcome)
    return result


@checked
def match_slides(
    inputs: FilePath | None = None,
    *,
    labels: FilePath | None = None,
    cohort: str | Cohort | None = None,
    answers: Answers | None = None,
) -> pd.DataFrame:
    """A row for each file of `inputs`: the patient that `train` and `validate` give it, and why."""
    data = load_dataset(
        Workspace(),
        absolute_path(inputs and as_path(inputs)),
        absolute_path(labels and as_path(labels)),
        stored_name(cohort),
        as_answers(answers),
    )
    return match_table(data.matches)


@checked
def validate(
    model: str,
    *,
    target: str,
    inputs: FilePath | None = None,
    labels: FilePath | None = None,
    cohort: str | Cohort | None = None,
    skip_trained: bool = False,
    tiles: NonNegativeInt = 400,
    mpp: NonNegativeFloat = 0,
    answers: Answers | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Tests a frozen image model on new patients. A large enough test goes on the model's card.

    `.verdict` is this test's alone, and `.evidence` the model's level from all of its tests.
    `skip_trained` leaves out patients that it learnt from. `tiles` are read from each slide (0 for
    all), and `mpp` is for slides that state no scale.
    """
    done = validate_job(
        Workspace(),
        model,
        target,
        progress or silent,
        inputs=absolute_path(inputs and as_path(inputs)),
        labels=absolute_path(labels and as_path(labels)),
        cohort=stored_name(cohort),
        answers=as_answers(answers),
        skip_trained=skip_trained,
        tiles=tiles,
        mpp=mpp,
        scheduler=scheduler,
    )
    result = Validation(**done)
    result._tested = tested_of(done)
    return result
