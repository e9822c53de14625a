"""What is measured from the outline and the nuclei in it, with no trained score."""

from typing import NamedTuple

import numpy as np
import shapely

from erlens.core.analysis.nuclei import Nuclei
from erlens.core.analysis.outline import area_mm2, inside
from erlens.core.slides.grid import Grid
from erlens.models.card import ModelCard
from erlens.models.encoder import NUCLEUS_KINDS
from erlens.models.evidence import Measurement

# With the annotators, as r over held-out fields. A measurement that agrees less is not given.
LEAST_AGREEMENT = 0.8
# A share of fewer nuclei is mostly chance.
_LEAST_NUCLEI = 20


class Quantity(NamedTuple):
    title: str
    form: str
    meaning: str

    @property
    def heading(self) -> str:
        """Of a column, with its unit."""
        unit = self.form.partition("} ")[2]
        return f"{self.title}, {unit}" if unit else self.title


QUANTITIES = {
    "tumour_mm2": Quantity(
        "Tumour area", "{:.2f} mm²", "Inside the outline: tumour cells and the stroma between them."
    ),
    "length_mm": Quantity(
        "Greatest length", "{:.1f} mm", "Across the longest unbroken focus of this section."
    ),
    "tissue_share": Quantity("Share of the tissue", "{:.0%}", "The outline's share of the tissue."),
    "cellularity": Quantity(
        "Cellularity", "{:.0%}", "Tumour nuclei, as a share of all nuclei inside the outline."
    ),
    "stromal_share": Quantity(
        "Stromal share", "{:.0%}", "Stromal nuclei, as a share of all nuclei inside the outline."
    ),
    "lymphocytes_per_mm2": Quantity(
        "Lymphocytes",
        "{:,.0f} per mm²",
        "A count for each mm² of the outline. It is not the stromal TIL score, a share of area.",
    ),
}


def measure_tumour(
    outline: shapely.MultiPolygon, nuclei: Nuclei, grid: Grid, tissue_mm2: float
) -> dict[str, float]:
    """By the names in QUANTITIES, less those that there is too little to measure."""
    area = area_mm2(outline, grid)
    if not (area and tissue_mm2):
        return {}
    hulls = (shapely.get_coordinates(focus.convex_hull) for focus in outline.geoms)
    longest = max(np.linalg.norm(hull[:, None] - hull, axis=2).max() for hull in hulls)
    found = {
        "tumour_mm2": area,
        "length_mm": longest * grid.mpp / 1000,
        "tissue_share": min(area / tissue_mm2, 1),
    }
    kinds = nuclei.kind[inside(outline, grid, nuclei.x, nuclei.y)]
    found |= composition(np.bincount(kinds, minlength=len(NUCLEUS_KINDS)), area)
    return {name: round(float(value), 4) for name, value in found.items()}


def composition(counts: np.ndarray, tumour_mm2: float) -> dict[str, float]:
    """From the count of each kind of nucleus inside the outline."""
    (tumour, lymphocytes, stromal), total = counts, counts.sum()
    if total < _LEAST_NUCLEI:
        return {}
    return {
        "cellularity": tumour / total,
        "stromal_share": stromal / total,
        "lymphocytes_per_mm2": lymphocytes / tumour_mm2,
    }


def agreement_title(name: str) -> str:
    """How the tumour model's card lists that measurement's agreement."""
    return f"{QUANTITIES[name].title}, against annotators' nuclei at a held-out site"


def agreements(card: ModelCard) -> dict[str, Measurement]:
    """By name, of the measurements that this tumour model has earned."""
    measured = {m.what: m for m in card.performance if m.value >= LEAST_AGREEMENT}
    return {name: m for name in QUANTITIES if (m := measured.get(agreement_title(name)))}
