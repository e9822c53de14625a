"""erlens tcga, metabric and geo"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from erlens.commands.output import AsJson, answers_of, emit, pairs, progress_on_stderr
from erlens.models.errors import UserError

Name = Annotated[str, typer.Option(help="The cohort's name.")]
Expression = Annotated[bool, typer.Option(help="Fetch and score expression.")]
Yes = Annotated[bool, typer.Option("--yes", help="Start without asking.")]


def tcga(
    name: Name = "TCGA-BRCA",
    kind: Annotated[
        Literal["diagnostic", "frozen"], typer.Option(help="Which slides to list.")
    ] = "diagnostic",
    expression: Expression = True,
    slides: Annotated[
        int, typer.Option(min=0, help="Download this many small ER+/HER2- slides.")
    ] = 0,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Fetch TCGA-BRCA from cBioPortal and the GDC as a cohort with labels."""
    from erlens.core.sources.tcga import fetch_job, plan
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    planned = plan(workspace, name, kind, expression, slides)
    _confirm(planned.summary(), yes)
    result = fetch_job(workspace, planned.model_dump(), progress_on_stderr(name))
    line = f"'{name}' has {result['n']} patients and lists {result['slides_listed']} slides."
    emit(as_json, result, [line, *result["notes"], *result["slides_downloaded"]])


def metabric(
    name: Name = "METABRIC",
    expression: Expression = True,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Fetch METABRIC from cBioPortal as a cohort with RNA scores."""
    from erlens.core.sources.metabric import Plan, fetch_job, plan_job
    from erlens.core.workspace import Workspace

    workspace, progress = Workspace(), progress_on_stderr(name)
    planned = plan_job(workspace, progress, name, expression)
    _confirm(Plan(**planned).summary(), yes)
    result = fetch_job(workspace, planned, progress)
    emit(as_json, result, [f"'{name}' has {result['n']} patients.", *result["notes"]])


def geo(
    accession: Annotated[str, typer.Argument(help="Such as GSE20181.")],
    name: Annotated[str, typer.Option(help="The cohort's name. Default: the accession.")] = "",
    platform: Annotated[str, typer.Option(help="Of a series that has several: GPL96.")] = "",
    column: Annotated[list[str] | None, typer.Option(help="Correct a match: FIELD=COLUMN.")] = None,
    answer: Annotated[list[str] | None, typer.Option(help="Settle what is asked.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a cohort of this name.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fetch a GEO series as a cohort with RNA scores."""
    from erlens.core.cohorts.importing import import_tables
    from erlens.core.cohorts.questions import Questions
    from erlens.core.molecular.labelling import score_file
    from erlens.core.reports.import_summary import ImportSummary
    from erlens.core.reports.summaries import import_lines, signature_lines
    from erlens.core.sources.geo import Series, fetch_job, scoring_request
    from erlens.core.workspace import Workspace

    workspace, progress, answers = Workspace(), progress_on_stderr(accession), answers_of(answer)
    series = Series(**fetch_job(workspace, progress, accession, platform))
    name, files, columns = (
        name or series.accession,
        [Path(series.matrix)],
        pairs(column, "--column"),
    )
    draft = import_tables(workspace, name, files, "ish", columns, answers, "", None, replace, ())
    summary = ImportSummary.of(draft)
    lines, scores = [*import_lines(summary), *filter(None, [series.note])], None
    if series.expression:
        request = scoring_request(workspace, series, name, draft)
        questions = Questions(Path(series.expression).name, answers)
        try:
            scores = score_file(workspace, progress=progress, questions=questions, **request)[0]
        except UserError as error:
            raise UserError(
                f"'{name}' was imported, but {series.expression} has no scores. {error}"
            ) from error
        lines += signature_lines(scores, name)
    emit(as_json, summary.model_dump(mode="json") | {"signatures": scores}, lines)


def _confirm(summary: str, yes: bool) -> None:
    print(summary, file=sys.stderr)
    if not (yes or sys.stdin.isatty() and typer.confirm("Start?", err=True)):
        raise UserError("Nothing was downloaded. Add --yes to start without being asked.")
