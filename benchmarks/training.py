"""Tile fine-tuning against a plain loop: OpenSlide reads and eager float32."""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cv2
import numpy as np
import openslide
import torch

from benchmarks.slides import BIOPSY
from erlens.core.progress import silent
from erlens.core.slides.slide import Slide
from erlens.core.training.bags import cached_bag
from erlens.core.training.dataset import Input
from erlens.core.training.extraction import about_bag, tile_pictures
from erlens.core.training.fine_tuning import fine_tune
from erlens.core.training.recipes import settings_for
from erlens.core.workspace import Workspace
from erlens.models.encoder import EncoderChoice
from erlens.models.pretrained import pretrained_network

TILES = np.array([(row, column) for row in (6, 7) for column in range(16, 28)])
SIDE, PIXELS, BATCH, EPOCHS = 1012, 512, 8, 2


def run() -> Iterator[str]:
    for encoder in ("efficientnet_b0.ra_in1k", "resnet18.a1_in1k"):
        # A process each, as the product's loop tunes the allocator for its whole process.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            ours, plain = (pool.submit(loop, encoder).result() for loop in (_ours, _plain))
        count = EPOCHS * len(TILES)
        rates = f"{count / ours:.1f} tiles/s, plain {count / plain:.1f}"
        yield f"{encoder}: {rates}, {plain / ours:.1f}x"


def _ours(encoder: str) -> float:
    spec, network = pretrained_network(EncoderChoice(encoder=encoder), "tiles", silent)
    started = time.perf_counter()
    slide = Slide.open(BIOPSY)
    bag = cached_bag(
        Workspace(),
        Input(BIOPSY, ""),
        encoder,
        lambda: tile_pictures(slide, TILES, PIXELS) | about_bag(slide, len(TILES)),
    )
    examples = [(bag, index, index % 2) for index in range(len(TILES))]
    fine_tune(spec, network, examples, settings_for("emt-paper", {"epochs": EPOCHS}), None, silent)
    return time.perf_counter() - started


def _plain(encoder: str) -> float:
    _, network = pretrained_network(EncoderChoice(encoder=encoder), "tiles", silent)
    head = torch.nn.Linear(network.channels, 2)
    optimiser = torch.optim.AdamW([*network.train().parameters(), *head.parameters()], 1e-5)
    started, slide = time.perf_counter(), openslide.OpenSlide(BIOPSY)
    for batch in np.tile(TILES, (EPOCHS, 1)).reshape(-1, BATCH, 2) * SIDE:
        regions = [slide.read_region((x, y), 0, (SIDE, SIDE)).convert("RGB") for y, x in batch]
        tiles = [
            cv2.resize(np.asarray(r), (PIXELS, PIXELS), interpolation=cv2.INTER_AREA)
            for r in regions
        ]
        pixels = torch.tensor(np.stack(tiles)).permute(0, 3, 1, 2).contiguous()
        logits = head(network(pixels).mean(dim=(2, 3)))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.arange(BATCH) % 2).backward()
        optimiser.step()
    return time.perf_counter() - started
