"""A small feature pyramid (Lin et al. 2017) that marks nuclei, from an encoder's own pass."""

from collections.abc import Sequence

from torch import Tensor, nn

from erlens.models.encoder import NUCLEUS_KINDS

# Channels at strides 4 and 8. Wider layers would cost more than the encoder's first blocks.
_FINE, _MIDDLE = 24, 48


def _convolution(inputs: int, outputs: int, side: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def _doubled(maps: Tensor) -> Tensor:
    return nn.functional.interpolate(maps, scale_factor=2)


class NucleusDecoder(nn.Module):
    """Features at strides 4, 8 and 16 to logits at stride 4.

    The first four channels say whether a nucleus is centred in each quarter of a position, which
    tells touching lymphocytes apart. The others say what kind it is.
    """

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        fine, middle, coarse = channels
        self.coarse = _convolution(coarse, _MIDDLE, 1)
        self.middle = _convolution(middle, _MIDDLE, 1)
        self.merged = nn.Sequential(
            _convolution(_MIDDLE, _MIDDLE, 3), _convolution(_MIDDLE, _FINE, 1)
        )
        self.fine = _convolution(fine, _FINE, 1)
        self.logits = nn.Sequential(
            _convolution(_FINE, _FINE, 3), nn.Conv2d(_FINE, 4 + len(NUCLEUS_KINDS), 1)
        )

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        merged = self.merged(self.middle(middle) + _doubled(self.coarse(coarse)))
        return self.logits(self.fine(fine) + _doubled(merged))
