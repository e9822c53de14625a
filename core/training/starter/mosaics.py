"""Training pictures for the starter: up to four augmented fields side by side, densely labelled."""

from collections.abc import Mapping

import numpy as np

from erlens.core.training.augment import random_view, rescan, restain, warp
from erlens.core.training.starter.fields import (
    DISTANCE,
    PLANES,
    REGION,
    UNKNOWN,
    YES,
    Field,
    TumourData,
)
from erlens.core.training.starter.infiltration import infiltrate

SIDE = 192
Piece = tuple[np.ndarray, np.ndarray]
# How often each source gives a piece.
_SOURCES = {
    "brca_m2c": 0.08,
    "nucls": 0.35,
    "benign": 0.17,
    "carcinoma": 0.07,
    "other_tissue": 0.07,
    "frozen": 0.07,
    "stroma": 0.19,
}
# BreakHis is soft, and may be finer than it looks. Reduced, it is as crisp as a scan.
_ZOOMS = {"benign": (0.36, 0.85), "carcinoma": (0.36, 0.85)}
# Benign lesions are mostly stroma, and it is their epithelium that passes for tumour.
_TRIES = {"benign": 3}


def mosaic(data: TumourData, whole: Mapping[str, float], rng: np.random.Generator) -> Piece:
    """`whole` says how often a source fills the picture, and so shows its architecture."""
    if (at := np.searchsorted(np.cumsum(list(whole.values())), rng.random())) < len(whole):
        return _piece(data, list(whole)[at], (SIDE, SIDE), rng)
    image = np.empty((SIDE, SIDE, 3), np.uint8)
    labels = np.empty((SIDE, SIDE, PLANES), np.uint8)
    x, y = rng.integers(48, SIDE - 48, 2)
    columns = [(0, SIDE)] if rng.random() < 0.4 else [(0, x), (x, SIDE)]
    rows = [(0, SIDE)] if rng.random() < 0.4 else [(0, y), (y, SIDE)]
    for top, bottom in rows:
        for left, right in columns:
            source = rng.choice(list(_SOURCES), p=list(_SOURCES.values()))
            part = np.s_[top:bottom, left:right]
            image[part], labels[part] = _piece(data, source, (right - left, bottom - top), rng)
    return image, labels


def _piece(data: TumourData, source: str, size: tuple[int, int], rng: np.random.Generator) -> Piece:
    fields: list[Field] = getattr(data, source)
    field = fields[rng.integers(len(fields))]
    # ER-positive cells are smaller than those of NuCLS.
    large = source == "nucls" and np.median(field.labels[::8, ::8, REGION]) > YES / 2
    zoom = field.zoom * rng.uniform(*_ZOOMS.get(source, (0.55 if large else 0.82, 1.18)))
    views = [random_view(field.image.shape, size, zoom, rng) for _ in range(_TRIES.get(source, 1))]
    # Haematoxylin absorbs red, so this is the view with the most nuclei.
    image, view = min(
        ((warp(field.image, view, size, True), view) for view in views),
        key=lambda seen: seen[0][..., 0].mean(),
    )
    labels = warp(field.labels, view, size, False)
    distance = labels[..., DISTANCE]
    distance[:] = np.where(distance == UNKNOWN, UNKNOWN, np.minimum(distance * zoom, YES))
    if source == "stroma":
        image, labels = infiltrate(image, labels, data, rng)
    return rescan(restain(image, rng), rng), labels
