"""Pastes single cells into stroma, as lobular carcinoma grows.

The annotated fields hold few dyscohesive cells. Their tumour nuclei are shrunk and
given a rim of cytoplasm, and lie scattered or in single files. Lymphocytes and fibroblasts are
pasted as well, so that pasting itself is no sign of tumour.
"""

from typing import NamedTuple

import cv2
import numpy as np

from erlens.core.training.augment import warp
from erlens.core.training.starter.fields import (
    DISTANCE,
    REGION,
    STEPS_A_PIXEL,
    YES,
    TumourData,
    nucleus_planes,
)
from erlens.models.encoder import NUCLEUS_KINDS

_REACH = 20
_SIDE = 2 * _REACH + 1
_OFFSETS = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].astype(np.float32)
_CYTOPLASM_DENSITY = np.array([0.45, 1.0, 0.55], np.float32)


class _Look(NamedTuple):
    """What the cells of one piece share. Lengths are pixels."""

    zoom: float
    nucleus: float
    nucleus_grey: float
    cytoplasm: float
    cytoplasm_density: float
    # Fixation shrinks a discohesive cell away from the stroma, leaving a clear rim.
    retraction: float


def infiltrate(
    stroma: np.ndarray, labels: np.ndarray, data: TumourData, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    kind = rng.choice(list(data.cells), p=[0.7, 0.18, 0.12])
    tumour = kind == "tumour"
    look = _Look(
        zoom=rng.uniform(0.5, 0.9) if tumour else rng.uniform(0.75, 1),
        nucleus=rng.uniform(5.5, 9) if tumour else rng.uniform(4.5, 6.5),
        nucleus_grey=rng.uniform(50, 140),
        cytoplasm=rng.uniform(1.5, 4.5) * tumour,
        cytoplasm_density=rng.uniform(0.3, 0.9),
        retraction=rng.uniform(0, 5 if tumour else 2) * (rng.random() < 0.6),
    )
    image = 245 - (245 - stroma.astype(np.float32)) * rng.uniform(0.3, 1)
    cells = data.cells[kind]
    first = rng.integers(len(cells))
    corners = _places(stroma.shape, 2 * (look.nucleus + look.cytoplasm) + 2, rng)
    for top, left in corners:
        # Neighbours in the list come from one patient, as the cells of one tumour should.
        source, x, y = cells[(first + rng.integers(30)) % len(cells)]
        view = cv2.getRotationMatrix2D((_REACH, _REACH), rng.uniform(0, 360), 1 / look.zoom)
        view[:, 2] += (x - _REACH, y - _REACH)
        cell, cover = _cell(warp(source, view, (_SIDE, _SIDE), True), look, rng)
        target = image[max(top, 0) : top + _SIDE, max(left, 0) : left + _SIDE]
        part = np.s_[max(-top, 0) :, max(-left, 0) :]
        fits = np.s_[: target.shape[0], : target.shape[1]]
        target += cover[part][fits] * (cell[part][fits] - target)
    kinds = np.full(len(corners), NUCLEUS_KINDS.index(kind))
    pasted = nucleus_planes(stroma.shape, corners + _REACH, kinds)
    # A pasted cell hides any nucleus under it.
    hides = STEPS_A_PIXEL * (look.nucleus + look.cytoplasm + look.retraction)
    nearer = pasted[..., 0] < np.maximum(labels[..., DISTANCE], hides)
    labels[nearer, DISTANCE:] = pasted[nearer]
    labels[..., REGION] = YES if tumour else 0
    return image.clip(0, 255).astype(np.uint8), labels


def _places(shape: tuple[int, ...], diameter: float, rng: np.random.Generator) -> np.ndarray:
    """The top left corners of cells that do not overlap."""
    wanted = max(2, int(shape[0] * shape[1] / rng.uniform(26, 52) ** 2))
    angle, longest_file = rng.uniform(0, np.pi), rng.choice([1, 6])
    centres = np.empty((0, 2))
    for _ in range(3 * wanted):
        steps = np.arange(rng.integers(longest_file) + 1)[:, None] * diameter
        file = rng.uniform(0, shape[:2]) + steps * (np.sin(angle), np.cos(angle))
        free = (np.linalg.norm(file[:, None] - centres, axis=2) > diameter - 2).all(axis=1)
        centres = np.vstack([centres, file[free & (file >= 0).all(1) & (file < shape[:2]).all(1)]])
        if len(centres) >= wanted:
            break
    return centres.astype(int) - _REACH


def _cell(
    cutout: np.ndarray, look: _Look, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The cell's pixels, and how much each covers the stroma."""
    size = np.exp(rng.normal(0, 0.13))

    def blob(radius: float, shift: float, softness: float) -> np.ndarray:
        dy, dx = _OFFSETS - shift * towards
        wobble = cv2.resize(rng.normal(0, 0.07, (5, 5)).astype(np.float32), (_SIDE, _SIDE))
        distance = np.hypot(dx, dy) * (1 + wobble)
        return np.clip((size * radius - distance) / softness + 0.5, 0, 1)[..., None]

    towards = rng.uniform(-0.6, 0.6, (2, 1, 1)).astype(np.float32)
    nucleus = blob(look.nucleus, 0, 2.5)
    body = blob(look.nucleus + look.cytoplasm, look.cytoplasm, 2.5)
    cover = blob(look.nucleus + look.cytoplasm + look.retraction, look.cytoplasm, 3.5)
    density = -np.log((cutout.astype(np.float32) + 1) / 256)
    # Small nuclei hold their chromatin more densely.
    mean = (density * nucleus).mean() / nucleus.mean()
    chromatin = density * np.clip(-np.log(look.nucleus_grey / 255) / (mean + 0.01), 0.7, 2.5)
    texture = density.mean(axis=2, keepdims=True) / (density.mean() + 0.01)
    cytoplasm = look.cytoplasm_density * _CYTOPLASM_DENSITY * (0.5 + 0.5 * texture)
    around = 0.06 + cytoplasm * (body if look.retraction else 1)
    return 255 * np.exp(-(nucleus * chromatin + (1 - nucleus) * around)), np.maximum(cover, nucleus)
