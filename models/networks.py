"""The torch modules: a trunk, and linear heads applied at every position of its output."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn

from models.card import Trunk
from models.errors import UserError


class TrunkNetwork(nn.Module):
    """Pixels (N, 3, H, W; 0-255) to features (N, C, h, w)."""

    mean: Tensor
    std: Tensor

    def __init__(self, trunk: Trunk, backbone: Any) -> None:
        super().__init__()
        self.level = trunk.feature_level
        self.channels: int = backbone.feature_info[self.level]["num_chs"]
        backbone.prune_intermediate_layers([self.level], prune_norm=True, prune_head=True)
        self.backbone = backbone
        for name, values in (("mean", trunk.mean), ("std", trunk.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        normalised = (pixels.float() - self.mean) / self.std
        return self.backbone.forward_intermediates(
            normalised, indices=[self.level], stop_early=True, intermediates_only=True
        )[0]

    def gated_blocks(self) -> list[Any]:
        return [block for block in self.backbone.modules() if getattr(block, "se", None)]

    def weights(self) -> dict[str, np.ndarray]:
        return {k: v.cpu().contiguous().numpy() for k, v in self.state_dict().items()}


class PooledFeatures(nn.Module):
    """Tiles (N, H, W, 3; uint8) to features averaged over a square grid (N, side, side, C).

    Averaging commutes with a linear head, so heads run on this small output, in float32.
    """

    def __init__(self, network: TrunkNetwork, side: int) -> None:
        super().__init__()
        self.network = network
        self.side = side

    def forward(self, tiles: Tensor) -> Tensor:
        features = self.network(tiles.permute(0, 3, 1, 2)).float()
        return nn.functional.adaptive_avg_pool2d(features, self.side).permute(0, 2, 3, 1)


def load_trunk(trunk: Trunk, weights: Mapping[str, np.ndarray]) -> TrunkNetwork:
    """Strict loading: a layer without trained weights is an error."""
    try:
        network = TrunkNetwork(trunk, timm.create_model(trunk.architecture, pretrained=False))
        if not trunk.squeeze_excite:
            for block in network.gated_blocks():
                block.se = nn.Identity()
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except (RuntimeError, AttributeError, IndexError) as error:
        raise UserError(
            f"A model's weights do not fit {trunk.architecture}. "
            "Export the model again from where it was trained."
        ) from error
    return network.eval()


def pretrained_trunk(trunk: Trunk, sample: Tensor) -> TrunkNetwork:
    """The ImageNet network to fine-tune; `sample` is a batch of pixels like the training set."""
    try:
        backbone = timm.create_model(trunk.architecture, pretrained=True)
    except OSError as error:
        raise UserError(
            f"The pretrained weights of {trunk.architecture} could not be downloaded. "
            "Connect to huggingface.co, or set HF_HOME to a cache that holds them."
        ) from error
    network = TrunkNetwork(trunk, backbone).eval()
    if not trunk.squeeze_excite:
        _freeze_gates(network, sample)
    return network


@torch.no_grad()
def _freeze_gates(network: TrunkNetwork, sample: Tensor) -> None:
    """Fold each gate's mean value into the next convolution, which keeps most of what it knew."""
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
