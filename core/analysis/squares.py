"""The ER paper's network on a slide: one score, and Grad-CAM to show where it looked."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from erlens.core.analysis.pooling import features_score
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.squares import square_corners, whole_slide_squares
from erlens.models.devices import GPU_THREAD, best_device, needing_memory
from erlens.models.encoder import GRID
from erlens.models.registry import Encoder, Model


@needing_memory("the whole-slide network")
def square_features(
    slide: Slide, encoder: Encoder, weight: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A vector for each square and, given a head's `weight`, each square's Grad-CAM."""
    import torch

    device, network = best_device(), _network(encoder)
    features, cams = [], []

    def run(square: np.ndarray) -> None:
        pixels = torch.tensor(square, device=device).permute(2, 0, 1)[None]
        maps = network.maps(pixels).requires_grad_()
        vector = network.after_maps(maps).flatten()
        features.append(vector.detach().cpu().numpy())
        if weight is not None:
            (gradient,) = torch.autograd.grad(vector @ torch.tensor(weight, device=device), maps)
            cam = (gradient.mean(dim=(2, 3), keepdim=True) * maps).sum(dim=1)[0]
            cams.append(cam.detach().cpu().numpy())

    for square in whole_slide_squares(slide, encoder.spec.tile_px):
        GPU_THREAD.submit(run, square).result()
    return np.stack(features), cams


@lru_cache(maxsize=1)
def _network(encoder: Encoder) -> Any:
    from erlens.models.networks import load_network

    return load_network(encoder).to(best_device()).requires_grad_(False)


def score_and_attribute(slide: Slide, model: Model) -> tuple[float, np.ndarray]:
    """The attribution, for the class that the score leans to, is stored as logits like any map."""
    features, cams = square_features(slide, model.encoder, model.head.weight)
    score, grid = features_score(model.card.pooling, model.head, features), Grid.over(slide)
    total, count = np.zeros((2, *np.multiply(grid.tile_shape, GRID)), np.float32)
    side = max(1, round(min(slide.width, slide.height) * GRID / grid.tile))
    for corner, cam in zip(square_corners(slide.width, slide.height), cams, strict=True):
        x, y = (edge * GRID // grid.tile for edge in corner)
        place = np.s_[y : y + side, x : x + side]
        rows, columns = total[place].shape
        total[place] += cv2.resize(cam if score > 0.5 else -cam, (side, side))[:rows, :columns]
        count[place] += 1
    attribution = np.maximum(total / np.maximum(count, 1), 0)
    share = np.clip(attribution / max(attribution.max(), 1e-12), 0.02, 0.98)
    return score, np.log(share / (1 - share))
