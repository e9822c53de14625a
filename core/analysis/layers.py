"""An analysis as the viewer draws it."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from core.analysis.maps import PER_CELL
from core.analysis.regions import Region
from core.analysis.scoring import tumour_cover
from core.analysis.stored import Analysis
from core.reports.palette import TISSUE_COLOUR
from core.slides.grid import block_mean

LEVELS = 255


def cell_bytes(analysis: Analysis, regions: Sequence[Region]) -> bytes:
    """A plane of tumour cells, then one for each model: 0 off tissue, else 1 + value * 254."""
    cover = tumour_cover(analysis.maps, analysis.about.models.get("tumour"), regions)
    planes = [block_mean(cover, PER_CELL) >= 0.5]
    for task in analysis.about.models:
        planes.append(np.nan_to_num(1 + analysis.maps.cell_values(task) * (LEVELS - 1)).round())
    return np.array(planes, np.uint8).tobytes()


def tissue_png(analysis: Analysis) -> bytes:
    picture = Image.fromarray(analysis.tissue.mask.view(np.uint8))
    picture.putpalette([0, 0, 0, *ImageColor.getrgb(TISSUE_COLOUR)])
    packed = io.BytesIO()
    picture.save(packed, "PNG", transparency=0, compress_level=1)
    return packed.getvalue()
