"""A study's clinical data and expression, from cBioPortal."""

import gzip
import os
import re
import tarfile
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from erlens.core.cohorts.cohort import Cohort, RemoteFile
from erlens.core.molecular.expression import Expression, Scale, prepare
from erlens.core.molecular.gene_sets import eeres, emt
from erlens.core.molecular.labelling import add_scores, sample_owners, save_labelled
from erlens.core.molecular.matrix_files import matrix_from
from erlens.core.molecular.scores import score_signatures
from erlens.core.sources import web
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


class Study(NamedTuple):
    id: str
    # In its archive. The names have changed over time.
    expression_file: re.Pattern[str]
    scale: Scale


class _Record(BaseModel):
    patient: str = Field(alias="patientId")
    attribute: str = Field(alias="clinicalAttributeId")
    value: str


def api() -> str:
    return os.environ.get("ERLENS_CBIOPORTAL_URL", "https://www.cbioportal.org/api")


def archive(study: Study) -> RemoteFile:
    """The API would send the same matrix as twenty million JSON records."""
    host = os.environ.get("ERLENS_DATAHUB_URL", "https://datahub.assets.cbioportal.org")
    web.require_reachable(host)
    url = f"{host}/{study.id}.tar.gz"
    return RemoteFile(name=f"{study.id}.tar.gz", url=url, size=web.size_of(url))


def save_with_expression(
    workspace: Workspace, cohort: Cohort, study: Study, path: Path, replace: bool
) -> Cohort:
    """Scores the expression in the study's archive, and stores the cohort with it."""
    name, matrix = _expression(study, path)
    owners = sample_owners(matrix.log2.columns)
    cohort = add_scores(cohort, name, matrix, score_signatures(matrix, [eeres(), emt()]), owners)
    save_labelled(workspace, cohort, matrix, owners, replace)
    return cohort


def _expression(study: Study, path: Path) -> tuple[str, Expression]:
    """A function of its own, so that the file's text is freed before GSVA needs the memory."""
    name, content = _expression_file(study, path)
    return name, prepare(matrix_from(name, content), study.scale)


def _expression_file(study: Study, path: Path) -> tuple[str, bytes]:
    """No md5 is published, so the archive is read to its end, where gzip checks it."""
    found = None
    try:
        with gzip.open(path) as stream:
            for member in (packed := tarfile.open(fileobj=stream, mode="r|")):  # noqa: SIM115
                name = Path(member.name).name
                if study.expression_file.fullmatch(name) and (file := packed.extractfile(member)):
                    found = name, file.read()
            while stream.read(2**20):
                pass
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        path.unlink()
        raise UserError(
            "cBioPortal's archive arrived damaged, and was discarded. Try again."
        ) from error
    if found is None:
        raise UserError(
            f"{path} holds no expression file of a name that ERLens knows. Unpack it, and add the "
            "expression from its file."
        )
    return found


def attributes(study: str, of: Literal["PATIENT", "SAMPLE"] = "PATIENT") -> pd.DataFrame:
    """A row for each patient. Pages have no unique order, so none is asked for."""
    url = f"{api()}/studies/{study}/clinical-data"
    records = web.get_json(url, list[_Record], clinicalDataType=of)
    if not records:
        raise UserError(f"cBioPortal has no patients for {study}. Import the tables from files.")
    wide = pd.DataFrame(map(vars, records)).pivot_table(
        "value", "patient", "attribute", aggfunc="first"
    )
    table = (
        wide.fillna("").astype(object).rename_axis(index="PATIENT_ID", columns=None).reset_index()
    )
    return table.set_axis(table.index + 1)
