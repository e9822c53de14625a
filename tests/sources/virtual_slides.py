"""Aperio files of any size that are never stored: mosaics of real tissue, a range at a time.

A field is 960 pixels of real tissue at 40x. A block is 8 by 8 fields, which is one stored tile of
the coarsest level. So every tile of every level is compressed once, and a slide is only a layout.
"""

import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

import cv2
import imagecodecs
import numpy as np
import pandas as pd

from erlens.core.slides.slide import Slide
from erlens.core.training.augment import restain

TILE, FIELD, BLOCK = 240, 960, 8
LEVELS = (1, 4, 16, 32)
MPP = 0.2528
JPEG, JPEG_2000 = 7, 33003
# A stored tile of tumour then has 14 kB in JPEG, against 10 kB in the real biopsy.
_QUALITY, _JPEG_2000_DECIBELS = 85, 41
_LEAST_TUMOUR_NUCLEI = 60
_TUMOUR_BLOCKS, _OTHER_BLOCKS = 30, 6
# Level-0 corners in the biopsy: of stroma, of fat and of glass.
_STROMA = [(x, y) for x in range(30240, 35000, FIELD) for y in range(5760, 9600, FIELD)]
_FAT, _GLASS = [(4800, 4800), (5760, 4800), (7680, 4320)], [(9600, 14400)]
SHARES = ["stromal", "lymphocyte"]


def annotated_fields(data):
    """By field of BRCA-M2C: its hospital, and the annotators' shares of each kind of nucleus."""
    nuclei = pd.read_csv(data / "brca_m2c" / "nuclei.csv.gz")
    counts = pd.crosstab(nuclei["field"], nuclei["kind"])
    shares = counts.div(counts.sum(axis=1), axis=0)
    return shares.assign(hospital=shares.index.str[5:7], tumour_nuclei=counts["tumour"])


class Tissue:
    """Compressed blocks of one stain and codec. Block 0 is glass, and tumour comes last."""

    def __init__(self, data, fields, seed, codec=JPEG):
        rng, self.codec = np.random.default_rng(seed), codec
        tumour = fields[fields["tumour_nuclei"] >= _LEAST_TUMOUR_NUCLEI]
        # Dense lymphocytes are as dark as tumour on the coarse levels.
        decoys = fields[fields["tumour"] < 0.1].index
        biopsy = Slide.open(data / "slides" / "lobular_biopsy_40x.svs")
        pictures = [biopsy.read(*at, 1, FIELD, FIELD) for at in (*_GLASS, *_STROMA, *_FAT)]
        for name in (*decoys, *tumour.index):
            picture = Slide.open(data / "brca_m2c" / f"{name}.jpg").read(0, 0, 1, 480, 480)
            pictures.append(cv2.resize(picture, (FIELD, FIELD), interpolation=cv2.INTER_CUBIC))
        pictures[1:] = [restain(p, np.random.default_rng(seed), 0.3) for p in pictures[1:]]
        first, shares = len(pictures) - len(tumour), tumour[SHARES].to_numpy()
        standard, shape = (shares - shares.mean(0)) / shares.std(0), (BLOCK, BLOCK)
        odds = np.exp(rng.normal(size=(_TUMOUR_BLOCKS, 2)) @ standard.T)
        chosen = [rng.choice(len(tumour), shape, p=row / row.sum()) for row in odds]
        self.shares = np.array([shares[block].mean(axis=(0, 1)) for block in chosen])
        others = rng.integers(1, first, (_OTHER_BLOCKS, *shape))
        blocks = np.array([np.zeros(shape, int), *others, *(first + block for block in chosen)])
        self.tiles, self.indices = [], {}
        for level in LEVELS:
            side = FIELD // level
            small = np.array([cv2.resize(p, (side, side), None, 0, 0, 3) for p in pictures])
            if side >= TILE:
                self.indices[level] = _joined(self._stored(small)[blocks])
            else:
                self.indices[level] = self._stored(_joined(small[blocks]))
        self.sizes = np.array([len(tile) for tile in self.tiles])
        self.block_bytes = sum(self.sizes[each].sum(axis=(1, 2)) for each in self.indices.values())

    def _stored(self, pictures):
        """Cuts each into tiles and compresses those. Returns their numbers, as they lie."""
        count = pictures.shape[1] // TILE
        cut = pictures.reshape(-1, count, TILE, count, TILE, 3).swapaxes(2, 3)
        first = len(self.tiles)
        with ThreadPoolExecutor(2) as pool:
            self.tiles += pool.map(compressed, cut.reshape(-1, TILE, TILE, 3), repeat(self.codec))
        return np.arange(first, len(self.tiles)).reshape(-1, count, count)


def compressed(tile, codec):
    if codec == JPEG:
        return bytes(imagecodecs.jpeg8_encode(tile, _QUALITY))
    ycbcr = np.ascontiguousarray(cv2.cvtColor(tile, cv2.COLOR_RGB2YCrCb)[..., (0, 2, 1)])
    options = {"codecformat": "j2k", "mct": False, "reversible": False}
    return bytes(imagecodecs.jpeg2k_encode(ycbcr, _JPEG_2000_DECIBELS, **options))


def _joined(parts):
    """From (n, rows, columns, height, width, ...) to (n, rows * height, columns * width, ...)."""
    count, rows, columns, height, width, *rest = parts.shape
    return parts.swapaxes(2, 3).reshape(count, rows * height, columns * width, *rest)


@dataclass(eq=False)
class VirtualSlide:
    """It has a length and can be sliced, as the bytes of its file would."""

    tissue: Tissue
    # The number of the block at each place.
    layout: np.ndarray
    size: int
    mpp: float | None = MPP

    @classmethod
    def of_size(cls, tissue, size, tumour_share, leaning, rng):
        """An oval of tissue on glass. Its tumour's blocks lean to high or low SHARES."""
        bytes_each = tissue.block_bytes[[0, 1 + _OTHER_BLOCKS]].mean() + 8 * 1100
        count = max(2, round(size / bytes_each))
        standard = (tissue.shares - tissue.shares.mean(0)) / tissue.shares.std(0)
        odds = np.exp(-((standard - leaning) ** 2).sum(axis=1))
        while True:
            rows = max(1, round((count / 1.4) ** 0.5))
            places = np.argwhere(np.ones((rows, count // rows)))
            outwards = np.hypot(*((places - places.mean(0)) / (places.max(0) + 1)).T)
            solid = places[np.argsort(outwards)[: max(1, len(places) // 2)]]
            solid = solid[np.argsort(np.hypot(*(solid - rng.choice(solid)).T))]
            tumour = solid[: max(1, round(tumour_share * len(solid)))]
            layout = np.zeros(places.max(0) + 1, int)
            layout[tuple(solid.T)] = rng.integers(1, 1 + _OTHER_BLOCKS, len(solid))
            chosen = rng.choice(_TUMOUR_BLOCKS, len(tumour), p=odds / odds.sum())
            layout[tuple(tumour.T)] = 1 + _OTHER_BLOCKS + chosen
            if (tissue.block_bytes[layout] + 8 * 1100).sum() + 4096 <= size:
                return cls(tissue, layout, size)
            count -= 1

    @property
    def shares(self):
        """The truth, over its tumour."""
        numbers = self.layout[self.layout > _OTHER_BLOCKS] - 1 - _OTHER_BLOCKS
        return self.tissue.shares[numbers].mean(axis=0)

    def __len__(self):
        return self.size

    def __getitem__(self, span):
        start, stop, _ = span.indices(self.size)
        starts, numbers, own = _contents(self)
        first, last = np.searchsorted(starts, (start, stop - 1), "right") - 1
        parts = (own[~n] if n < 0 else self.tissue.tiles[n] for n in numbers[first : last + 1])
        return b"".join(parts)[start - starts[first] : stop - starts[first]].ljust(
            stop - start, b"\0"
        )


@lru_cache(32)
def _contents(slide):
    """Where each piece starts, and its number: a tile's, or the complement of a directory's.

    As in Aperio's files, each level's tiles are followed by its directory.
    """
    levels = [_joined(slide.tissue.indices[level][slide.layout][None])[0] for level in LEVELS]
    scale = f"|MPP = {slide.mpp}" * bool(slide.mpp)
    about = f"Aperio Image Library v12\nA mosaic for tests|AppMag = 40{scale}\0".encode()
    starts, numbers, own, at, link = [[0]], [[~0]], [bytearray(b"II*\0\0\0\0\0")], 8, 4
    for tiles in levels:
        sizes = slide.tissue.sizes[tiles.ravel()]
        offsets = at + np.cumsum(sizes) - sizes
        at += int(sizes.sum())
        struct.pack_into("<I", own[-1], link, at)
        directory, link = _directory(at, tiles.shape, offsets, sizes, slide.tissue.codec, about)
        starts += [offsets, [at]]
        numbers += [tiles.ravel(), [~len(own)]]
        own.append(directory)
        at += len(directory)
    return np.concatenate(starts), np.concatenate(numbers), own


def _directory(at, shape, offsets, sizes, codec, about):
    """A TIFF directory with its long values after it, and the place of its link to the next."""
    short, long = "<u2", "<u4"
    tags = {
        256: (long, [shape[1] * TILE]),
        257: (long, [shape[0] * TILE]),
        258: (short, [8, 8, 8]),
        259: (short, [codec]),
        262: (short, [6 if codec == JPEG else 2]),
        270: ("u1", list(about)),
        277: (short, [3]),
        284: (short, [1]),
        322: (short, [TILE]),
        323: (short, [TILE]),
        324: (long, offsets),
        325: (long, sizes),
    }
    link = 2 + 12 * len(tags)
    entries, values = bytearray(struct.pack("<H", len(tags))), bytearray()
    for tag, (kind, given) in tags.items():
        packed = np.asarray(given, kind).tobytes()
        if len(packed) > 4:
            values += packed
            packed = struct.pack("<I", at + link + 4 + len(values) - len(packed))
        entries += struct.pack(
            "<HHI4s", tag, {"u1": 2, short: 3, long: 4}[kind], len(given), packed
        )
    return entries + bytes(4) + values, link
