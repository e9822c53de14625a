"""The stains of H&E, and how to tell it from what the models have never seen."""

import cv2
import numpy as np

from erlens.core.slides.tissue import glass_colour

# Optical density per RGB channel of haematoxylin, eosin and what is left (Ruifrok & Johnston).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]], np.float32)
DENSITIES = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
_MIN_EOSIN_SHARE = 0.1
_MIN_STAINED_PIXELS = 200


def haematoxylin(image: np.ndarray) -> np.ndarray:
    """Its amount in each pixel, which goes with the density of nuclei."""
    return cv2.transform(cv2.LUT(image, DENSITIES), np.linalg.inv(STAINS).T[:1].copy())


def why_not_he(overview: np.ndarray) -> str | None:
    step = max(1, max(overview.shape) // 512)
    sample = overview[::step, ::step]
    # Black padding around a bright scan is not fluorescence.
    if (sample.max(axis=2) < 40).mean() > 0.5 and (sample.min(axis=2) > 120).mean() < 0.02:
        return "The background is dark, as in fluorescence. The models need brightfield H&E."
    if eosin_share(overview) < _MIN_EOSIN_SHARE:
        return "The tissue shows no eosin, as in immunohistochemistry. The models need H&E."
    return None


def eosin_share(overview: np.ndarray) -> float:
    """Of the coloured pixels, those that absorb green most, as neither haematoxylin nor DAB does.

    1 where too little is coloured to tell, which is the tissue mask's case to report.
    """
    step = max(1, max(overview.shape) // 1024)
    red, green, blue = (
        cv2.LUT(channel, DENSITIES + np.log((glass + 1) / 256))
        for channel, glass in zip(
            cv2.split(overview[::step, ::step]), glass_colour(overview), strict=True
        )
    )
    most, least = (pick(pick(red, green), blue) for pick in (np.maximum, np.minimum))
    coloured = most - least > 0.04
    if coloured.sum() < _MIN_STAINED_PIXELS:
        return 1.0
    return float(np.mean(((green > 1.15 * red) & (green > 1.15 * blue))[coloured]))
