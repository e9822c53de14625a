"""From a TIFF's samples to 8-bit RGB: grey, 16 bits, fractions and alpha."""

from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from erlens.core.slides.pyramid import WHITE


def has_known_colours(page: Any) -> bool:
    """Whether its true colours are known to come out."""
    ycbcr_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    plain = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK)
    return page.dtype is not None and page.bitspersample in range(8, 65) and (plain or ycbcr_jpeg)


def white_level(brightest: float, dtype: np.dtype[Any]) -> float:
    """Cameras of 10 to 14 bits are stored in 16, and the header seldom says so."""
    if dtype.kind == "f" and brightest < 2:
        return 1.0
    return next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits), brightest)


def to_rgb(samples: np.ndarray, page: Any, white: float) -> np.ndarray:
    """What is transparent was not scanned, and becomes glass."""
    if samples.dtype != np.uint8:
        scaled = np.nan_to_num(samples.astype(np.float32), nan=white) * np.float32(WHITE / white)
        rgb = np.clip(scaled + 0.5, 0, WHITE).astype(np.uint8)
    else:
        rgb = samples
    colours = 3 if rgb.shape[2] >= 3 else 1
    rgb, alpha = rgb[..., :colours], rgb[..., colours : colours + 1]
    kind = page.extrasamples[0] if page.extrasamples and alpha.size else EXTRASAMPLE.UNSPECIFIED
    if kind != EXTRASAMPLE.UNSPECIFIED and alpha.min() < WHITE:
        # Associated alpha has been multiplied in already.
        shown = rgb if kind == EXTRASAMPLE.ASSOCALPHA else rgb * (alpha / np.float32(WHITE))
        rgb = np.minimum(shown + (np.float32(WHITE + 0.5) - alpha), WHITE).astype(np.uint8)
    return np.ascontiguousarray(rgb) if colours == 3 else rgb.repeat(3, axis=2)
