"""erlens case"""

from pathlib import Path
from typing import Annotated

import typer

from erlens.commands.matches import CheckOnly, emit_matches
from erlens.commands.output import AsJson, answers_of, emit, progress_on_stderr

app = typer.Typer(help="Group slides into patients; write their scores and reports.")
Out = Annotated[Path, typer.Option(help="The file to write.")]


@app.command()
def group(
    folder: Path,
    table: Path,
    answer: Annotated[list[str] | None, typer.Option(help="Settle what the table asks.")] = None,
    check_only: CheckOnly = False,
    as_json: AsJson = False,
) -> None:
    """Give a folder's slides to the patients of a table, with the details that it holds."""
    from erlens.core.cases.grouping import group_job, grouping_from, read_grouping
    from erlens.core.cases.worklist import worklist
    from erlens.core.cohorts.slide_matching import match_lines, match_rows
    from erlens.core.cohorts.tables import read_bytes, read_table
    from erlens.core.slides.formats import find_slides
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    entries = worklist(workspace, find_slides(folder.expanduser().resolve()))
    read = read_grouping(read_table(table.name, read_bytes(table)), answers_of(answer))
    plan, matches = grouping_from(read, entries)
    if check_only:
        emit_matches(as_json, matches)
        return
    notes = group_job(workspace, plan.model_dump(), progress_on_stderr(table.name))
    result = plan.model_dump() | {"notes": notes, "matches": match_rows(matches)}
    emit(as_json, result, match_lines(matches) + notes)


@app.command()
def scores(folder: Path, out: Out) -> None:
    """Write the status and scores of a folder's slides as CSV."""
    from erlens.core.cases.worklist import worklist
    from erlens.core.cohorts.csv_files import to_csv
    from erlens.core.reports.score_table import score_table
    from erlens.core.slides.formats import find_slides
    from erlens.core.workspace import Workspace
    from erlens.models.storage import write_atomically

    entries = worklist(Workspace(), find_slides(folder.expanduser().resolve()))
    write_atomically(out, to_csv(score_table(entries)))


@app.command()
def report(
    slides: list[Path],
    out: Out,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="No names or notes.")] = False,
) -> None:
    """Write a PDF with a page for each slide's case, analysing what is left."""
    from erlens.core.cases.boards import USUAL_TITLE
    from erlens.core.cases.case import analysed_case
    from erlens.core.reports.case_report import board_report
    from erlens.core.workspace import Workspace
    from erlens.models.storage import write_atomically

    workspace = Workspace()
    found = (analysed_case(workspace, slide, progress_on_stderr(slide.name)) for slide in slides)
    cases = list({case.key: case for case in found}.values())
    title = USUAL_TITLE if len(cases) > 1 else None
    write_atomically(out, board_report(workspace, title, cases, anonymous))
