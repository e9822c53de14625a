"""TCGA-BRCA as a cohort with labels and a slide list, in one step."""

import re
from collections import Counter
from typing import Any

from pydantic import BaseModel

from erlens.core.cohorts.cohort import Cohort, RemoteFile, save_cohort, stored_cohort
from erlens.core.cohorts.joining import Choices, join, read_parts
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.vocabulary import LUMINAL
from erlens.core.patient_ids import patient_name, source_site
from erlens.core.progress import Progress, part_of
from erlens.core.sources import cbioportal, gdc, web
from erlens.core.sources.download import download, size_and_time
from erlens.core.store.slides import choose_folder
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

NAME = "TCGA-BRCA"
STUDY = cbioportal.Study(
    "brca_tcga_pan_can_atlas_2018",
    re.compile(r"data_(mrna_seq_v2_rsem|RNA_Seq_v2_expression_median)\.txt"),
    "normalised",
)
# The PanCancer study has the outcomes but no receptor status; the Firehose study has that.
_RECEPTOR_STUDY = "brca_tcga"
_RECEPTOR_COLUMNS = re.compile(r"(ER|PR|HER2|IHC)_.*|HISTOLOGICAL_DIAGNOSIS|MENOPAUSE_STATUS")
# This site's scans are the smallest, but several state no scale.
_SITES_WITHOUT_SCALE = ("OL",)
_SCORING_MINUTES = 2


class Plan(BaseModel):
    """What is about to be fetched."""

    name: str
    kind: gdc.SlideKind
    archive: RemoteFile | None
    slides: list[RemoteFile]
    downloads: list[RemoteFile]

    def summary(self) -> str:
        size = sum(file.size for file in (*self.downloads, self.archive) if file)
        parts = [
            "clinical data",
            *["expression"] * bool(self.archive),
            *[f"{len(self.downloads)} slides"] * bool(self.downloads),
        ]
        return (
            f"Downloads {', '.join(parts)}: "
            f"{size_and_time(size, _SCORING_MINUTES * bool(self.archive))}. "
            f"Lists {len(self.slides):,} {self.kind} tumour slides "
            f"({sum(file.size for file in self.slides) / 1e9:,.0f} GB), which stay on the server."
        )


def plan(
    workspace: Workspace,
    name: str = NAME,
    kind: gdc.SlideKind = "diagnostic",
    expression: bool = True,
    slides: int = 0,
) -> Plan:
    """`slides` is how many of the smallest ER+/HER2- ones to download."""
    _require_free(workspace, name, expression)
    for service in (cbioportal.api(), gdc.api()):
        web.require_reachable(service)
    listed, chosen = gdc.tumour_slides(kind), []
    if slides:
        patients = _clinical(name).patients
        luminal = set(patients.loc[patients["receptor_group"] == LUMINAL, "patient"])
        suitable = [
            s
            for s in listed
            if patient_name(s.name) in luminal and source_site(s.name) not in _SITES_WITHOUT_SCALE
        ]
        chosen = sorted(suitable, key=lambda slide: slide.size)[:slides]
    return Plan(
        name=name,
        kind=kind,
        archive=cbioportal.archive(STUDY) if expression else None,
        slides=listed,
        downloads=chosen,
    )


def plan_job(workspace: Workspace, progress: Progress, **choices: Any) -> dict[str, Any]:
    progress(0, "Asking for the sizes")
    return plan(workspace, **choices).model_dump()


def fetch_job(workspace: Workspace, planned: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Safe to run again: what has arrived is not fetched twice."""
    wanted, folder = Plan(**planned), workspace.downloads
    files = [file for file in (wanted.archive, *wanted.downloads) if file]
    done, total = 0, sum(file.size for file in files) * (1.4 if wanted.archive else 1)
    for file in files:
        step = part_of(progress, done / total, (done + file.size) / total)
        download(file, folder if file is wanted.archive else folder / NAME, step)
        done += file.size
    progress(done / (total or 1), "Fetching the clinical data")
    _require_free(workspace, wanted.name, bool(wanted.archive))
    cohort = _with_slides(_clinical(wanted.name), wanted)
    if wanted.archive:
        progress(done / total, "Scoring expression, which takes about two minutes")
        path = folder / wanted.archive.file_name
        cohort = cbioportal.save_with_expression(workspace, cohort, STUDY, path, replace=True)
    elif not stored_cohort(workspace, wanted.name):
        save_cohort(workspace, cohort)
    if wanted.downloads:
        choose_folder(workspace, str(folder / NAME))
    return {
        "name": wanted.name,
        "n": len(cohort.patients),
        "slides_listed": len(cohort.about.slides),
        "slides_downloaded": [str(folder / NAME / file.file_name) for file in wanted.downloads],
        "notes": cohort.about.expression_notes,
    }


def _clinical(name: str) -> Cohort:
    outcomes, receptors = map(cbioportal.attributes, (STUDY.id, _RECEPTOR_STUDY))
    wanted = ["PATIENT_ID", *filter(_RECEPTOR_COLUMNS.fullmatch, receptors)]
    tables = [Table(STUDY.id, outcomes), Table(_RECEPTOR_STUDY, receptors[wanted])]
    return join(name, read_parts(tables, Choices()))


def _with_slides(cohort: Cohort, wanted: Plan) -> Cohort:
    names = cohort.patients["patient"]
    known = set(names)
    slides = [slide for slide in wanted.slides if patient_name(slide.name) in known]
    counts = Counter(patient_name(slide.name) for slide in slides)
    about = {
        "slides": slides,
        "slide_kind": wanted.kind,
        "source": "TCGA PanCancer Atlas, from cBioPortal (ODbL) and the GDC",
    }
    patients = cohort.patients.assign(site=names.map(source_site), slides=names.map(counts))
    return Cohort(cohort.about.model_copy(update=about), patients)


def _require_free(workspace: Workspace, name: str, replacing: bool) -> None:
    """A plain earlier fetch, as for the example, may be completed; nothing else is replaced."""
    existing = stored_cohort(workspace, name)
    if existing and (not existing.about.slide_kind or replacing and existing.about.expression):
        raise UserError(f"There is already a cohort '{name}'. Choose another name, or delete it.")
