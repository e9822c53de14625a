"""What should not move a score does to a field's features, so that a head can ignore it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from erlens.core.slides.stain import DENSITIES
from erlens.core.training.augment import compressed, rescan, restain
from erlens.core.training.starter.annotated import annotated_fields
from erlens.core.training.starter.fields import read_rgb
from erlens.models.registry import Encoder
from erlens.models.runtime import runner_for

# Rounding is small but the same all over a slide, so it counts for more.
_ROUNDING_WEIGHT = 8
# A slide's mean is read on paraffin, so steadiness there is worth some accuracy on frozen spots.
_WEIGHT = 8


def stained(image: np.ndarray, strength: float) -> np.ndarray:
    return cv2.LUT(image, (256 * np.exp(-strength * DENSITIES) - 1).round().clip(0).astype("u1"))


# The changes of scanning that the starter's outline and its Mes/Epi mean should withstand.
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "pale stain": partial(stained, strength=0.75),
    "strong stain": partial(stained, strength=1.3),
    "blue cast": lambda image: (image * np.array([0.88, 0.94, 1])).astype(np.uint8),
    "JPEG quality 40": partial(compressed, quality=40),
    "quarter turn": lambda image: np.ascontiguousarray(np.rot90(image)),
    "mirror": lambda image: np.ascontiguousarray(image[:, ::-1]),
    "10% smaller": partial(cv2.resize, dsize=None, fx=0.9, fy=0.9, interpolation=cv2.INTER_AREA),
    "10% larger": partial(cv2.resize, dsize=None, fx=1.1, fy=1.1, interpolation=cv2.INTER_CUBIC),
}


def paraffin_changes(folder: Path, encoder: Encoder) -> np.ndarray:
    """A row for each changed view of each BRCA-M2C field: how far its mean features moved."""
    runner, rounded = (runner_for(each, "float32") for each in (encoder, _as_bf16(encoder)))
    side = encoder.spec.tile_px

    def tile(image: np.ndarray) -> np.ndarray:
        return np.pad(image, ((0, side), (0, side), (0, 0)), "symmetric")[:side, :side]

    def changes(path: Path) -> np.ndarray:
        image = read_rgb(path)
        rng = np.random.default_rng(int(image.sum()))
        views = [image, *(change(image) for change in CHANGES.values())]
        views += [rescan(restain(image, rng, 0.7), rng) for _ in range(3)]
        plain, *changed = runner(np.stack([tile(view) for view in views])).mean(axis=(1, 2))
        rounding = rounded(tile(image)[None]).mean(axis=(1, 2)) - plain
        return np.vstack([changed - plain, _ROUNDING_WEIGHT * rounding])

    paths = [field.path for field in annotated_fields(folder, "brca_m2c")]
    with ThreadPoolExecutor() as pool:
        return _WEIGHT * np.vstack(list(pool.map(changes, paths)))


def _as_bf16(encoder: Encoder) -> Encoder:
    """With its kernels rounded, which stands in for bf16 on a processor that lacks it."""
    rounded = {
        name: torch.tensor(values).bfloat16().float().numpy()
        for name, values in encoder.tensors.items()
        if values.ndim == 4
    }
    return Encoder(encoder.spec, encoder.tensors | rounded)
