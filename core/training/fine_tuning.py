"""Fine-tunes a whole network on pictures: the two papers' recipes and the tumour filter."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import lr_scheduler

from erlens.core.progress import Progress
from erlens.core.training.augment import restain, warp
from erlens.core.training.bags import Bag
from erlens.core.training.loop import fit
from erlens.core.training.recipes import Settings
from erlens.models.devices import best_device, needing_memory, placed
from erlens.models.encoder import EncoderSpec
from erlens.models.networks import EncoderNetwork, PooledFeatures
from erlens.models.registry import Encoder, Head
from erlens.models.torch_runner import TorchRunner

# A bag, the position of a picture in it, and its class.
Example = tuple[Bag, int, int]


@needing_memory("this training", "Lower the setting 'batch'")
def fine_tune(
    spec: EncoderSpec,
    network: EncoderNetwork,
    examples: Sequence[Example],
    settings: Settings,
    folder: Path | None,
    progress: Progress,
) -> tuple[Encoder, Head]:
    device = best_device()
    torch.manual_seed(settings.seed)
    # The whole-slide network has its dropout inside.
    dropout = nn.Dropout(0 if spec.whole_slide else settings.dropout)
    features, head = PooledFeatures(network), nn.Linear(network.channels, 2)
    model = placed(nn.ModuleList([features, dropout, head]), device)
    size = min(settings.batch, len(examples))
    per_epoch = len(examples) // size
    steps = settings.epochs * per_epoch

    def batch(step: int) -> tuple[Tensor, Tensor]:
        epoch, at = divmod(step, per_epoch)
        order = np.random.default_rng([settings.seed, epoch]).permutation(len(examples))
        chosen = [examples[index] for index in order[at * size : (at + 1) * size]]
        rng = np.random.default_rng([settings.seed, epoch, at])
        pictures = [_augmented(bag.picture(index), settings, rng) for bag, index, _ in chosen]
        return torch.from_numpy(np.stack(pictures)), torch.tensor([label for *_, label in chosen])

    ahead = 1 if device == "cpu" else 8
    with ThreadPoolExecutor(ahead) as readers:
        coming = {}

        def next_loss(step: int) -> Tensor:
            for later in range(step, min(step + ahead + 1, steps)):
                if later not in coming:
                    coming[later] = readers.submit(batch, later)
            pictures, labels = (part.to(device) for part in coming.pop(step).result())
            torch.manual_seed(settings.seed * steps + step)
            with torch.autocast(device, torch.bfloat16, _has_bf16(device)):
                pooled = features(pictures).mean(dim=(1, 2))
            return nn.functional.cross_entropy(head(dropout(pooled)), labels)

        fit(model, next_loss, steps, _schedule(model, settings, per_epoch), progress, folder)
    weight, bias = (
        np.diff(part.detach().cpu().numpy(), axis=0)[0] for part in (head.weight, head.bias)
    )
    return Encoder(spec, network.weights()), Head(weight, float(bias))


def picture_features(encoder: Encoder, bags: Sequence[Bag], progress: Progress) -> list[np.ndarray]:
    runner, features = TorchRunner(encoder, best_device(), "auto"), []
    for done, bag in enumerate(bags):
        progress(done / len(bags), f"Scoring {done + 1:,} of {len(bags):,}")
        parts = np.array_split(np.arange(bag.size), -(-bag.size // runner.batch_size))
        features.append(
            np.vstack(
                [
                    runner(np.stack([bag.picture(i) for i in part])).mean(axis=(1, 2))
                    for part in parts
                ]
            )
        )
    return features


def _has_bf16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _schedule(model: nn.Module, settings: Settings, per_epoch: int) -> lr_scheduler.LRScheduler:
    parameters, decay = model.parameters(), settings.weight_decay
    optimiser = (
        torch.optim.SGD(parameters, settings.rate, settings.momentum, weight_decay=decay)
        if settings.optimiser == "sgd"
        else torch.optim.AdamW(
            parameters, settings.rate, (settings.momentum, 0.999), weight_decay=decay, fused=True
        )
    )
    if settings.schedule == "step":
        return lr_scheduler.StepLR(optimiser, settings.period * per_epoch, settings.step_factor)
    return lr_scheduler.CosineAnnealingWarmRestarts(optimiser, settings.period * per_epoch)


def _augmented(picture: np.ndarray, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    side = len(picture)
    angle = rng.uniform(0, 360) if settings.any_angle else 90.0 * rng.integers(4)
    view = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, angle, 1)
    turned = warp(
        cv2.flip(picture, 1) if rng.random() < 0.5 else picture,
        view,
        (side, side),
        settings.any_angle,
    )
    return restain(turned, rng, settings.colour_jitter) if settings.colour_jitter else turned
