"""TCGA-BRCA's clinical data and expression, from cBioPortal."""

import gzip
import os
import re
import tarfile
import zlib
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, Field

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.cohorts.tables import Table
from erlens.core.sources import web
from erlens.models.errors import UserError

STUDY = "brca_tcga_pan_can_atlas_2018"
# The PanCancer study has the outcomes but no receptor status; the Firehose study has that.
RECEPTOR_STUDY = "brca_tcga"
_RECEPTOR_COLUMNS = re.compile(r"(ER|PR|HER2|IHC)_.*|HISTOLOGICAL_DIAGNOSIS|MENOPAUSE_STATUS")
_EXPRESSION_FILE = re.compile(r"data_(mrna_seq_v2_rsem|RNA_Seq_v2_expression_median)\.txt")


class _Record(BaseModel):
    patient: str = Field(alias="patientId")
    attribute: str = Field(alias="clinicalAttributeId")
    value: str


def api() -> str:
    return os.environ.get("ERLENS_CBIOPORTAL_URL", "https://www.cbioportal.org/api")


def clinical_tables() -> list[Table]:
    outcomes, receptors = _patients(STUDY), _patients(RECEPTOR_STUDY)
    wanted = ["PATIENT_ID", *filter(_RECEPTOR_COLUMNS.fullmatch, receptors)]
    return [Table(STUDY, outcomes), Table(RECEPTOR_STUDY, receptors[wanted])]


def archive() -> RemoteFile:
    """The API would send the same matrix as twenty million JSON records."""
    host = os.environ.get("ERLENS_DATAHUB_URL", "https://datahub.assets.cbioportal.org")
    web.require_reachable(host)
    url = f"{host}/{STUDY}.tar.gz"
    return RemoteFile(name=f"{STUDY}.tar.gz", url=url, size=web.size_of(url))


def expression_in(path: Path) -> tuple[str, bytes]:
    """No md5 is published, so the archive is read to its end, where gzip checks it."""
    found = None
    try:
        with gzip.open(path) as stream:
            for member in (study := tarfile.open(fileobj=stream, mode="r|")):  # noqa: SIM115
                name = Path(member.name).name
                if _EXPRESSION_FILE.fullmatch(name) and (file := study.extractfile(member)):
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
            f"{path} holds no RSEM expression file. Unpack it, and add the "
            "expression from its file."
        )
    return found


def _patients(study: str) -> pd.DataFrame:
    """A record for each patient and attribute. Pages have no unique order, so none is asked for."""
    url = f"{api()}/studies/{study}/clinical-data"
    records = web.get_json(url, list[_Record], clinicalDataType="PATIENT")
    if not records:
        raise UserError(f"cBioPortal has no patients for {study}. Import the tables from files.")
    wide = pd.DataFrame(map(vars, records)).pivot_table(
        "value", "patient", "attribute", aggfunc="first"
    )
    table = (
        wide.fillna("").astype(object).rename_axis(index="PATIENT_ID", columns=None).reset_index()
    )
    return table.set_axis(table.index + 1)
