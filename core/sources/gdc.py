"""The list of TCGA-BRCA slides, from the NCI Genomic Data Commons."""

import json
import os
import re
from typing import Literal

from pydantic import BaseModel, PositiveInt

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.patient_ids import is_primary_tumour
from erlens.core.sources import web

SlideKind = Literal["diagnostic", "frozen"]
# The end of a slide's barcode tells the kinds apart.
_KINDS = {"diagnostic": re.compile(r"[^.]*-DX\w+\."), "frozen": re.compile(r"[^.]*-[TBM]S\w+\.")}
_PAGE_SIZE = 1000
_WANTED = {"cases.project.project_id": "TCGA-BRCA", "data_type": "Slide Image", "access": "open"}


class _Hit(BaseModel):
    file_id: str
    file_name: str
    file_size: PositiveInt
    md5sum: str


class _Pagination(BaseModel):
    total: int


class _Page(BaseModel):
    hits: list[_Hit]
    pagination: _Pagination


class _Reply(BaseModel):
    data: _Page


def api() -> str:
    return os.environ.get("ERLENS_GDC_URL", "https://api.gdc.cancer.gov")


def tumour_slides(kind: SlideKind) -> list[RemoteFile]:
    """Asked anew each time, as file ids change between data releases."""
    tests = [
        {"op": "in", "content": {"field": f, "value": [value]}} for f, value in _WANTED.items()
    ]
    query = {
        "filters": json.dumps({"op": "and", "content": tests}),
        "fields": "file_id,file_name,file_size,md5sum",
        "sort": "file_id:asc",
        "size": _PAGE_SIZE,
    }
    hits: list[_Hit] = []
    while True:
        page = web.get_json(f"{api()}/files", _Reply, **query, **{"from": len(hits)}).data
        hits += page.hits
        if not page.hits or len(hits) >= page.pagination.total:
            break
    return [
        RemoteFile(
            name=hit.file_name,
            url=f"{api()}/data/{hit.file_id}",
            size=hit.file_size,
            md5=hit.md5sum,
        )
        for hit in hits
        if _KINDS[kind].match(hit.file_name) and is_primary_tumour(hit.file_name)
    ]
