"""Random changes of stain, focus and geometry that a model should not respond to."""

import cv2
import numpy as np

from erlens.core.slides.stain import DENSITIES, STAINS


def restain(image: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """The same tissue from another laboratory: other amounts and hues of each stain."""
    amounts = np.exp(strength * rng.normal(0, [0.25, 0.35, 0.35]) + strength * rng.normal(0, 0.2))
    hues = STAINS + strength * rng.normal(0, 0.07, (3, 3))
    mixing = np.linalg.inv(STAINS) @ np.diag(amounts) @ hues
    density = cv2.transform(cv2.LUT(image, DENSITIES), mixing.T)
    density += (strength * rng.normal(-0.02, 0.04, 3)).astype(np.float32)
    return cv2.convertScaleAbs(cv2.exp(-np.maximum(density, 0)), alpha=255)


def rescan(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same tissue from another scanner: softer or sharper, other contrast, compressed."""
    blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.5))
    sharpness = rng.choice([0.0, 1.0, rng.uniform(1.2, 2.5)], p=[0.25, 0.4, 0.35])
    image = cv2.addWeighted(image, sharpness, blurred, 1 - sharpness, 0)
    contrast = np.exp(rng.normal(0.05, 0.2))
    image = cv2.addWeighted(image, contrast, image, 0, image.mean() * (1 - contrast))
    return recompress(image, rng) if rng.random() < 0.3 else image


def recompress(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return compressed(image, int(rng.integers(40, 90)))


def compressed(image: np.ndarray, quality: int) -> np.ndarray:
    _, packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def random_view(
    shape: tuple[int, ...], size: tuple[int, int], zoom: float, rng: np.random.Generator
) -> np.ndarray:
    """The affine map from a (width, height) view to a random place, angle and side of an image."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) @ np.diag([rng.choice([-1, 1]), 1]) / zoom
    extent = np.array([shape[1], shape[0]])
    slack = np.maximum(extent - max(size) / zoom, 0.2 * extent)
    centre = extent / 2 + rng.uniform(-0.5, 0.5, 2) * slack
    return np.column_stack([linear, centre - linear @ np.array(size) / 2])


def warp(image: np.ndarray, view: np.ndarray, size: tuple[int, int], smooth: bool) -> np.ndarray:
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)
    return cv2.warpAffine(image, view, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
