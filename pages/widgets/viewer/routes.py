"""What the viewer fetches. A URL holds an opaque id, never a path or a name."""

import hashlib
import json
import secrets
from collections.abc import Callable
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from erlens.core.cases.case import case_of
from erlens.core.cases.practice import practice_slide
from erlens.core.reports.annotated_pictures import field_svg, map_svg
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.reports.viewer_layers import cell_bytes, nucleus_bytes, outline_json, tissue_png
from erlens.core.slides.deepzoom import region_jpeg, thumbnail_jpeg, tile_jpeg
from erlens.core.slides.slide import Slide
from erlens.core.store.analyses import analysis_so_far, stored_analysis
from erlens.core.store.models import active_models
from erlens.core.store.slides import SlideRecord, load_record, open_slide
from erlens.core.store.thumbnails import thumbnail
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

_BYTES = "application/octet-stream"
_THUMBNAIL, _PICTURE = 256, 1500
_thumbnails: dict[str, tuple[Path, tuple[int, int]]] = {}


@cache
def thumbnail_url(path: Path, version: tuple[int, int]) -> str:
    token = secrets.token_hex(16)
    _thumbnails[token] = (path, version)
    return f"/thumbnails/{token}.jpg"


def _thumbnail(workspace: Workspace, token: str) -> bytes | None:
    return thumbnail(workspace, *_thumbnails[token]) if token in _thumbnails else None


def _practice(workspace: Workspace) -> bytes:
    return thumbnail_jpeg(Slide.open(practice_slide(workspace)), 1200)


def _tile(workspace: Workspace, slide: str, level: int, column: int, row: int) -> bytes | None:
    return tile_jpeg(open_slide(load_record(workspace, slide)), level, column, row)


def _field(workspace: Workspace, slide: str, x0: int, y0: int, x1: int, y1: int) -> bytes | None:
    opened = open_slide(load_record(workspace, slide))
    side = min(x1 - x0, y1 - y0, opened.longest_side)
    if side <= 0 or x1 + y1 > 4 * opened.longest_side:
        return None
    x, y = (x0 + x1 - side) / 2, (y0 + y1 - side) / 2
    return region_jpeg(opened, (x, y, x + side, y + side), _THUMBNAIL, _THUMBNAIL)


def picture_url(summary: CaseSummary, record: SlideRecord, field: str = "map") -> str:
    """It changes with whatever is drawn on the picture, so that the browser asks again."""
    drawn = f"{record.model_dump_json()} {summary.field_numbers}"
    version = hashlib.sha256(drawn.encode()).hexdigest()[:12]
    names = "without" if summary.anonymous else "with"
    return f"/slides/{record.id}/pictures/{names}-names/{field}.svg?{version}"


def _picture(workspace: Workspace, slide: str, names: str, field: str) -> bytes | None:
    record, named = load_record(workspace, slide), names == "with"
    opened = open_slide(record)
    if field != "map":
        found = next((each for each in record.annotations if each.id == field), None)
        return field_svg(opened, record, found, _PICTURE, named).encode() if found else None
    numbers = CaseSummary(workspace, case_of(workspace, record), False).field_numbers
    analysis = stored_analysis(workspace, record, active_models(workspace, record.synthetic))
    return map_svg(opened, record, analysis, numbers, _PICTURE).encode()


def _cells(workspace: Workspace, slide: str, key: str) -> bytes:
    record = load_record(workspace, slide)
    return cell_bytes(analysis_so_far(workspace, record, key), record)


def _outline(workspace: Workspace, slide: str, key: str) -> bytes:
    record = load_record(workspace, slide)
    return outline_json(analysis_so_far(workspace, record, key), record)


def _nuclei(workspace: Workspace, slide: str, key: str, column: int, row: int) -> bytes:
    analysis = analysis_so_far(workspace, load_record(workspace, slide), key)
    return nucleus_bytes(analysis.maps, column, row)


def _size(workspace: Workspace, slide: str) -> bytes:
    opened = open_slide(load_record(workspace, slide))
    return json.dumps({"width": opened.width, "height": opened.height, "mpp": opened.mpp}).encode()


def _tissue(workspace: Workspace, slide: str, key: str) -> bytes:
    return tissue_png(analysis_so_far(workspace, load_record(workspace, slide), key))


def _route(path: str, produce: Callable[..., bytes | None], media_type: str) -> Route:
    # Not async, so that Starlette runs it in a thread.
    def respond(request: Request) -> Response:
        try:
            content = produce(Workspace(), **request.path_params)
        except (UserError, OSError):
            content = None
        # A patient's pictures are not left in the browser's disk cache.
        return Response(
            content, 404 if content is None else 200, {"Cache-Control": "no-store"}, media_type
        )

    return Route(path, respond)


ROUTES = [
    _route("/slides/{slide}/tiles/{level:int}/{column:int}_{row:int}.jpg", _tile, "image/jpeg"),
    _route("/slides/{slide}/fields/{x0:int}_{y0:int}_{x1:int}_{y1:int}.jpg", _field, "image/jpeg"),
    _route("/slides/{slide}/pictures/{names}-names/{field}.svg", _picture, "image/svg+xml"),
    _route("/slides/{slide}/size", _size, "application/json"),
    _route("/slides/{slide}/maps/{key}/cells", _cells, _BYTES),
    _route("/slides/{slide}/maps/{key}/outline", _outline, "application/json"),
    _route("/slides/{slide}/maps/{key}/nuclei/{column:int}_{row:int}", _nuclei, _BYTES),
    _route("/slides/{slide}/maps/{key}/tissue.png", _tissue, "image/png"),
    _route("/thumbnails/{token}.jpg", _thumbnail, "image/jpeg"),
    _route("/practice.jpg", _practice, "image/jpeg"),
    Mount("/viewer", StaticFiles(directory=Path(__file__).with_name("static"))),
]
