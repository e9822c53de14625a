"""Fine-tunes the starter encoder, with its nucleus decoder and the tumour head."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erlens.core.progress import Progress
from erlens.core.training.loop import fit, one_cycle
from erlens.core.training.starter.fields import (
    DISTANCE,
    KIND,
    REGION,
    STEPS_A_PIXEL,
    UNKNOWN,
    YES,
    TumourData,
)
from erlens.core.training.starter.mosaics import mosaic
from erlens.models.devices import best_device, needing_memory, placed
from erlens.models.encoder import STARTER_ENCODER, EncoderChoice, EncoderSpec
from erlens.models.networks import EncoderNetwork
from erlens.models.pretrained import pretrained_network
from erlens.models.registry import Encoder, Head

ENCODER = EncoderSpec(
    architecture="efficientnet_b0.ra_in1k",
    feature_level=3,
    squeeze_excite=False,
    mpp=0.5,
    tile_px=512,
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
    nuclei=True,
    name=STARTER_ENCODER,
    licence="Apache-2.0",
)
BATCH = 12
# Keeps logits modest, so that one confident corner cannot outvote the rest of a map cell.
LABEL_SMOOTHING = 0.02
# Pixels.
_PEAK_SIGMA = 3
# Nuclei cover little of a picture, so their losses are scaled up to count beside the tumour's.
_CENTRE_WEIGHT, _KIND_WEIGHT = 20, 18


class Stage(NamedTuple):
    # Of the steps that were asked for.
    share: float
    rate: float
    tumour_weight: float
    # The share of pictures that one field of each source fills.
    whole: dict[str, float]


# Nuclei are learnt first. Without the later stages, normal lobules are taken for tumour.
STAGES = (
    Stage(1, 3e-3, 1, {"brca_m2c": 0.36}),
    Stage(0.5, 1.5e-3, 8, {"brca_m2c": 0.24, "benign": 0.11, "carcinoma": 0.03}),
    Stage(0.18, 8e-4, 8, {"brca_m2c": 0.24, "benign": 0.2, "carcinoma": 0.02}),
)


class StarterNetwork(nn.Module):
    """The encoder with its nucleus decoder, and the tumour head."""

    def __init__(self, encoder: EncoderNetwork) -> None:
        super().__init__()
        self.encoder, self.head = encoder, nn.Conv2d(encoder.channels, 1, 1)
        nn.init.zeros_(self.head.weight)

    def trained(self) -> tuple[Encoder, Head]:
        """Copies, which further training leaves as they are."""
        weight, bias = (p.detach().cpu().numpy()[0].copy() for p in self.head.parameters())
        weights = {name: values.copy() for name, values in self.encoder.weights().items()}
        return Encoder(ENCODER, weights), Head(weight.ravel(), float(bias))


def new_network(data: TumourData, progress: Progress) -> StarterNetwork:
    torch.manual_seed(0)
    return StarterNetwork(_imagenet_network(_batch(data, STAGES[0], 32, 0)[0], progress))


@needing_memory("this training")
def train_network(
    network: StarterNetwork, data: TumourData, stage: Stage, asked: int, progress: Progress
) -> None:
    device, steps = best_device(), round(stage.share * asked)
    placed(network, device)

    def next_loss(step: int) -> Tensor:
        pixels, labels = (part.to(device) for part in _batch(data, stage, BATCH, (steps, step)))
        features, nuclei = network.encoder.with_nuclei(pixels)
        tumour = _region_loss(network.head(features), labels)
        return stage.tumour_weight * tumour + _nucleus_loss(nuclei, labels)

    fit(network, next_loss, steps, one_cycle(network, steps, stage.rate, 0.02), progress)


def _batch(data: TumourData, stage: Stage, size: int, seed: int | tuple[int, ...]) -> list[Tensor]:
    rng = np.random.default_rng(seed)
    pieces = zip(*(mosaic(data, stage.whole, rng) for _ in range(size)), strict=True)
    return [torch.from_numpy(np.stack(part)).permute(0, 3, 1, 2) for part in pieces]


@torch.no_grad()
def _imagenet_network(sample: Tensor, progress: Progress) -> EncoderNetwork:
    """Each gate's mean over `sample` is folded into the next convolution, to keep what it knew."""
    _, whole = pretrained_network(EncoderChoice(encoder=ENCODER.architecture), "tiles", progress)
    network = EncoderNetwork(ENCODER, whole.backbone).eval()
    gates: dict[nn.Module, Tensor] = {}
    for block in network.gated_blocks():
        block.se.gate.register_forward_hook(
            lambda _, __, gate, block=block: gates.update({block: gate.mean(0, keepdim=True)})
        )
    network(sample)
    for block in network.gated_blocks():
        projection = getattr(block, "conv_pwl", None) or block.conv_pw
        projection.weight *= gates[block]
        block.se = nn.Identity()
    return network


def _pooled(planes: Tensor, like: Tensor) -> Tensor:
    return nn.functional.adaptive_avg_pool2d(planes.float(), like.shape[-1])


def _region_loss(logits: Tensor, labels: Tensor) -> Tensor:
    region = labels[:, REGION, None]
    weight = _pooled(region != UNKNOWN, logits)
    target = _pooled(region * (region != UNKNOWN), logits) / YES / weight.clamp(min=1e-6)
    target = target.clamp(LABEL_SMOOTHING, 1 - LABEL_SMOOTHING)
    return nn.functional.binary_cross_entropy_with_logits(logits, target, weight)


def _nucleus_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Each centre is a Gaussian peak, and the kind counts where that peak is."""
    distance, kind = labels[:, DISTANCE, None], labels[:, KIND, None]
    peaks = torch.exp(-0.5 * (distance / (STEPS_A_PIXEL * _PEAK_SIGMA)) ** 2)
    centres, kinds = nn.functional.pixel_shuffle(logits[:, :4], 2), logits[:, 4:]
    found = nn.functional.binary_cross_entropy_with_logits(
        centres, _pooled(peaks, centres), _pooled(distance != UNKNOWN, centres)
    )
    shares = _pooled(torch.cat([peaks * (kind == at) for at in range(kinds.shape[1])], 1), kinds)
    named = -(shares * kinds.log_softmax(1)).sum(1).mean()
    return _CENTRE_WEIGHT * found + _KIND_WEIGHT * named
