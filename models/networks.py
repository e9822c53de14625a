"""The torch modules: an encoder's network, and its output as the runners give it."""

import math
from itertools import chain
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn

from erlens.models.encoder import EncoderSpec
from erlens.models.errors import UserError
from erlens.models.nucleus_decoder import NucleusDecoder
from erlens.models.registry import Encoder

# What timm and torch raise for weights or keywords that do not suit an architecture.
MISFITS = (RuntimeError, AttributeError, LookupError, TypeError, ValueError, AssertionError)
# The feature levels that the nucleus decoder reads: strides 4, 8 and 16.
_PYRAMID = [1, 2, 3]
# Layers that a card may name, as JSON cannot hold a class.
_MLP_LAYERS = {name: getattr(timm.layers, name) for name in ("Mlp", "SwiGLU", "SwiGLUPacked")}


def build_backbone(spec: EncoderSpec, **more: Any) -> Any:
    arguments = spec.arguments | more
    if "mlp_layer" in arguments:
        arguments["mlp_layer"] = _MLP_LAYERS[arguments["mlp_layer"]]
    backbone = timm.create_model(spec.architecture, **arguments)
    for layer in backbone.modules():
        if spec.norm_eps and isinstance(layer, nn.LayerNorm):
            layer.eps = spec.norm_eps
    return backbone


class EncoderNetwork(nn.Module):
    """Pixels (N, 3, H, W; 0-255) to features (N, C, h, w)."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: EncoderSpec, backbone: Any, dropout: float = 0.2) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = backbone
        self.channels: int = backbone.num_features
        self.dense: nn.Module | None = None
        if spec.whole_slide:
            # The ER paper keeps ImageNet's thousand outputs, and adds layers of 128 and 32 units.
            sizes = ((backbone.num_classes, 128), (128, 32))
            layers = [(nn.Linear(*size), nn.ReLU(), nn.Dropout(dropout)) for size in sizes]
            self.dense, self.channels = nn.Sequential(*chain(*layers)), 32
        elif (level := spec.feature_level) is None:
            backbone.reset_classifier(0)
        else:
            self.channels = backbone.feature_info[level]["num_chs"]
            backbone.prune_intermediate_layers([level], prune_norm=True, prune_head=True)
        if spec.nuclei:
            self.decoder = NucleusDecoder([backbone.feature_info[at]["num_chs"] for at in _PYRAMID])
        if spec.output == "cls+mean":
            self.channels *= 2
        elif spec.output == "default":
            self.channels = backbone.head_hidden_size
        if spec.output.startswith("cls") and getattr(backbone, "cls_token", None) is None:
            raise UserError(f"{spec.title} has no class token. Leave the setting 'tokens' empty.")
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.after_maps(self.maps(pixels))

    def with_nuclei(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the nucleus decoder's logits."""
        levels = self._levels(pixels, _PYRAMID)
        return levels[-1], self.decoder(*levels)

    def maps(self, pixels: Tensor) -> Tensor:
        if (level := self.spec.feature_level) is not None:
            return self._levels(pixels, [level])[0]
        features = self.backbone.forward_features(self._normalised(pixels))
        if self.spec.output in ("cls", "cls+mean", "default"):
            return self._vector(features)[:, :, None, None]
        if features.ndim == 3:
            # A transformer's patch tokens are a grid too.
            patches = self._patches(features)
            return patches.transpose(1, 2).unflatten(2, (math.isqrt(patches.shape[1]), -1))
        channels_last = getattr(self.backbone, "output_fmt", "") == "NHWC"
        return features.permute(0, 3, 1, 2) if channels_last else features

    def after_maps(self, maps: Tensor) -> Tensor:
        if self.dense is None:
            return maps
        return self.dense(self.backbone.forward_head(maps))[:, :, None, None]

    def gated_blocks(self) -> list[Any]:
        return [block for block in self.backbone.modules() if getattr(block, "se", None)]

    def weights(self) -> dict[str, np.ndarray]:
        return {k: v.cpu().contiguous().numpy() for k, v in self.state_dict().items()}

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.float() - self.mean) / self.std

    def _levels(self, pixels: Tensor, levels: list[int]) -> list[Tensor]:
        return self.backbone.forward_intermediates(
            self._normalised(pixels), indices=levels, stop_early=True, intermediates_only=True
        )

    def _vector(self, features: Tensor) -> Tensor:
        if self.spec.output == "cls+mean":
            return torch.cat([features[:, 0].float(), self._patches(features).float().mean(1)], 1)
        if self.spec.output == "default":
            features = self.backbone.forward_head(features, pre_logits=True)
        # An architecture that is set to pool nothing still has its class token first.
        return features[:, 0] if features.ndim == 3 else features

    def _patches(self, tokens: Tensor) -> Tensor:
        """Less the class token and any registers."""
        return tokens[:, getattr(self.backbone, "num_prefix_tokens", 0) :]


class PooledFeatures(nn.Module):
    """Fields (N, H, W, 3; uint8) to features averaged over a square grid (N, side, side, C).

    Averaging commutes with a linear head, so heads run on this small output, in float32.
    """

    def __init__(self, network: EncoderNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, fields: Tensor) -> Tensor:
        return self._pooled(self.network(fields.permute(0, 3, 1, 2)).float())

    def _pooled(self, features: Tensor) -> Tensor:
        spec = self.network.spec
        step, rest = divmod(features.shape[-1], spec.side)
        if not rest:
            return nn.functional.avg_pool2d(features, step).permute(0, 2, 3, 1)
        # As a matrix, since Apple's GPUs cannot pool to a size that does not divide the input's.
        shares = _pooling_matrix(features.shape[-1], spec.side, spec.output == "grid")
        matrix = torch.tensor(shares, dtype=torch.float32, device=features.device)
        return (matrix @ features @ matrix.T).float().permute(0, 2, 3, 1)


class FieldOutputs(PooledFeatures):
    """What a runner runs: the pooled features, then the nucleus decoder's logits if it has one."""

    def forward(self, fields: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        if not self.network.spec.nuclei:
            return (super().forward(fields),)
        features, nuclei = self.network.with_nuclei(fields.permute(0, 3, 1, 2))
        return self._pooled(features.float()), nuclei.float()


def _pooling_matrix(patches: int, side: int, by_area: bool) -> list[list[float]]:
    """How much of each patch goes into each step of the grid."""
    steps, edges = np.arange(side + 1)[:, None] * patches, np.arange(patches + 1) * side
    overlap = (np.minimum(steps[1:], edges[1:]) - np.maximum(steps[:-1], edges[:-1])).clip(0)
    weights = overlap if by_area else overlap > 0
    return (weights / weights.sum(axis=1, keepdims=True)).tolist()


def load_network(encoder: Encoder) -> EncoderNetwork:
    """Strict loading: a layer without trained weights is an error."""
    spec, weights = encoder.spec, encoder.tensors
    try:
        network = EncoderNetwork(spec, build_backbone(spec))
        if not spec.squeeze_excite:
            for block in network.gated_blocks():
                block.se = nn.Identity()
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except MISFITS as error:
        raise UserError(
            f"A model's weights do not fit {spec.architecture}. "
            "Export the model again from where it was trained."
        ) from error
    return network.eval()
