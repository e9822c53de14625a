"""A scanner's ICC profile, applied for display. Models see the stored pixels, as they learnt."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageCms


def to_srgb(profile: bytes | None) -> Callable[[np.ndarray], np.ndarray]:
    try:
        transform = profile and ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            "RGB",
            "RGB",
            # The one-pixel cache would be shared by the viewer's threads.
            flags=ImageCms.Flags.NOCACHE,
        )
    except (OSError, ImageCms.PyCMSError):
        transform = None
    if not transform:
        return np.ascontiguousarray
    return lambda pixels: np.array(transform.apply(Image.fromarray(pixels)))
