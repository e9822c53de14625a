"""erlens signatures and erlens tcga"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from erlens.commands.output import AsJson, answers_of, emit, progress_on_stderr
from erlens.models.errors import UserError


def signatures(
    expression: Annotated[Path, typer.Argument(help="A table, or a folder of GDC STAR counts.")],
    out: Annotated[Path | None, typer.Option(help="The CSV file to write.")] = None,
    cohort: Annotated[str | None, typer.Option(help="Add the scores to this cohort.")] = None,
    gene_sets: Annotated[list[Path] | None, typer.Option(help="Your own GMT file or list.")] = None,
    samples: Annotated[
        Path | None, typer.Option(help="A table: sample, patient, timepoint.")
    ] = None,
    scale: Annotated[
        Literal["counts", "normalised", "log2"] | None,
        typer.Option(help="Default: judged from the values."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Score just this one, such as emt.")
    ] = None,
    aliases: Annotated[bool, typer.Option(help="Find renamed genes. R's GSVA does not.")] = True,
    answer: Annotated[list[str] | None, typer.Option(help="Settle what is asked.")] = None,
    as_json: AsJson = False,
) -> None:
    """EERES and the EMT score from gene expression."""
    from erlens.core.cohorts.questions import Questions
    from erlens.core.molecular.labelling import score_file
    from erlens.core.reports.summaries import signature_lines
    from erlens.core.workspace import Workspace

    if not (out or cohort):
        raise UserError("Say where the scores should go, with --out FILE.csv or --cohort NAME.")
    result, _ = score_file(
        Workspace(),
        str(expression),
        progress_on_stderr("Signatures"),
        Questions(expression.name, answers_of(answer)),
        out=str(out) if out else None,
        cohort=cohort,
        gene_sets=[str(path) for path in gene_sets or []],
        samples=str(samples) if samples else None,
        scale=scale,
        only=only or [],
        use_aliases=aliases,
    )
    emit(as_json, result, signature_lines(result, cohort))


def tcga(
    name: Annotated[str, typer.Option(help="The cohort's name.")] = "TCGA-BRCA",
    kind: Annotated[
        Literal["diagnostic", "frozen"], typer.Option(help="Which slides to list.")
    ] = "diagnostic",
    expression: Annotated[bool, typer.Option(help="Fetch and score expression.")] = True,
    slides: Annotated[
        int, typer.Option(min=0, help="Download this many small ER+/HER2- slides.")
    ] = 0,
    yes: Annotated[bool, typer.Option("--yes", help="Start without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Fetch TCGA-BRCA from cBioPortal and the GDC as a cohort with labels."""
    from erlens.core.sources.tcga import fetch_job, plan
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    planned = plan(workspace, name, kind, expression, slides)
    print(planned.summary(), file=sys.stderr)
    if not (yes or sys.stdin.isatty() and typer.confirm("Start?", err=True)):
        raise UserError("Nothing was downloaded. Add --yes to start without being asked.")
    result = fetch_job(workspace, planned.model_dump(), progress_on_stderr(name))
    line = f"'{name}' has {result['n']} patients and lists {result['slides_listed']} slides."
    emit(as_json, result, [line, *result["notes"], *result["slides_downloaded"]])
