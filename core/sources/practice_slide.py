"""Draws synthetic breast H&E, so that everything can be tried with no patient data.

A signal is planted for models to learn. Where ER activity is high, nests form tubules and nuclei
are small and even; where it is low, they are solid with large nuclei. Mes cells are spindled.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile

from erlens.core.progress import Progress, silent
from erlens.core.slides.slide import SYNTHETIC_MARK
from erlens.models.storage import replacing

MPP = 0.5
# Layout is decided on a grid this many times coarser than the picture.
COARSE = 8
_HAEMATOXYLIN = (0.62, 0.80, 0.36)
_EOSIN = (0.11, 0.80, 0.36)
_SUBPIXEL = 3


@dataclass(frozen=True)
class Design:
    seed: int = 0
    width: int = 6144
    height: int = 4096
    # Means over the slide, 0-1; each also varies from place to place by `spread`.
    activity: float = 0.68
    mesenchymal: float = 0.35
    spread: float = 0.25
    pen: bool = True
    # A laboratory's strength of haematoxylin and of eosin.
    stain: tuple[float, float] = (1.0, 1.0)


@dataclass(frozen=True)
class Drawing:
    pixels: np.ndarray
    # The truth, on the coarse grid.
    tumour: np.ndarray
    activity: np.ndarray


def draw(design: Design, progress: Progress = silent) -> Drawing:
    painter = _Painter(design)
    steps = (painter.stroma, painter.fat, painter.nests, painter.nuclei)
    for index, step in enumerate(steps):
        progress(index / (len(steps) + 1), "Drawing the practice slide")
        step()
    return Drawing(painter.stained(), painter.tumour_bed, painter.activity)


def write_slide(pixels: np.ndarray, path: Path) -> None:
    with replacing(path) as partial, tifffile.TiffWriter(partial) as tiff:
        for factor in (1, 4, 16):
            tiff.write(
                cv2.resize(
                    pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA
                ),
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 88},
                subfiletype=int(factor > 1),
                description=f"{SYNTHETIC_MARK}|MPP = {MPP}" if factor == 1 else None,
                metadata=None,
            )


class _Painter:
    """Paints the amounts of haematoxylin and eosin (0-255), which become colour at the end."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.rng = np.random.default_rng(design.seed)
        self.size = (design.width, design.height)
        self.coarse = (design.height // COARSE, design.width // COARSE)
        y, x = np.indices(self.coarse) / np.reshape(self.coarse, (2, 1, 1)) * 2 - 1
        broad = min(self.coarse) / 5
        self.section = np.hypot(x, y) + 0.05 * self._noise(broad) + 0.008 * self._noise(6) < 0.86
        from_tumour = np.hypot(x + 0.14, 0.9 * y) + 0.06 * self._noise(broad)
        self.tumour_bed = self.section & (from_tumour < 0.56)
        inflamed = np.exp(-(((from_tumour - 0.59) / 0.06) ** 2)) * (0.4 + 0.5 * self._noise(40))
        self.margin = self.section & (self.rng.random(self.coarse) < inflamed)
        self.fatty = self.section & (from_tumour + 0.05 * self._noise(30) > 0.76)
        self.activity = np.clip(design.activity + design.spread * self._noise(broad), 0, 1)
        self.mesenchymal = np.clip(design.mesenchymal + design.spread * self._noise(broad), 0, 1)
        self.direction = 50 * self._noise(broad / 2)
        pattern = self._noise(22) + 0.15 * self._noise(6)
        self.nest = self.tumour_bed & (np.abs(pattern) > 0.3)
        self.stains = np.zeros((design.height, design.width, 2), np.uint8)

    def stroma(self) -> None:
        self.stains[:] = (14, 44)
        for x, y, angle in self._places(self.section & ~self.nest, 5, self.direction):
            eosin = int(self.rng.choice([10, 36, 52, 66, 80]))
            axes = (self.rng.uniform(25, 70), self.rng.uniform(0.8, 3))
            self._ellipse(x, y, axes, angle + self.rng.normal(0, 7), (eosin // 4, eosin))

    def fat(self) -> None:
        for x, y, _ in self._places(self.fatty, 11, jitter=0.25):
            axes = self.rng.uniform(46, 60, 2)
            angle = self.rng.uniform(0, 180)
            self._ellipse(x, y, axes + 2.5, angle, (20, 56))
            self._ellipse(x, y, axes, angle, (0, 2))

    def nests(self) -> None:
        cv2.copyTo(self._flat(50, 48), self._full_size(self.nest), self.stains)

    def nuclei(self) -> None:
        rng = self.rng
        for x, y, angle in self._places(self.section & ~self.nest & ~self.fatty, 8, self.direction):
            self._ellipse(x, y, (rng.uniform(7, 13), 2.3), angle, (int(rng.uniform(110, 170)), 40))
        for x, y, _ in self._places(self.margin & ~self.nest, 2.1):
            self._ellipse(x, y, rng.uniform(4.3, 5.6, 2), 0, (int(rng.uniform(170, 230)), 40))
        lumina = np.zeros(self.coarse, np.uint8)
        deep = cv2.erode(self.nest.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
        for x, y, activity in self._places(deep, 13, self.activity, jitter=0.3):
            if rng.random() < 1.3 * activity - 0.3:
                axes = rng.uniform(12, 26, 2)
                self._ellipse(x, y, axes, rng.uniform(0, 180), (2, 8))
                centre = (int(x / COARSE), int(y / COARSE))
                cv2.circle(lumina, centre, round(axes.mean() / COARSE + 0.6), 1, -1)
        cellular = self.nest & (lumina == 0)
        for x, y, activity in self._places(cellular, 2.9, self.activity, jitter=0.3):
            self._tumour_nucleus(x, y, activity)

    def stained(self) -> np.ndarray:
        cv2.copyTo(self._flat(0, 0), self._full_size(~self.section), self.stains)
        side = 512
        grain = cv2.GaussianBlur(self.rng.standard_normal((side, side, 2), np.float32), (0, 0), 1.1)
        grain = np.tile(1 + 0.62 * grain, (1, self.design.width // side + 1, 1))
        batch = self.rng.uniform(0.97, 1.03, 2) * self.design.stain
        to_density = np.transpose([_HAEMATOXYLIN, _EOSIN]) * batch / -92
        amounts = cv2.GaussianBlur(self.stains, (0, 0), 0.7)
        pixels = np.empty((*amounts.shape[:2], 3), np.uint8)
        for top in range(0, len(amounts), side):
            band = amounts[top : top + side]
            density = cv2.transform(band * grain[: len(band), : band.shape[1]], to_density)
            pixels[top : top + side] = cv2.convertScaleAbs(cv2.exp(density), alpha=243)
        if self.design.pen:
            self._pen_mark(pixels)
        return pixels

    def _tumour_nucleus(self, x: float, y: float, activity: float) -> None:
        rng = self.rng
        at = (int(y / COARSE), int(x / COARSE))
        radius = (10.6 - 3 * activity) * np.exp(rng.normal(0, 0.2 - 0.12 * activity))
        stretch = 1.04 + 0.3 * self.mesenchymal[at]
        axes = np.array([radius * stretch, radius / stretch])
        angle = self.direction[at] + rng.normal(0, 70 - 60 * self.mesenchymal[at])
        shade = int(rng.uniform(62, 118))
        self._ellipse(x, y, axes + 4, angle, (int(rng.uniform(30, 58)), int(rng.uniform(34, 58))))
        self._ellipse(x, y, axes, angle, (shade + 55, 40))
        self._ellipse(x, y, axes - 1.6, angle, (shade, 24))
        for size in (2.0 - activity, 0.8, 0.8):
            dx, dy = rng.normal(0, radius / 3.5, 2)
            self._ellipse(x + dx, y + dy, (size, size), 0, (190, 55))

    def _pen_mark(self, pixels: np.ndarray) -> None:
        stroke = np.zeros(self.coarse, np.uint8)
        height, width = self.coarse
        centre, axes = (width * 43 // 100, height // 2), (width * 40 // 100, height * 46 // 100)
        cv2.ellipse(stroke, centre, axes, 0, 150, 245, 255, max(3, height // 45), cv2.LINE_AA)
        opacity = cv2.resize(cv2.blur(stroke, (3, 3)), self.size)
        inked = opacity > 0
        passed = 1 - opacity[inked][:, None] / 255 * (1 - np.array([0.14, 0.56, 0.44]))
        pixels[inked] = pixels[inked] * passed

    def _noise(self, scale: float) -> np.ndarray:
        """A smooth random field with features about `scale` coarse pixels wide, and unit spread."""
        knots = self.rng.standard_normal([int(side / scale) + 3 for side in self.coarse])
        field = cv2.resize(knots, self.coarse[::-1], interpolation=cv2.INTER_CUBIC)
        return (field - field.mean()) / field.std()

    def _places(
        self,
        where: np.ndarray,
        spacing: float,
        value: np.ndarray | None = None,
        jitter: float = 0.6,
    ) -> list[tuple[float, float, float]]:
        """(x, y, the value there) on a jittered lattice within `where`, in random order."""
        lattice = np.mgrid[0 : self.coarse[0] : spacing, 0 : self.coarse[1] : spacing].astype(float)
        lattice[1, ::2] += spacing / 2
        points = (lattice + self.rng.uniform(-jitter, jitter, lattice.shape) * spacing).reshape(
            2, -1
        )
        points = self.rng.permutation(points.clip(0, np.reshape(self.coarse, (2, 1)) - 1), axis=1)
        y, x = points[:, where[tuple(points.astype(int))]]
        values = (where if value is None else value)[y.astype(int), x.astype(int)]
        return list(zip((x * COARSE).tolist(), (y * COARSE).tolist(), values.tolist(), strict=True))

    def _ellipse(
        self,
        x: float,
        y: float,
        axes: tuple[float, float] | np.ndarray,
        angle: float,
        stains: tuple[int, int],
    ) -> None:
        fine = 2**_SUBPIXEL
        centre, radii = (int(x * fine), int(y * fine)), (int(axes[0] * fine), int(axes[1] * fine))
        cv2.ellipse(self.stains, centre, radii, angle, 0, 360, stains, -1, cv2.LINE_8, _SUBPIXEL)

    def _flat(self, haematoxylin: int, eosin: int) -> np.ndarray:
        return cv2.merge([np.full(self.size[::-1], v, np.uint8) for v in (haematoxylin, eosin)])

    def _full_size(self, mask: np.ndarray) -> np.ndarray:
        smooth = cv2.resize(cv2.blur(mask.view(np.uint8) * 255, (3, 3)), self.size)
        return (smooth > 127).view(np.uint8)
