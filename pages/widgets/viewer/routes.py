"""What the viewer fetches. A URL holds an opaque id, never a path or a name."""

import json
import secrets
from collections.abc import Callable
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from erlens.core.cases.practice import practice_slide
from erlens.core.reports.viewer_layers import cell_bytes, nucleus_bytes, outline_json, tissue_png
from erlens.core.slides.deepzoom import field_jpeg, thumbnail_jpeg, tile_jpeg
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.store.analyses import analysis_so_far
from erlens.core.store.slides import load_record, open_slide
from erlens.core.store.thumbnails import thumbnail
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

_BYTES = "application/octet-stream"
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


def _field(workspace: Workspace, slide: str, x: int, y: int) -> bytes | None:
    opened = open_slide(load_record(workspace, slide))
    inside = x < opened.width and y < opened.height
    return field_jpeg(opened, x, y, Grid.over(opened).tile) if inside else None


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
    _route("/slides/{slide}/fields/{x:int}_{y:int}.jpg", _field, "image/jpeg"),
    _route("/slides/{slide}/size", _size, "application/json"),
    _route("/slides/{slide}/maps/{key}/cells", _cells, _BYTES),
    _route("/slides/{slide}/maps/{key}/outline", _outline, "application/json"),
    _route("/slides/{slide}/maps/{key}/nuclei/{column:int}_{row:int}", _nuclei, _BYTES),
    _route("/slides/{slide}/maps/{key}/tissue.png", _tissue, "image/png"),
    _route("/thumbnails/{token}.jpg", _thumbnail, "image/jpeg"),
    _route("/practice.jpg", _practice, "image/jpeg"),
    Mount("/viewer", StaticFiles(directory=Path(__file__).with_name("static"))),
]
