"""Where the browser saves edits. Unlike Streamlit's socket, a request is told if it arrived."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from erlens.core.access import may_read
from erlens.core.cases.browser_edits import ChangedElsewhere, DetailEdit, RegionEdit, apply_once
from erlens.core.cases.case import case_of
from erlens.core.store.slides import find_record
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

_EDIT: TypeAdapter[RegionEdit | DetailEdit] = TypeAdapter(RegionEdit | DetailEdit)


def _respond(slide_id: str, edit: bytes | None) -> Response:
    """Gives the case's details as they are stored, or saves an edit."""
    try:
        workspace = Workspace()
        record = find_record(workspace, slide_id)
        if record is None or not may_read(Path(record.path)):
            return Response(status_code=410)
        if edit is None:
            details = case_of(workspace, record).details
            return JSONResponse(details.model_dump(), headers={"Cache-Control": "no-store"})
        apply_once(workspace, slide_id, _EDIT.validate_json(edit))
    except ChangedElsewhere as conflict:
        return JSONResponse({"stored": conflict.stored}, 409)
    except (ValidationError, UserError):
        return Response(status_code=422)
    except OSError:
        return Response(status_code=507)
    return Response(status_code=204)


async def _details(request: Request) -> Response:
    return await run_in_threadpool(_respond, request.path_params["slide"], None)


async def _save(request: Request) -> Response:
    try:
        edit = await request.body()
    except ClientDisconnect:
        return Response(status_code=400)
    return await run_in_threadpool(_respond, request.path_params["slide"], edit)


EDIT_ROUTES = [
    Route("/slides/{slide}/details", _details),
    Route("/slides/{slide}/edits", _save, methods=["PUT"]),
    Mount("/scripts", StaticFiles(directory=Path(__file__).with_name("static"))),
]
