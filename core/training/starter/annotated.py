"""The two public sets of TCGA fields whose nuclei were marked by annotators, at 0.5 mpp."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

# NuCLS's names. Its ambiguous and rare nuclei keep theirs, and so have no known kind.
_KINDS = {"tumor_any": "tumour", "sTIL": "lymphocyte", "nonTIL_stromal": "stromal"}


class AnnotatedField(NamedTuple):
    path: Path
    # Columns x, y and kind.
    nuclei: pd.DataFrame

    @property
    def patient(self) -> str:
        return self.path.name[:12]

    @property
    def site(self) -> str:
        return self.patient.split("-")[1]


def annotated_fields(folder: Path, name: str) -> list[AnnotatedField]:
    """`name` is brca_m2c or nucls."""
    paths = {path.stem: path for path in (folder / name).rglob("TCGA-*")}
    nuclei = pd.read_csv(folder / name / "nuclei.csv.gz").replace({"kind": _KINDS})
    return [AnnotatedField(paths[str(field)], own) for field, own in nuclei.groupby("field")]


def tcga_patients(folder: Path) -> pd.DataFrame:
    """GDC's clinical table, by patient."""
    table = folder / "tcga" / "nationwidechildrens.org_clinical_patient_brca.txt"
    return pd.read_csv(table, sep="\t", skiprows=[1, 2], index_col="bcr_patient_barcode")
