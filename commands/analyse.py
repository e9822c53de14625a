"""erlens analyse"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from erlens.commands.output import AsJson, Scheduler, answers_of, emit, progress_on_stderr
from erlens.models.errors import UserError


def analyse(
    slides: Annotated[list[Path], typer.Argument(help="Slides, or folders of them.")],
    out: Annotated[Path, typer.Option(help="Each slide gets a folder in here.")],
    mpp: Annotated[
        float | None,
        typer.Option(help="Microns per pixel. In a folder, only for slides that state none."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Use this model for its task. Several run side by side."),
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(help="GeoJSON of tumour and excluded regions, for one slide.")
    ] = None,
    answer: Annotated[
        list[str] | None,
        typer.Option(help="What a class of the regions is: CLASS=tumour, exclude or ignore."),
    ] = None,
    all_tissue: Annotated[
        bool, typer.Option("--all-tissue", help="Foundation encoders map outside the tumour too.")
    ] = False,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Write each slide's scores, heatmap and overview."""
    from erlens.core.batch import Options, analyse_to_folder, plan_batch
    from erlens.core.cluster import each_slide
    from erlens.core.workspace import Workspace

    workspace, batch = Workspace(), plan_batch(slides, out)
    if regions and len(batch) > 1:
        raise UserError("--regions belongs to one slide. Analyse that slide on its own.")
    drawn = regions and regions.absolute()
    options = Options(mpp, model or [], drawn, all_tissue, answers_of(answer))
    work = partial(analyse_to_folder, workspace, options)
    outcomes = each_slide(work, batch, lambda at: progress_on_stderr(batch[at].name), scheduler)
    results, errors, lines = [], [], []
    for item, result in zip(batch, outcomes, strict=True):
        if isinstance(result, UserError):
            errors.append({"slide": item.name, "error": result.with_option})
            print(f"erlens: {result.with_option}", file=sys.stderr)
            continue
        results.append(result.model_dump(mode="json") | {"folder": str(item.folder)})
        lines += [f"{result.summary} See {item.folder}", *result.class_lines]
    if results or as_json:
        emit(as_json, {"slides": results, "errors": errors}, lines)
    if errors:
        raise typer.Exit(2)
