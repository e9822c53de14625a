"""erlens cohort"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from erlens.commands.matches import cohort_slides
from erlens.commands.output import AsJson, answers_of, emit, pairs, progress_on_stderr

if TYPE_CHECKING:
    from erlens.core.cohorts.selection import Sample

app = typer.Typer(help="Import cohorts and analyse their survival.")
Where = Annotated[
    list[str] | None, typer.Option(help="Keep FIELD=VALUE; also A,B for either, !=, >, >=, <, <=.")
]
Endpoint = Annotated[
    str, typer.Option(parser=str.lower, metavar="NAME", help="os, pfs, dss, dfs or rfs.")
]
Limit = Annotated[float | None, typer.Option(help="Stop follow-up at this month.")]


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
def km(
    name: str,
    endpoint: Endpoint,
    by: Annotated[str | None, typer.Option(help="The column to group by.")] = None,
    split: Annotated[str | None, typer.Option(help="median, tertiles, q0.9 or a value.")] = None,
    limit: Limit = None,
    where: Where = None,
    as_json: AsJson = False,
) -> None:
    """Kaplan-Meier estimates by group, with log-rank tests and hazard ratios."""
    from erlens.core.reports.summaries import comparison_lines
    from erlens.core.survival.by_name import compare_named

    result = compare_named(_sample(name, where), endpoint, by, split, limit).summary
    emit(as_json, result, comparison_lines(result))


@app.command()
def cox(
    name: str,
    endpoint: Endpoint,
    covariates: Annotated[str, typer.Option(help="Columns, with commas between.")],
    add: Annotated[
        list[str] | None, typer.Option(help="Test what these columns add to the covariates.")
    ] = None,
    limit: Limit = None,
    where: Where = None,
    as_json: AsJson = False,
) -> None:
    """A multivariable Cox model."""
    from erlens.core.reports.summaries import regression_lines
    from erlens.core.survival.by_name import regress_named

    columns, added = _names(covariates), _names(",".join(add or []))
    result = regress_named(_sample(name, where), endpoint, columns, added, limit)
    fields = result.model_dump(mode="json", exclude=None if added else {"added"})
    emit(as_json, fields, regression_lines(result))


@app.command()
def cutpoint(
    name: str,
    endpoint: Endpoint,
    by: Annotated[str, typer.Option(help="The numeric column to split.")],
    permutations: Annotated[int, typer.Option(min=99)] = 1000,
    limit: Limit = None,
    where: Where = None,
    as_json: AsJson = False,
) -> None:
    """The best split of a number, with a p that allows for the search."""
    from erlens.core.reports.summaries import counted
    from erlens.core.survival.cutpoint import search_column

    sample = _sample(name, where)
    column, progress = sample.cohort.column(by), progress_on_stderr("Cut-point")
    search, follow_up = search_column(sample, endpoint, column, limit, permutations, progress)
    left_out = follow_up.sample.left_out_counts
    result = {
        "cut": search.cut,
        "p": search.corrected_p,
        "uncorrected_p": search.uncorrected_p,
        "permutations": permutations,
        "n": len(follow_up.months),
        "events": int(follow_up.event.sum()),
        "left_out": left_out,
    }
    line = f"Best cut {search.cut:g}: corrected p = {search.corrected_p:.3g}"
    emit(as_json, result, [line, *counted("Left out", left_out)])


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
    from erlens.core.survival.by_name import fit_named
    from erlens.core.workspace import Workspace

    fitted = fit_named(Workspace(), _sample(name, where), endpoint, model, activity)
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
    frozen, sample = find_risk_model(workspace, model), _sample(name, where)
    result, _ = validate_for_card(workspace, frozen, sample, endpoint and endpoint.lower())
    lines = [validation_sentence(result)] + [
        f"  At {result.horizon} months, {group.n} patients: predicted {group.predicted:.1%}, "
        f"observed {with_limits(group.observed, '.1%', 'unknown')}"
        for group in result.calibration
    ]
    emit(as_json, result, lines + counted("Left out", result.left_out))


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _sample(name: str, where: list[str] | None) -> "Sample":
    from erlens.core.cohorts.library import open_cohort
    from erlens.core.cohorts.selection import Sample, parse_filters
    from erlens.core.workspace import Workspace

    cohort = open_cohort(Workspace(), name)
    return Sample.of(cohort, parse_filters(cohort, where or []))


app.command("slides")(cohort_slides)
