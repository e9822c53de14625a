"""The first stage: where the tissue is, and whether it is H&E at a usable scale."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from erlens.core.analysis.kept import kept_arrays, stage_key
from erlens.core.analysis.maps import Maps
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.stain import why_not_he
from erlens.core.slides.tissue import Tissue, find_tissue, mask_downsample
from erlens.models.encoder import EncoderSpec

# Enlarging further would show a model detail that the scan does not hold.
MAX_ENLARGEMENT = 1.5


class Refusal(BaseModel):
    status: Literal["no_tissue", "not_he", "too_coarse"]
    reason: str


class TissueStage(NamedTuple):
    tissue: Tissue
    # With the tissue's shares, and no model's map yet.
    maps: Maps
    refusal: Refusal | None


def tissue_stage(
    slide: Slide, encoders: Iterable[EncoderSpec], threshold: float = 1.0, kept: Path | None = None
) -> TissueStage:
    grid = Grid.over(slide)

    def found() -> dict[str, np.ndarray]:
        return find_tissue(slide, threshold).packed() | {
            "gaps": np.reshape(slide.overview_gaps, (-1, 2)),
            "not_he": np.array(why_not_he(slide.overview) or ""),
        }

    name = f"tissue-{stage_key(grid, threshold, *slide.reading)}"
    # Damage is looked at again each time, as a mended file may have the same fingerprint.
    arrays = kept_arrays(kept, name, found, reusable=lambda stored: not len(stored["gaps"]))
    tissue = Tissue.unpacked(arrays, mask_downsample(slide))
    maps = Maps.unread(grid, tissue)
    refusal = _refusal(maps, encoders, str(arrays["not_he"]))
    # Damage that left the overview blank hid any tissue there, so those tiles are never tried.
    gaps = np.minimum(arrays["gaps"], (grid.width - 1, grid.height - 1))
    columns, rows = (gaps // grid.tile).astype(int).T
    maps.damaged[rows, columns] |= ~maps.tiles[rows, columns]
    return TissueStage(tissue, maps, refusal)


def _refusal(maps: Maps, encoders: Iterable[EncoderSpec], not_he: str) -> Refusal | None:
    # A network that sees the whole slide at once has no scale of its own.
    coarsest = MAX_ENLARGEMENT * min(spec.mpp for spec in encoders if not spec.whole_slide)
    if maps.grid.mpp > coarsest:
        return Refusal(
            status="too_coarse",
            reason=f"At {maps.grid.mpp:.3g} microns per pixel the scan is too coarse: the models "
            f"need {coarsest:.3g} or finer. Scan at 20x or 40x.",
        )
    if not_he:
        return Refusal(status="not_he", reason=not_he)
    if not maps.tissue.any():
        return Refusal(
            status="no_tissue",
            reason="The tissue mask found no stained tissue, only glass, ink or specks.",
        )
    return None
