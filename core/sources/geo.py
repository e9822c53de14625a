"""A GEO series by its accession: its samples, and its values under the platform's gene names."""

import csv
import gzip
import io
import os
import re
import zlib
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.cohorts.csv_files import to_csv
from erlens.core.cohorts.importing import Draft
from erlens.core.cohorts.limits import MAX_BYTES, require_small
from erlens.core.cohorts.tables import read_bytes, read_table
from erlens.core.molecular.matrix_files import by_symbol
from erlens.core.molecular.probes import probe_symbols
from erlens.core.progress import Progress, part_of
from erlens.core.sources import web
from erlens.core.sources.download import download
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically

_SAMPLE = "geo_accession"
_MOST_VISITS = 6
_VISIT = re.compile(r"time|visit|biopsy|treatment|day|week", re.IGNORECASE)


class Series(BaseModel):
    """Its files in the workspace."""

    accession: str
    matrix: str
    # None where the series' values cannot be used, and `note` says why.
    expression: str | None = None
    note: str = ""


def fetch_job(
    workspace: Workspace, progress: Progress, accession: str, platform: str = ""
) -> dict[str, Any]:
    """`platform` chooses among those of a series that has several."""
    accession, platform = accession.strip().upper(), platform.strip().upper()
    if not re.fullmatch(r"GSE\d+", accession):
        raise UserError(f"'{accession}' is not a series' accession, such as GSE20181.")
    progress(0, f"Looking for {accession}")
    path = download(
        _matrix_file(accession, platform), workspace.downloads, part_of(progress, 0, 0.6)
    )
    series, text = Series(accession=accession, matrix=str(path)), _unpacked(path)
    values = _table(text, "series_matrix")
    stated = re.search(r'^!Sample_platform_id\t"?(GPL\d+)', text, re.MULTILINE)
    if values.empty or not stated:
        series.note = (
            f"{accession} keeps its values in supplementary files, as sequencing series do. "
            "Download that table from GEO, and add it as expression."
        )
        return series.model_dump()
    progress(0.6, f"Fetching the probe names of {stated[1]}")
    symbols = values.pop(values.columns[0]).map(probe_symbols(_platform(stated[1]))).dropna()
    if symbols.empty:
        series.note = f"The table of {stated[1]} names no human genes, so there are no RNA scores."
        return series.model_dump()
    progress(0.9, "Naming the probes")
    numbers = values.loc[symbols.index].apply(pd.to_numeric, errors="coerce")
    named = by_symbol(numbers.set_axis(symbols)).rename_axis("gene")
    file = path.with_name(path.name.replace("series_matrix.txt.gz", "genes.tsv"))
    write_atomically(file, named.to_csv(sep="\t"))
    series.expression = str(file)
    return series.model_dump()


def scoring_request(
    workspace: Workspace, series: Series, cohort: str, draft: Draft
) -> dict[str, Any]:
    """The arguments of `score_file`, once the series' samples have been imported from `draft`."""
    matrix = Path(series.matrix)
    patient = next(iter(draft.matched.values())).get("patient", _SAMPLE)
    cells = read_table(matrix.name, read_bytes(matrix)).cells
    sheet = pd.DataFrame({"sample": cells[_SAMPLE], "patient": cells[patient]})
    if visit := _visit_column(cells, patient):
        sheet["timepoint"] = cells[visit]
    path = workspace.keep_upload(f"{series.accession}_samples.csv", to_csv(sheet))
    return {"expression": series.expression, "cohort": cohort, "samples": str(path)}


def _visit_column(cells: pd.DataFrame, patient: str) -> str | None:
    """One with few values, which tells a patient's samples apart."""
    differing = (cells.groupby(patient).nunique() > 1).any()
    few = [c for c in differing.index[differing] if cells[c].nunique() <= _MOST_VISITS]
    return next(filter(_VISIT.search, few), next(iter(few), None))


def _matrix_file(accession: str, platform: str) -> RemoteFile:
    """GEO groups series by the thousand, and gives each platform of a series a matrix."""
    host = os.environ.get("ERLENS_GEO_FILES_URL", "https://ftp.ncbi.nlm.nih.gov")
    web.require_reachable(host)
    folder = f"{host}/geo/series/{re.sub(r'[0-9]{1,3}$', 'nnn', accession)}/{accession}/matrix/"
    listing = web.get_text(folder, f"GEO has no public series {accession}. Check the accession.")
    found = dict(re.findall(rf'href="({accession}-?(GPL\d+)?_series_matrix\.txt\.gz)"', listing))
    if not found:
        raise UserError(f"GEO lists no series matrix for {accession}. Import its tables as files.")
    names = [name for name, own in found.items() if not platform or own in ("", platform)]
    if len(names) != 1:
        platforms = ", ".join(found.values())
        raise UserError(f"{accession} has the platforms {platforms}. Name one.", "--platform")
    return RemoteFile(name=names[0], url=folder + names[0], size=web.size_of(folder + names[0]))


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8", errors="replace") as stream:
            text = stream.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        path.unlink()
        raise UserError(f"{path.name} arrived damaged, and was discarded. Try again.") from error
    require_small(path.name, len(text))
    return text


def _platform(accession: str) -> pd.DataFrame:
    host = os.environ.get("ERLENS_GEO_URL", "https://www.ncbi.nlm.nih.gov")
    query = {"acc": accession, "targ": "self", "view": "data", "form": "text"}
    text = web.get_text(f"{host}/geo/query/acc.cgi", f"GEO has no platform {accession}.", **query)
    if "!platform_table_end" not in text:
        raise UserError(f"GEO sent no whole table of probes for {accession}. Try again later.")
    # Its descriptions hold quotation marks that are never closed.
    return _table(text, "platform", csv.QUOTE_NONE)


def _table(text: str, kind: str, quoting: Any = csv.QUOTE_MINIMAL) -> pd.DataFrame:
    body = (
        text.partition(f"!{kind}_table_begin")[2].partition(f"!{kind}_table_end")[0].strip("\r\n")
    )
    if not body:
        return pd.DataFrame()
    options = {"sep": "\t", "dtype": str, "na_filter": False, "index_col": False}
    return pd.read_csv(io.StringIO(body), quoting=quoting, **options)
