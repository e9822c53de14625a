"""erlens signatures"""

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
