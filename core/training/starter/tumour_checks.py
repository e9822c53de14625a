"""Measures a tumour model's map and outline on images that it never trained on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from erlens.core.analysis.outline import inside, tumour_outline
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.result import Analysis
from erlens.core.slides.grid import block_mean
from erlens.core.slides.slide import Slide
from erlens.core.training.metrics import auc, with_interval
from erlens.core.training.starter.annotated import annotated_fields
from erlens.core.training.starter.frozen import HER2ST_MPP, sections, tumour_spots
from erlens.models.card import Measurement
from erlens.models.encoder import GRID, NUCLEUS_KINDS
from erlens.models.registry import Model
from erlens.models.runtime import runner_for

# TCGA's sites, and a patient of her2st. The BCSS region's patient comes from A2.
HELD_OUT = ("A2", "OL", "A7", "C")
# Model-labelled boxes (x0, y0, x1, y1) on the lobular biopsy.
BIOPSY_BOXES = {"tumour": (19200, 6000, 22400, 8200), "stroma": (30200, 5200, 33200, 9000)}


def on_held_out_sites(folder: Path, model: Model) -> list[Measurement]:
    fields = [field for field in annotated_fields(folder, "nucls") if field.site in HELD_OUT]
    known = [field.nuclei["kind"][field.nuclei["kind"] != "AMBIGUOUS"] for field in fields]
    shares = np.array([(kinds == "tumour").mean() for kinds in known])
    clear = np.flatnonzero((shares >= 0.5) | (shares == 0))
    scores = np.array([_field_logit(fields[at].path, model) for at in clear])
    patients = np.array([fields[at].patient for at in clear])

    values = _analysed(folder / "bcss" / "TCGA-A2-A0D2.jpg", 0.5, model).maps.cell_values("tumour")
    mask = np.asarray(Image.open(folder / "bcss" / "TCGA-A2-A0D2_tumour.png")) > 0
    tumour = block_mean(mask, 128) > 0.5
    rows, columns = np.indices(tumour.shape).reshape(2, -1)
    blocks = rows // 2 * 100 + columns // 2
    return [
        _auc("NuCLS fields of held-out sites", "fields", patients, shares[clear] > 0, scores),
        _auc(
            "The BCSS region, its site held out",
            "cells",
            blocks,
            tumour.ravel(),
            values[rows, columns],
        ),
    ]


def on_frozen_section(folder: Path, model: Model) -> list[Measurement]:
    """One section of the held-out patient, as the others are cut from the same block."""
    path = next(path for path in sections(folder) if path.name.startswith(HELD_OUT))
    analysis, (x, y, tumour) = _analysed(path, HER2ST_MPP, model), tumour_spots(path).to_numpy().T
    within = inside(tumour_outline(analysis), analysis.maps.grid, x.astype(int), y.astype(int))
    return [
        _share(f"Frozen section of a held-out patient, {what}", within[tumour == side], "spots")
        for what, side in (("spots with the tumour's RNA", True), ("spots without it", False))
    ]


def on_other_slides(folder: Path, model: Model) -> list[Measurement]:
    lobules = _analysed(folder / "slides" / "CropBreastSlide_flat.tif", 0.35, model)
    biopsy = _analysed(folder / "slides" / "lobular_biopsy_40x.svs", None, model)
    regions = {"Normal lobules": _outlined(lobules, (0, 0, np.inf, np.inf))}
    for name, box in BIOPSY_BOXES.items():
        regions[f"Lobular biopsy, {name} box"] = _outlined(biopsy, box)
    kinds = biopsy.maps.nuclei.within(*BIOPSY_BOXES["tumour"]).kind
    return [
        *(_share(what, within, "cells") for what, within in regions.items()),
        _share(
            "Lobular biopsy, tumour box",
            kinds == NUCLEUS_KINDS.index("lymphocyte"),
            "nuclei",
            "share called lymphocytes",
        ),
    ]


def _outlined(analysis: Analysis, box: Sequence[float]) -> np.ndarray:
    """For each cell of tissue in the box, whether its centre is in the outline."""
    grid = analysis.maps.grid
    y, x = (np.argwhere(analysis.maps.tissue).T + 0.5) * grid.cell
    boxed = (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])
    return shapely.contains_xy(tumour_outline(analysis), x[boxed], y[boxed])


def _share(
    what: str, hits: np.ndarray, unit: str, metric: str = "share in the outline"
) -> Measurement:
    value = round(float(hits.sum() / max(len(hits), 1)), 4)
    return Measurement(what=what, metric=metric, value=value, n=len(hits), unit=unit)


def _auc(what: str, unit: str, groups: np.ndarray, *columns: np.ndarray) -> Measurement:
    value, interval = with_interval(auc, groups, *columns)
    return Measurement(
        what=what,
        metric="AUC",
        value=value,
        interval=interval,
        n=len(groups),
        unit=unit,
        chance=0.5,
    )


def _field_logit(path: Path, model: Model) -> float:
    field, pixels = Slide.open(path, 0.5), model.encoder.spec.tile_px
    features = runner_for(model.encoder, "float32")(field.read(0, 0, 1, pixels, pixels)[None])[0]
    rows, columns = (round(side * GRID / pixels) for side in (field.height, field.width))
    return float(model.head(features[:rows, :columns]).mean())


def _analysed(path: Path, mpp: float | None, model: Model) -> Analysis:
    return analyse_slide(Slide.open(path, mpp), {"tumour": model}, precision="float32")
