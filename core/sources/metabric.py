"""METABRIC as a cohort with RNA scores, from cBioPortal."""

import re
from typing import Any

from pydantic import BaseModel

from erlens.core.cohorts.cohort import Cohort, RemoteFile, save_cohort, stored_cohort
from erlens.core.cohorts.joining import Choices, join, read_parts
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.vocabulary import parse_event
from erlens.core.progress import Progress, part_of
from erlens.core.sources import cbioportal, web
from erlens.core.sources.download import download, size_and_time
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

NAME = "METABRIC"
STUDY = cbioportal.Study(
    "brca_metabric",
    re.compile(r"data_(mrna_(illumina|agilent)_microarray|expression_median)\.txt"),
    "log2",
)
SOURCE = "METABRIC (Curtis et al. 2012, Pereira et al. 2016), from cBioPortal (ODbL)"
_SCORING_MINUTES = 6
_VITAL_STATUS = "VITAL_STATUS"
# The study also has ER by immunostain and HER2 by array. The shipped risk models use these.
_FIELDS = {"er": "ER_STATUS", "her2": "HER2_STATUS"}


class Plan(BaseModel):
    name: str
    archive: RemoteFile | None

    def summary(self) -> str:
        if not self.archive:
            return "Downloads the clinical data, in under a minute."
        cost = size_and_time(self.archive.size, _SCORING_MINUTES)
        return f"Downloads clinical data and expression: {cost}."


def plan_job(
    workspace: Workspace, progress: Progress, name: str = NAME, expression: bool = True
) -> dict[str, Any]:
    progress(0, "Asking for the sizes")
    _require_free(workspace, name)
    web.require_reachable(cbioportal.api())
    return Plan(name=name, archive=cbioportal.archive(STUDY) if expression else None).model_dump()


def fetch_job(workspace: Workspace, planned: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Safe to run again: what has arrived is not fetched twice."""
    wanted = Plan(**planned)
    progress(0, "Fetching the clinical data")
    cohort = _clinical(wanted.name)
    if wanted.archive:
        path = download(wanted.archive, workspace.downloads, part_of(progress, 0, 0.6))
        _require_free(workspace, wanted.name)
        progress(0.6, f"Scoring expression, which takes about {_SCORING_MINUTES} minutes")
        cohort = cbioportal.save_with_expression(workspace, cohort, STUDY, path, replace=False)
    else:
        save_cohort(workspace, cohort)
    return {"name": wanted.name, "n": len(cohort.patients), "notes": cohort.about.expression_notes}


def with_cause_of_death(cohort: Cohort, vital_status: str) -> Cohort:
    """Disease-specific survival, in which a death of another cause is censored."""
    rows = cohort.patients
    died = rows[vital_status].map(lambda text: parse_event(text, "dss"), "ignore")
    dss = {"dss_event": died.astype(float), "dss_months": rows["os_months"].where(died.notna())}
    return Cohort(cohort.about, rows.assign(**dss))


def _clinical(name: str) -> Cohort:
    """Receptors, grade, size and stage are recorded of the sample, and each patient has one."""
    patients, samples = (cbioportal.attributes(STUDY.id, of) for of in ("PATIENT", "SAMPLE"))
    cells = patients.merge(samples, "left", "PATIENT_ID", suffixes=("", "_SAMPLE")).fillna("")
    choices = Choices({STUDY.id: {f: column for f, column in _FIELDS.items() if column in cells}})
    cohort = join(name, read_parts([Table(STUDY.id, cells.set_axis(patients.index))], choices))
    if _VITAL_STATUS in cohort.patients and "os" in cohort.endpoints:
        cohort = with_cause_of_death(cohort, _VITAL_STATUS)
    return Cohort(cohort.about.model_copy(update={"source": SOURCE}), cohort.patients)


def _require_free(workspace: Workspace, name: str) -> None:
    if stored_cohort(workspace, name):
        raise UserError(f"There is already a cohort '{name}'. Choose another name, or delete it.")
