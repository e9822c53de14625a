"""erlens train and erlens validate"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from erlens.commands.matches import CheckOnly, emit_matches
from erlens.commands.output import (
    AsJson,
    Scheduler,
    answers_of,
    emit,
    pairs,
    progress_on_stderr,
)

Inputs = Annotated[Path | None, typer.Option(help="A folder of slides or HDF5 feature files.")]
Labels = Annotated[Path | None, typer.Option(help="A table with a row per patient or slide.")]
Cohort = Annotated[str | None, typer.Option(help="A stored cohort, in place of --labels.")]
Answers = Annotated[list[str] | None, typer.Option(help="Settle what reading the labels asks.")]


def train(
    name: Annotated[str, typer.Option(help="The model's name. The same command again resumes it.")],
    recipe: Annotated[
        str, typer.Option(help="features, emt-paper, er-paper or tumour-filter.")
    ] = "features",
    inputs: Inputs = None,
    labels: Labels = None,
    cohort: Cohort = None,
    target: Annotated[list[str] | None, typer.Option(help="The column to learn.")] = None,
    task: Annotated[
        Literal["mes_epi", "er_activity", "other"] | None,
        typer.Option(help="Default: from the column's name."),
    ] = None,
    split_by: Annotated[
        str | None, typer.Option(help="A column of groups, or of train and test.")
    ] = None,
    change: Annotated[
        list[str] | None, typer.Option("--set", help="A setting: NAME=VALUE.")
    ] = None,
    preset: Annotated[
        Literal["practice", "tcga-quick", "tcga-full"] | None,
        typer.Option(help="Get the data too; needs only --name."),
    ] = None,
    answer: Answers = None,
    scheduler: Scheduler = None,
    check_only: CheckOnly = False,
    as_json: AsJson = False,
) -> None:
    """Train a model, and measure it on held-out patients."""
    from erlens.core.training.launching import make_request, plan_run, run_request
    from erlens.core.training.summaries import result_lines
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    request = make_request(
        name,
        recipe=recipe,
        inputs=inputs,
        labels=labels,
        cohort=cohort,
        targets=target or [],
        task=task,
        split_by=split_by,
        changes=pairs(change, "--set"),
        answers=answers_of(answer),
        preset=preset,
    )
    plan, matches = plan_run(workspace, request, preset)
    if check_only:
        emit_matches(as_json, matches, plan)
        return
    print("\n".join(plan), file=sys.stderr)
    result = run_request(workspace, request, preset, progress_on_stderr(name), scheduler)
    lines = result_lines(result["outcomes"], result["skipped"])
    emit(as_json, result["outcomes"][0] | result, lines)


def validate(
    model: str,
    target: Annotated[str, typer.Option(help="The column of true values.")],
    inputs: Inputs = None,
    labels: Labels = None,
    cohort: Cohort = None,
    skip_trained: Annotated[
        bool, typer.Option("--skip-trained", help="Leave out patients that it learnt from.")
    ] = False,
    tiles: Annotated[
        int, typer.Option(min=0, help="Tissue tiles read from each slide; 0 for all.")
    ] = 400,
    mpp: Annotated[float, typer.Option(help="For slides that state no scale.")] = 0,
    answer: Answers = None,
    scheduler: Scheduler = None,
    check_only: CheckOnly = False,
    as_json: AsJson = False,
) -> None:
    """Test a frozen image model on new patients."""
    from erlens.core.training.dataset import load_dataset
    from erlens.core.training.launching import absolute_path
    from erlens.core.training.summaries import validation_lines
    from erlens.core.training.validation import validate_job
    from erlens.core.workspace import Workspace

    sources = (absolute_path(inputs), absolute_path(labels), cohort, answers_of(answer))
    if check_only:
        emit_matches(as_json, load_dataset(Workspace(), *sources).matches)
        return
    result = validate_job(
        Workspace(),
        model,
        target,
        progress_on_stderr(model),
        *sources,
        skip_trained,
        tiles,
        mpp,
        scheduler,
    )
    # Tiles' scores and pictures are for figures.
    del result["slides"]
    emit(as_json, result, validation_lines(result))
