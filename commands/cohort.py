"""erlens cohort"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from erlens.commands.matches import cohort_slides
from erlens.commands.output import AsJson, answers_of, emit, pairs
from erlens.commands.survival import Endpoint, Where, chosen_sample, cox, cutpoint, km

app = typer.Typer(help="Import cohorts and analyse their survival.")


@app.command("import")
def import_files(
    name: str,
    files: list[Path],
    her2: Annotated[Literal["ish", "ihc"], typer.Option(help="Whether ISH overrules IHC.")] = "ish",
    column: Annotated[list[str] | None, typer.Option(help="Correct a match: FIELD=COLUMN.")] = None,
    answer: Annotated[list[str] | None, typer.Option(help="Settle what the import asks.")] = None,
    sheet: Annotated[str, typer.Option(help="Read only this sheet of a workbook.")] = "",
    left_out: Annotated[Path | None, typer.Option(help="Write what was not used as CSV.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a cohort of this name; its scores stay.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="Store a column of names or dates.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Show the result; store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Join tables on the patient, and store them as a cohort."""
    from erlens.core.cohorts.importing import import_tables
    from erlens.core.reports.import_summary import ImportSummary
    from erlens.core.reports.summaries import import_lines
    from erlens.core.workspace import Workspace

    columns, answers = pairs(column, "--column"), answers_of(answer)
    draft = import_tables(
        Workspace(),
        name,
        files,
        her2,
        columns,
        answers,
        sheet,
        left_out,
        replace,
        keep or (),
        not check,
    )
    result = ImportSummary.of(draft)
    emit(as_json, result, import_lines(result, stored=not check))


@app.command("list")
def list_cohorts(as_json: AsJson = False) -> None:
    """The cohorts in the workspace."""
    from erlens.core.cohorts.library import cohort_names
    from erlens.core.workspace import Workspace

    names = cohort_names(Workspace())
    emit(as_json, {"cohorts": names}, names)


@app.command()
def fit(
    name: str,
    endpoint: Endpoint,
    model: Annotated[str, typer.Option(help="The name to save the risk model under.")],
    activity: Annotated[str | None, typer.Option(help="The column of ER activity.")] = None,
    where: Where = None,
    as_json: AsJson = False,
) -> None:
    """Fit and save a risk model on age, stage and, if given, ER activity."""
    from erlens.core.reports.summaries import fitted_lines
    from erlens.core.survival.requests import fit_named
    from erlens.core.workspace import Workspace

    fitted = fit_named(Workspace(), chosen_sample(name, where), endpoint, model, activity)
    result = fitted.model_dump(mode="json", include={"name", "endpoint", "n", "events", "left_out"})
    emit(as_json, result, fitted_lines(fitted))


@app.command()
def validate(
    name: str,
    model: Annotated[str, typer.Option(help="The risk model.")],
    endpoint: Annotated[str | None, typer.Option(help="Default: the model's own.")] = None,
    where: Where = None,
    as_json: AsJson = False,
) -> None:
    """Test a frozen risk model on patients that it was not fitted on, and note it on its card."""
    from erlens.core.reports.summaries import counted
    from erlens.core.reports.wording import validation_sentence, with_limits
    from erlens.core.survival.risk_library import find_risk_model
    from erlens.core.survival.risk_validation import validate_for_card
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    frozen, sample = find_risk_model(workspace, model), chosen_sample(name, where)
    result, _ = validate_for_card(workspace, frozen, sample, endpoint and endpoint.lower())
    lines = [validation_sentence(result)] + [
        f"  At {result.horizon} months, {group.n} patients: predicted {group.predicted:.1%}, "
        f"observed {with_limits(group.observed, '.1%', 'unknown')}"
        for group in result.calibration
    ]
    emit(as_json, result, lines + counted("Left out", result.left_out))


app.command("slides")(cohort_slides)
for command in (km, cox, cutpoint):
    app.command()(command)
