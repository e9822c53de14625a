"""Tiles scored the plain way: OpenSlide, a resize, eager float32. Also the tests' reference."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import openslide
import torch

from core.slides.slide import tile_box
from models.networks import load_trunk
from models.registry import Model


def plain_tile(slide: openslide.OpenSlide, x: int, y: int, side: int, pixels: int) -> np.ndarray:
    region = np.asarray(slide.read_region((x, y), 0, (side, side)).convert("RGB"))
    return cv2.resize(region, (pixels, pixels), interpolation=cv2.INTER_AREA)


class PlainLoop:
    def __init__(self, models: Sequence[Model]) -> None:
        self.trunk = models[0].trunk
        self.network = load_trunk(self.trunk.spec, self.trunk.tensors)
        self.weight = torch.tensor(np.stack([model.head.weight for model in models]))
        self.bias = torch.tensor([model.head.bias for model in models])

    @torch.inference_mode()
    def forward(self, tiles: np.ndarray) -> np.ndarray:
        """A probability for each tile and model."""
        features = self.network(torch.tensor(tiles).permute(0, 3, 1, 2).contiguous())
        return torch.sigmoid(features.mean(dim=(2, 3)) @ self.weight.T + self.bias).numpy()

    def score(
        self, path: Path, corners: Sequence[tuple[int, int]], side: int, batch: int = 1
    ) -> np.ndarray:
        pixels = self.trunk.spec.tile_px
        with openslide.OpenSlide(path) as slide:

            def read(corner: tuple[int, int]) -> np.ndarray:
                x, y, downsample = tile_box(*corner, side, pixels)
                return plain_tile(slide, round(x), round(y), round(downsample * pixels), pixels)

            batches = (corners[start : start + batch] for start in range(0, len(corners), batch))
            return np.concatenate(
                [self.forward(np.stack([read(c) for c in part])) for part in batches]
            )
