"""erlens analyse"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from commands.output import AsJson, emit, progress_on_stderr
from models.errors import UserError


def analyse(
    slides: Annotated[list[Path], typer.Argument(help="Slides, or folders of them.")],
    out: Annotated[Path, typer.Option(help="Each slide gets a folder in here.")],
    mpp: Annotated[
        float | None,
        typer.Option(help="Microns per pixel. In a folder, only for slides that state none."),
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="Use this model for its task.")] = None,
    regions: Annotated[
        Path | None, typer.Option(help="GeoJSON of tumour and excluded regions, for one slide.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write each slide's scores, heatmap and overview."""
    from core.analysis.batch import analyse_to_folder, plan_batch
    from core.cohorts.tables import read_bytes
    from core.reports.geojson import read_regions
    from core.workspace import Workspace

    workspace, batch = Workspace(), plan_batch(slides, out)
    if regions and len(batch) > 1:
        raise UserError("--regions belongs to one slide. Analyse that slide on its own.")
    drawn = read_regions(regions.name, read_bytes(regions)) if regions else None
    results, errors, lines = [], [], []
    for item in batch:
        progress = progress_on_stderr(item.path.name)
        try:
            result = analyse_to_folder(workspace, item, mpp, model or [], drawn, progress)
        except UserError as error:
            errors.append({"slide": item.path.name, "error": str(error)})
            print(f"erlens: {error}", file=sys.stderr)
            continue
        results.append(result.model_dump(mode="json") | {"folder": str(item.folder)})
        outcome = result.reason or f"{result.tumour_mm2:.2f} mm2 of tumour."
        marked = " (synthetic)" * result.synthetic
        lines.append(f"{result.slide}{marked}: {result.status}. {outcome} See {item.folder}")
    if results or as_json:
        emit(as_json, {"slides": results, "errors": errors}, lines)
    if errors:
        raise typer.Exit(2)
