"""The public tumour data sets, as small fields with a label at every pixel."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

# Label planes: tumour region, then the nearness of a tumour, a lymphocyte and a stromal nucleus.
PLANES = 4
YES, UNKNOWN = 200, 255
NUCLEUS_KINDS = ("tumor_any", "sTIL", "nonTIL_stromal")
# Judged by eye, as neither set records its scale.
BREAKHIS_ZOOM = 0.7 / 0.5
TILE_ZOOM = 0.6


@dataclass(frozen=True)
class Field:
    image: np.ndarray
    labels: np.ndarray
    # The enlargement that brings it to 0.5 mpp.
    zoom: float = 1.0


@dataclass(frozen=True)
class TumourData:
    nucls: list[Field]
    benign: list[Field]
    carcinoma: list[Field]
    other_tissue: list[Field]
    # Fields with no tumour and few nuclei, to paste cells into.
    stroma: list[Field]
    # For each nucleus kind, (image, x, y) of every annotated nucleus.
    cells: dict[str, list[tuple[np.ndarray, int, int]]]


def read_rgb(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def nucls_fields(folder: Path) -> pd.DataFrame:
    fields = pd.read_csv(folder / "nucls" / "fields.csv")
    paths = {path.stem: path for path in (folder / "nucls" / "fields").iterdir()}
    return fields.assign(path=fields["field"].map(paths))


def load_tumour_data(folder: Path, held_out_sites: tuple[str, ...]) -> TumourData:
    data = TumourData([], [], [], [], [], {kind: [] for kind in NUCLEUS_KINDS})
    fields = nucls_fields(folder)
    fields = fields[~fields["site"].isin(held_out_sites)]
    nuclei = pd.read_csv(folder / "nucls" / "nuclei.csv.gz").groupby("field")
    for name, path in zip(fields["field"], fields["path"], strict=True):
        image, marked = read_rgb(path), nuclei.get_group(name)
        field = Field(image, _labels_from_nuclei(image.shape[:2], marked))
        data.nucls.append(field)
        if len(marked) < 20 and not (marked["kind"] == "tumor_any").any():
            data.stroma.append(field)
        for x, y, kind in marked[["x", "y", "kind"]].itertuples(index=False):
            if kind in data.cells:
                data.cells[kind].append((image, x, y))
    for path in sorted((folder / "breakhis").glob("*.jpg")):
        image = _white_balanced(read_rgb(path))
        if "_B_" in path.name:
            data.benign.append(Field(image, _region_only(image, 0), BREAKHIS_ZOOM))
        else:
            # Not every part of these is tumour; the cellular parts mostly are.
            region = np.where(_cellular(image), YES, UNKNOWN)
            data.carcinoma.append(Field(image, _region_only(image, region), BREAKHIS_ZOOM))
    for path in sorted((folder / "non_tumour_tiles").glob("*/*.jpg")):
        image = read_rgb(path)
        data.other_tissue.append(Field(image, _region_only(image, 0), TILE_ZOOM))
    return data


def _labels_from_nuclei(shape: tuple[int, ...], nuclei: pd.DataFrame) -> np.ndarray:
    """A pixel is tumour by a vote of the nuclei near it; far from all of them it is stroma."""

    def nearness(kinds: tuple[str, ...], sigma: float) -> np.ndarray:
        chosen = nuclei[nuclei["kind"].isin(kinds)]
        points = np.zeros(shape, np.float32)
        points[chosen["y"].clip(0, shape[0] - 1), chosen["x"].clip(0, shape[1] - 1)] = 1
        return cv2.GaussianBlur(points, (0, 0), sigma) * 2 * np.pi * sigma**2

    tumour = 2 * nearness(("tumor_any",), 14)
    other = nearness(("sTIL", "nonTIL_stromal", "other_nucleus"), 14)
    region = YES * np.clip(1.2 * tumour / (tumour + other + 0.15), 0, 1)
    kinds = [YES * np.clip(nearness((kind,), 6), 0, 1) for kind in NUCLEUS_KINDS]
    labels = np.dstack([region, *kinds]).astype(np.uint8)
    labels[nearness(("AMBIGUOUS",), 14) > tumour + other + 0.15] = UNKNOWN
    return labels


def _region_only(image: np.ndarray, region: np.ndarray | int) -> np.ndarray:
    labels = np.full((*image.shape[:2], PLANES), UNKNOWN, np.uint8)
    labels[..., 0] = region
    return labels


def _white_balanced(image: np.ndarray) -> np.ndarray:
    """BreakHis cameras left a cast and a haze that would tell the model which set it is seeing."""
    black, white = np.percentile(image, 0.2), np.percentile(image, 99.5, axis=(0, 1))
    lifted = (image - 0.6 * black) / (white - 0.6 * black)
    return np.clip(245 * lifted, 0, 255).astype(np.uint8)


def _cellular(image: np.ndarray) -> np.ndarray:
    # Haematoxylin absorbs red and eosin hardly does.
    haematoxylin = cv2.GaussianBlur(255 - image[..., 0], (0, 0), 12)
    return haematoxylin > np.percentile(haematoxylin, 45)
