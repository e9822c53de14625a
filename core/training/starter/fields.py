"""The public data sets, as small fields with labels at every pixel."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import KDTree

from erlens.core.training.starter.annotated import annotated_fields
from erlens.core.training.starter.frozen import HER2ST_MPP, sections, tumour_spots
from erlens.models.encoder import NUCLEUS_KINDS

# Label planes: tumour, the distance to the nearest nucleus's centre, and that nucleus's kind.
REGION, DISTANCE, KIND = range(PLANES := 3)
YES, UNKNOWN = 200, 255
STEPS_A_PIXEL = 8
# Judged by eye, as neither set records its scale.
BREAKHIS_ZOOM = 0.7 / 0.5
TILE_ZOOM = 0.6
# Pixels of a frozen section: around a spot, and of the spot itself.
_SPOT_REACH, _SPOT_RADIUS = 110, 85


@dataclass(frozen=True)
class Field:
    image: np.ndarray
    labels: np.ndarray
    # The enlargement that brings it to 0.5 mpp.
    zoom: float = 1.0


@dataclass(frozen=True)
class TumourData:
    brca_m2c: list[Field]
    nucls: list[Field]
    benign: list[Field]
    carcinoma: list[Field]
    other_tissue: list[Field]
    frozen: list[Field]
    # Fields with no tumour and few nuclei, to paste cells into.
    stroma: list[Field]
    # For each kind of nucleus, (image, x, y) of every annotated one.
    cells: dict[str, list[tuple[np.ndarray, int, int]]]


def read_rgb(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def load_tumour_data(folder: Path, held_out: tuple[str, ...]) -> TumourData:
    """`held_out` names TCGA's sites and her2st's patients."""
    data = TumourData([], [], [], [], [], [], [], {kind: [] for kind in NUCLEUS_KINDS})
    for name, fields in (("brca_m2c", data.brca_m2c), ("nucls", data.nucls)):
        for annotated in annotated_fields(folder, name):
            if annotated.site in held_out:
                continue
            image, nuclei = read_rgb(annotated.path), annotated.nuclei
            fields.append(Field(image, _labels_from_nuclei(image.shape[:2], nuclei)))
            sparse = len(nuclei) < image[..., 0].size / 1000
            if sparse and not (nuclei["kind"] == "tumour").any():
                data.stroma.append(fields[-1])
            for x, y, kind in nuclei[["x", "y", "kind"]].itertuples(index=False):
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
    for path in sections(folder):
        if not path.name.startswith(held_out):
            data.frozen.extend(_frozen_fields(path))
    return data


def nucleus_planes(shape: tuple[int, ...], centres: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The distance and kind planes, from centres as (row, column)."""
    pixels = np.moveaxis(np.indices(shape[:2]), 0, -1)
    distance, nearest = KDTree(centres).query(pixels, distance_upper_bound=YES / STEPS_A_PIXEL)
    steps = np.minimum(distance * STEPS_A_PIXEL, YES).round()
    return np.dstack([steps, np.append(kinds, UNKNOWN)[nearest]]).astype(np.uint8)


def tumour_vote(shape: tuple[int, ...], nuclei: pd.DataFrame) -> np.ndarray:
    """A pixel is tumour by a vote of the nuclei near it; far from all of them it is stroma."""

    def nearness(chosen: pd.Series) -> np.ndarray:
        points, sigma = np.zeros(shape, np.float32), 16
        points[nuclei["y"].clip(0, shape[0] - 1), nuclei["x"].clip(0, shape[1] - 1)] = chosen
        return cv2.GaussianBlur(points, (0, 0), sigma) * 2 * np.pi * sigma**2

    kinds = _kinds(nuclei)
    tumour, other = 2 * nearness(kinds == 0), nearness(kinds.between(1, 2))
    region = YES * np.clip(1.2 * tumour / (tumour + other + 0.15), 0, 1)
    region[nearness(kinds == UNKNOWN) > tumour + other + 0.15] = UNKNOWN
    return region.astype(np.uint8)


def _kinds(nuclei: pd.DataFrame) -> pd.Series:
    return nuclei["kind"].map({kind: at for at, kind in enumerate(NUCLEUS_KINDS)}).fillna(UNKNOWN)


def _labels_from_nuclei(shape: tuple[int, ...], nuclei: pd.DataFrame) -> np.ndarray:
    planes = nucleus_planes(shape, nuclei[["y", "x"]].to_numpy(), _kinds(nuclei).to_numpy())
    return np.dstack([tumour_vote(shape, nuclei), planes])


def _frozen_fields(path: Path) -> list[Field]:
    section, fields = read_rgb(path), []
    for x, y, tumour in tumour_spots(path).itertuples(index=False):
        image = cv2.getRectSubPix(section, (2 * _SPOT_REACH,) * 2, (x, y))
        region = np.full(image.shape[:2], UNKNOWN, np.uint8)
        cv2.circle(region, (_SPOT_REACH,) * 2, _SPOT_RADIUS, (YES * tumour,), cv2.FILLED)
        if tumour:
            region[~_cellular(image)] = UNKNOWN
        fields.append(Field(image, _region_only(image, region), HER2ST_MPP / 0.5))
    return fields


def _region_only(image: np.ndarray, region: np.ndarray | int) -> np.ndarray:
    labels = np.full((*image.shape[:2], PLANES), UNKNOWN, np.uint8)
    labels[..., REGION] = region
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
